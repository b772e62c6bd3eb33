"""Operands and results that are views into larger matrices, row-major or column-major."""

import numpy as np
import pytest

import cosmotron
from cosmotron.lang.load import resized
from cosmotron.running.image import dense_image
from tests.lang.specs import refusal

SMALL = ["mapping.array=[1,2]", "mapping.tile={M: 2, N: 4, K: 2}", "mapping.bus=64"]


@pytest.fixture
def wide():
    return np.random.default_rng(0).integers(-9, 10, (2, 12, 15)).astype(np.float16)


@pytest.mark.parametrize("target", ["reference", "model", "rtl"])
def test_a_product_of_views_changes_only_its_own(tiny_design, wide, target):
    a, b, whole = wide[0, 1:11:2, 3:10], wide[1, 2:9, 5:8], np.full((9, 9), 0.1)
    expected = whole.copy()
    expected[2:7, 1:4] = np.float64(a) @ b
    result = cosmotron.run(tiny_design, {"A": a, "B": b}, on=target, out={"C": whole[2:7, 1:4]})
    np.testing.assert_array_equal(whole, expected)
    assert np.shares_memory(result.outputs["C"], whole)


def test_the_hardware_is_given_the_strides_of_a_view(wide):
    system = resized(cosmotron.load("gemm"), {"M": 5, "K": 7, "N": 3})
    views = {"A": wide[0, 1:11:2, 3:10], "B": wide[1, 2:9, 5:8], "C": np.zeros((9, 9))[:5, :3]}
    strides = {
        n: place.strides for n, place in dense_image(system, views, views).placements.items()
    }
    assert strides == {"A": (60, 2), "B": (30, 2), "C": (36, 4)}


@pytest.mark.parametrize(
    ("turned", "target"),
    [
        *((turned, "chiplets") for turned in ("A", "B", "C", "ABC")),
        *(pytest.param("ABC", target, marks=pytest.mark.long) for target in ("rtl", "hls")),
    ],
)
def test_column_major_tensors(wide, turned, target):
    layouts = [f"mapping.layout.{name}=column-major" for name in turned]
    system = cosmotron.load("gemm", overrides=[*SMALL, *layouts])
    a, b = wide[0, 1:8, 3:8].T, wide[1, 2:8, 5:12].T
    result = cosmotron.run(system, {"A": a, "B": b}, on=target)
    np.testing.assert_array_equal(result.outputs["C"], np.float64(a) @ b)
    assert result.outputs["C"].flags.f_contiguous == ("C" in turned)


def test_a_column_major_mx_operand_keeps_its_blocks():
    rng = np.random.default_rng(0)
    inputs = {
        "A": rng.normal(size=(3, 40)),
        "B": cosmotron.quantize(rng.normal(size=(40, 5)), axis=0),
    }
    plain, turned = (
        cosmotron.run("gemm", inputs, format="mxfp8", overrides=overrides).outputs["C"]
        for overrides in ([], ["mapping.layout={A: column-major, B: column-major}"])
    )
    np.testing.assert_array_equal(turned, plain)


@pytest.mark.parametrize(
    ("out", "cause"),
    [
        ({"D": np.zeros((2, 2))}, "Unknown output"),
        ({"C": np.zeros((2, 3))}, "shapes do not match"),
        ({"C": np.zeros((2, 2), np.float16)}, "cannot hold"),
        ({"C": np.broadcast_to(0.0, (2, 2))}, "can be written"),
    ],
)
def test_an_unfit_output_array_is_refused(out, cause):
    inputs = {"A": np.eye(2), "B": np.eye(2)}
    assert cause in refusal(cosmotron.run, "gemm", inputs, out=out).cause
