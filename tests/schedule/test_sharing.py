"""Tiles that go round the array, and tiles that a division gives to several points."""

import random

import numpy as np
import pytest

from cosmotron.ops.operation import Load
from cosmotron.schedule import build_network
from tests.schedule.agreement import assert_interprets, load, other_sizes


def tiles_fetched(network, tensor):
    symbols = network.system.symbol_values()
    loaders = (p for p in network.processes if isinstance(p.operation, Load))
    return sum(
        np.count_nonzero([p.domain.evaluate(step) for step in p.nest.steps(symbols)])
        for p in loaders
        if p.operation.tensor == tensor
    )


@pytest.mark.parametrize(
    ("name", "array"), [("cannon", [3, 3]), ("cannon", [2, 3]), ("pumma", [3, 2])], ids=str
)
def test_rings_take_ragged_sizes_and_need_no_limits(name, array):
    network = build_network(load(name, "sizes={M: 9, N: 7, K: 21}", array=array, tile="{K: 2}"))
    assert not network.limits
    assert_interprets(network)
    for system in other_sizes(network, random.Random(name), 1):
        assert_interprets(network, system)


@pytest.mark.parametrize(
    ("name", "array", "links"),
    [
        ("cannon", [3, 3], {(0, -1), (0, 2), (-1, 0), (2, 0)}),
        ("cannon", [2, 3], {(0, -1), (0, 2), (-1, 0), (1, 0)}),
        ("pumma", [3, 2], {(-1, 0), (2, 0)}),
    ],
)
def test_a_tile_on_a_ring_is_fetched_once(name, array, links):
    rows, cols = array
    network = build_network(load(name, f"sizes={{M: {rows}, N: {cols}, K: 6}}", array=array))
    assert {c.offset for c in network.channels if c.sender.name in "ab"} == {(0, 0), *links}
    assert (tiles_fetched(network, "A"), tiles_fetched(network, "B")) == (rows * 6, 6 * cols)


@pytest.mark.parametrize("style", ["queries", "heads"])
@pytest.mark.parametrize("group", [2, 3, 8])
def test_the_heads_of_a_group_share_one_read(style, group):
    sizes = f"sizes={{Hkv: 3, G: {group}, Sq: 5, Skv: 70, D: 2}}"
    network = build_network(load("gqa", sizes, style=style, tile="{Skv: 32}"))
    assert tiles_fetched(network, "K") == tiles_fetched(network, "V") == 3 * 3
    assert_interprets(network)
