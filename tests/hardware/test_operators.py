"""Rings, shared heads, batches and epilogues in simulated Verilog and in HLS."""

import numpy as np
import pytest

import cosmotron
from tests.schedule.agreement import assert_runs_as_the_model, load

BOTH = ("hls", "rtl")


@pytest.mark.parametrize(
    ("name", "array"),
    [
        ("cannon", [2, 2]),
        pytest.param("pumma", [3, 1], marks=pytest.mark.long),
        pytest.param("cannon", [2, 3], marks=pytest.mark.long),
        pytest.param("cannon", [4, 4], marks=pytest.mark.long),
        pytest.param("pumma", [4, 4], marks=pytest.mark.long),
    ],
)
def test_tiles_go_round_the_array(build, halves, name, array):
    design = build(name, array=array, bus=64)
    for m, n, k in [(9, 7, 11), (1, 1, 1), (12, 12, 12)]:
        design.agrees_with_numpy(halves(A=(m, k), B=(k, n)), 1e-6, BOTH)


@pytest.mark.parametrize("target", ["hls", pytest.param("rtl", marks=pytest.mark.long)])
@pytest.mark.parametrize(
    ("name", "sizes", "array", "tile"),
    [
        ("batched_gemm", "{Batch: 3, M: 5, N: 3, K: 9}", [2, 1], "{M: 2, N: 2, K: 4}"),
        ("gemm_gelu", "{M: 5, N: 3, K: 9}", [2, 1], "{M: 2, N: 2, K: 4}"),
        ("gqa", "{G: 2, Sq: 3, Skv: 5, D: 2}", [2], "{Sq: 1, Skv: 2}"),
    ],
    ids=["batched_gemm", "gemm_gelu", "gqa"],
)
def test_an_operator_equals_the_model(name, sizes, array, tile, target):
    assert_runs_as_the_model(load(name, f"sizes={sizes}", array=array, tile=tile, bus=64), target)


@pytest.mark.long
def test_query_heads_share_one_read_of_keys_and_values(build, halves):
    design = build("gqa", sizes={"G": 3, "D": 32}, array=[1], tile="{Sq: 2, Skv: 2}", multipliers=4)
    inputs = halves(Q=(6, 2, 32), K=(2, 9, 32), V=(2, 9, 32))
    run = design.agrees_with_numpy(inputs, 1e-3, BOTH)
    assert run.bytes_read == sum(tensor.nbytes for tensor in inputs.values())
    with pytest.raises(cosmotron.CosmotronError, match="G"):
        cosmotron.run(design.directory, inputs | {"Q": inputs["Q"][:4]}, on="rtl")


@pytest.mark.long
def test_an_epilogue_makes_no_trip_through_memory(build, halves):
    small = {"array": [1, 2], "tile": "{M: 2, N: 32, K: 32}", "multipliers": 2}
    design = build("gemm_gelu", output_format="bf16", **small)
    design.agrees_with_numpy(halves(A=(3, 37), B=(37, 70), bias=(70,)), 4e-3, BOTH)
    inputs = halves(A=(2, 32), B=(32, 64), bias=(64,))
    run = design.agrees_with_numpy(inputs, 4e-3)
    assert run.bytes_read == sum(tensor.nbytes for tensor in inputs.values())
    assert run.bytes_written == 2 * 64 * np.dtype(np.float16).itemsize
