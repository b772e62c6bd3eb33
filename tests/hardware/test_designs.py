"""The other bundled designs in simulated Verilog and in HLS."""

import numpy as np
import pytest

import cosmotron
from cosmotron.evaluate.inputs import random_inputs
from cosmotron.lang.load import resized


def triangle_with_nan_above(matrix):
    return np.float32(np.where(np.tri(len(matrix), dtype=bool), matrix, np.nan))


@pytest.fixture(scope="module")
def positive_definite():
    root = np.random.default_rng(0).standard_normal((19, 19))
    return root @ root.T + 19 * np.eye(19)


@pytest.fixture(scope="module")
def cholesky(build):
    return build("cholesky", array=[2, 3], tile="{N: 4}", limits="{N: 19}", sizes={"N": 19})


@pytest.mark.parametrize("size", [6, 19])
def test_cholesky_ignores_the_upper_triangle(cholesky, positive_definite, size):
    matrix = triangle_with_nan_above(positive_definite[:size, :size])
    cholesky.agrees_with_numpy({"A": matrix}, 1e-6, ("rtl", "hls"))


def test_an_indefinite_matrix_gives_nan_and_a_message(cholesky):
    run = cosmotron.run(cholesky.directory, {"A": -np.eye(9, dtype=np.float32)}, on="rtl")
    assert np.isnan(run.outputs["L"][0, 0])
    assert any("positive definite" in warning for warning in run.warnings)


def test_trsm_ignores_the_upper_triangle(build, positive_definite, halves):
    design = build("trsm", array=[3], tile="{N: 4, R: 4}", multipliers=4, block="{r: 2}")
    for size in (6, 19):
        factor = triangle_with_nan_above(np.linalg.cholesky(positive_definite[:size, :size]))
        design.agrees_with_numpy({"L": factor, **halves(B=(size, 9))}, 1e-6, ("rtl", "hls"))
    design.verify(runs=2)


@pytest.mark.parametrize(
    ("name", "sizes", "array", "tolerance"),
    [
        pytest.param("fir", {"L": 45, "T": 7}, [2], 1e-6, marks=pytest.mark.long),
        pytest.param("conv2d", {"H": 13, "W": 11}, [1, 2], 1e-6, marks=pytest.mark.long),
        ("smith_waterman", {"M": 11, "N": 14}, [3], 0),
        pytest.param(
            "mttkrp", {"I": 3, "J": 9, "K": 11, "R": 6}, [1, 2], 1e-6, marks=pytest.mark.long
        ),
        pytest.param("back_substitution", {"N": 14, "R": 5}, [2], 1e-5, marks=pytest.mark.long),
        pytest.param("flashattn_window", {"S": 43}, [2], 1e-3, marks=pytest.mark.long),
    ],
)
def test_a_design_that_is_only_a_spec(build, name, sizes, array, tolerance):
    design = build(name, array=array, bus=128)
    inputs = random_inputs(resized(design.system, sizes), np.random.default_rng(1))
    design.agrees_with_numpy(inputs, tolerance, ("rtl", "hls"))
