"""Pipelines of other depths change the time that a design takes, and none of its results."""

import pytest

import cosmotron
from cosmotron.errors import CosmotronError
from cosmotron.lang.units import STAGED_OPERATORS
from cosmotron.ops import cost
from cosmotron.ops.operation import Compute, Transpose
from cosmotron.schedule import build_network

DEPTHS = range(33)
USUAL_DEPTHS = (1, 32)


@pytest.mark.parametrize(
    "depth", [d if d in USUAL_DEPTHS else pytest.param(d, marks=pytest.mark.long) for d in DEPTHS]
)
def test_one_two_and_three_tiles_of_k_at_each_depth(build, depth):
    # Two multipliers take a tile in two chunks, so the product's own adder is in the loop too.
    design = build(
        "gemm",
        "output-stationary" if depth % 2 else "weight-stationary",
        array=[1, 2],
        tile="{M: 2, N: 2, K: 4}",
        multipliers=2,
        bus=64,
        stages=f"{{matmul: {depth}, add: {depth}}}",
    )
    design.verify(sizes=[{"M": 3, "N": 5, "K": k} for k in (4, 8, 11)], sim="icarus")


def latencies(name, *overrides):
    network = build_network(cosmotron.load(name, overrides=overrides))
    return {
        process.name: cost.latency(process.operation, process.inputs, process.output)
        for process in network.processes
        if isinstance(process.operation, Compute) and not isinstance(process.operation, Transpose)
    }


@pytest.mark.parametrize("name", ["flashattn", "cholesky"])
def test_the_scheduler_reads_the_stages_of_every_operator(name):
    usual = latencies(name)
    deeper = latencies(name, *(f"mapping.stages.{operator}=2" for operator in STAGED_OPERATORS))
    assert all(deeper[process] >= cycles + 2 for process, cycles in usual.items())


def test_stages_reach_only_the_operator_named():
    usual, deeper = latencies("gemm"), latencies("gemm", "mapping.stages={add: 3}")
    assert deeper == usual | {"c_add": usual["c_add"] + 3}


def test_an_unknown_operator_is_refused():
    with pytest.raises(CosmotronError, match="unknown operator 'matmull'") as caught:
        cosmotron.load("gemm", overrides=["mapping.stages={matmull: 1}"])
    assert "matmul" in caught.value.remedy
