"""Loaders and storers on any alignment, and what they ask of memory."""

import re

import pytest

from cosmotron.lang.load import load_system
from cosmotron.schedule import build_network
from tests.hls.bench import Bench, needs_compiler, system_of

pytestmark = needs_compiler

COPY = """
name: copy
sizes: {M: 16, N: 512}
inputs: {X: [M, N]}
outputs: {Y: [M, N]}
indices: {i: M, j: N}
recurrences: |
  Y[i,j] = -X[i,j]
mapping: {space: [i], array: [1], tile: {M: 4, N: 8}, format: fp32, lanes: 8}
"""


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    return Bench(build_network(system_of(COPY)), tmp_path_factory.mktemp("copy"))


def figures(bench, **memory):
    ran, _ = bench.run(bench.job(layout="aligned")[1], memory=memory)
    return {key: int(value) for key, value in re.findall(r"(?m)^(\w+) (\d+)$", ran.stdout)}


def test_short_rows_move_once_and_in_bursts(copy):
    copy.assert_equals_model({"M": 9, "N": 301})
    seen = figures(copy)
    assert seen["bytes_read"] == seen["bytes_written"] == 16 * 512 * 4
    assert seen["bytes_written"] / seen["write_bursts"] >= 256
    assert seen["bytes_read"] / seen["read_bursts"] >= 256


def test_the_clock_follows_the_memory(copy):
    beats, lines = 16 * 512 // 8, 16 * 512 * 4 // 64
    usual = figures(copy)["cycles"]
    assert beats + 64 < usual < beats + 300
    assert figures(copy, latency=1064)["cycles"] >= usual + 1000
    assert figures(copy, bandwidth=8)["cycles"] >= 8 * lines


@pytest.mark.long
@pytest.mark.parametrize(
    ("design", "overrides", "sizes"),
    [
        ("paged_decode", ["sizes.D=8", "mapping.multipliers=4"], {"B": 3, "P": 7, "W": 3}),
        (
            "paged_decode",
            ["sizes.D=8", "sizes.S=3", "mapping.tile={L: 4}", "mapping.multipliers=4"],
            {"B": 3, "P": 9, "W": 5},
        ),
        (
            "gemm",
            [
                "mapping.array=[1,2]",
                "mapping.tile={M: 3, N: 32, K: 32}",
                "mapping.bus=64",
                "mapping.format=mxfp8",
                "mapping.output_format=mxfp8",
            ],
            {"M": 7, "N": 70, "K": 70},
        ),
        (
            "gemm",
            [
                "mapping.array=[1,1]",
                "mapping.tile={M: 1, N: 16, K: 8}",
                "mapping.bus=32",
                "mapping.ports=4",
            ],
            {"M": 3, "N": 37, "K": 29},
        ),
    ],
    ids=["pages", "tiles across pages", "scales", "spread"],
)
def test_scattered_tensors(design, overrides, sizes, tmp_path):
    network = build_network(load_system(design, overrides=overrides))
    Bench(network, tmp_path).assert_equals_model(sizes)
