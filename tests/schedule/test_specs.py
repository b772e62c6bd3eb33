"""Specs that nobody tuned the scheduler for, with only the four basic keys in their mapping."""

import random

import pytest

from cosmotron.schedule import build_network
from tests.schedule.agreement import (
    SPECS,
    assert_interprets,
    assert_runs_as_the_model,
    load,
    other_sizes,
    spaces,
)

ARRAYS = {1: [[1], [2], [3], [5]], 2: [[2, 3], [3, 2], [1, 3]]}

# Between them: every kind of source, padding, hubs, buffers, phases and downward loops.
HARDWARE = [
    ("edit_distance", ["j"], [3]),
    ("scans", ["j"], [3]),
    ("padded_filter", ["k"], [2]),
    ("layer_norm", ["j"], [3]),
    ("floyd_warshall", ["i", "j"], [2, 3]),
    ("keywords", ["wire"], [2]),
    ("symmetrize", ["i"], [3]),
    ("columns", ["i"], [2]),
    ("checkerboard", ["j"], [2]),
    ("banded_dtw", ["i"], [2]),
    ("cholesky_direct", ["j"], [2]),
    ("nested_passes", ["j"], [2]),
]


def assert_schedules(name, space, array, rng):
    network = build_network(load(name, space=space, array=array))
    assert_interprets(network)
    for system in other_sizes(network, rng, 1):
        assert_interprets(network, system)


@pytest.mark.parametrize("name", SPECS)
def test_one_mapping_matches_the_reference(name):
    rng = random.Random(name)
    space = rng.choice(spaces(load(name)))
    assert_schedules(name, space, rng.choice(ARRAYS[len(space)]), rng)


@pytest.mark.long
@pytest.mark.parametrize("name", SPECS)
def test_every_space_matches_the_reference(name):
    rng = random.Random(name)
    for space in spaces(load(name)):
        for array in ARRAYS[len(space)]:
            assert_schedules(name, space, array, rng)


@pytest.mark.long
@pytest.mark.parametrize("target", ["hls", "rtl"])
@pytest.mark.parametrize(("name", "space", "array"), HARDWARE, ids=[name for name, *_ in HARDWARE])
def test_hardware_equals_the_model(name, space, array, target):
    assert_runs_as_the_model(load(name, space=space, array=array, bus=64), target)
