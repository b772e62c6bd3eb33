"""What each number format asks of a spec."""

import numpy as np
import pytest

from cosmotron.evaluate import reference
from cosmotron.lang.load import load_system, resized
from cosmotron.ops.operation import Matmul
from tests.lang.specs import build, refusal

MX = {"format": "mxfp8", "tile": {"M": 4, "N": 4}}
SQUARE = {"inputs": {"X": ["M", "M"]}, "outputs": {"Y": ["M", "M"]}, "indices": {"i": "M"}}


@pytest.mark.parametrize(
    ("design", "axes"),
    [
        ("gemm", {"A": -1, "B": -2}),
        ("summa", {"A": -1, "B": -2}),
        ("flashattn", {"Q": -1, "K": -1, "V": -2}),
    ],
)
def test_blocks_run_along_the_contracted_axis(design, axes):
    system = load_system(design, format="mxfp8")
    assert {tensor.name: tensor.blocked_axis for tensor in system.inputs} == axes


@pytest.mark.parametrize("tile", [1, 4])
def test_a_transpose_in_a_variable_turns_the_axis(tile):
    equations = "x(i) = X[i,i].T", "Y[i,i] = x(i) @ x(i).T"
    system = build(*equations, mapping={"format": "mxfp8", "tile": {"M": tile}}, **SQUARE)
    assert system.tensors["X"].blocked_axis == -2


@pytest.mark.parametrize(
    ("equations", "keys", "cause"),
    [
        (["Y[i,i] = X[i,i] + 1"], {}, "X is mxfp8, but has no single contracted axis: no `@`"),
        (["Y[i,i] = X[i,i] @ X[i,i]"], {}, "contracts its columns, and that at"),
        (["p(i) = narrow(X[i,i] @ X[i,i].T)", "Y[i,i] = p(i) @ p(i)"], {}, "this narrow has no"),
        (["Y[i,i] = X[i,i] @ X[i,i].T"], {"pad": {"X": 0}}, "pad value belongs to no block"),
        (["Y[i,i] = X[i,i + element(1)] @ X[i,i].T"], {}, "do not line up"),
    ],
)
def test_mx_refusals(equations, keys, cause):
    assert cause in refusal(build, *equations, mapping=MX, **SQUARE, **keys).cause


@pytest.mark.parametrize("tile", [3, 24, 48])
def test_a_tile_that_straddles_blocks_is_refused(tile):
    error = refusal(load_system, "gemm", format="mxfp8", overrides=[f"mapping.tile.K={tile}"])
    assert f"tiles of {tile} along K" in error.cause and error.position.line > 1


def test_an_mx_output_gets_tiles_of_whole_blocks():
    system = load_system("gemm", overrides=["mapping={output_format: mxfp8, tile: {N: 4}}"])
    assert system.sizes["N"].tile == 32 and "the tile of N is 32, not 4" in system.warnings[0]
    error = refusal(load_system, "summa", overrides=["mapping={output_format: mxfp8, tile: null}"])
    assert "do not hold whole MX blocks of C" in error.cause


@pytest.mark.parametrize(
    ("value", "format"),
    [
        ("X[i,i] * 2.0 - rows(i)", "int32"),
        ("X[i,i] @ X[i,i] + whole", "int32"),
        ("ceil(X[i,i])", "int32"),
        ("int8(X[i,i] / 2) + 1", "int32"),
        ("X[i,i] / 2", "fp32"),
        ("exp(X[i,i])", "fp32"),
        ("potrf(X[i,i])", "fp32"),
        ("X[i,i] * 0.5", "fp32"),
        ("X[i,i] * fraction", "fp32"),
        ("max(X[i,i], -inf)", "fp32"),
        ("X[i,i] + 2 ** 31", "fp32"),
        ("(X[i,i] * 0.5) @ X[i,i]", "fp32"),
    ],
)
def test_an_integer_that_meets_a_float_becomes_fp32(value, format):
    keys = {"mapping": {"format": "int8"}, "params": {"whole": 3, "fraction": 0.25}, **SQUARE}
    assert build(f"Y[i,i] = {value}", **keys).tensors["Y"].format.name == format


def factors(*equations, mapping, **keys):
    system = build(*equations, mapping=mapping, **{**SQUARE, **keys})
    parts = (part for equation in system.equations for part in equation.value.walk())
    (product,) = (part for part in parts if isinstance(part.operation, Matmul))
    return [operand.type.format.name for operand in product.operands]


@pytest.mark.parametrize(
    ("equations", "formats"),
    [
        (["Y[i,i] = (X[i,i] - 1) @ X[i,i]"], ["int9", "int8"]),
        (["Y[i,i] = (X[i,i] - z) @ (X[i,i] * large)"], ["int10", "int32"]),
        (["Y[i,i] = abs(X[i,i]) @ (X[i,i] < 0)"], ["uint8", "int4"]),
        (["a(i) = clamp(X[i,i] * 3, -128, 127)", "Y[i,i] = a(i) @ a(i).T"], ["int8", "int8"]),
        (["a(0) = X[0,0]", "a(i) = a(i-1) - 1", "Y[i,i] = a(i) @ X[i,i]"], ["int32", "int8"]),
        (["Y[i,i] = (X[i,i] * 0.5) @ (X[i,i] * large)"], ["fp32", "fp32"]),
    ],
)
def test_an_integer_factor_has_the_bits_that_it_needs(equations, formats):
    params = {"z": -14, "large": 1000}
    assert factors(*equations, mapping={"format": "int8"}, params=params) == formats


@pytest.mark.parametrize(
    ("format", "stored", "multiplied"),
    [
        *(("fp16", narrow, narrow) for narrow in ("int4", "uint8", "fp8", "mxfp4", "mxfp8")),
        ("fp16", "fp32", "fp16"),
        ("int4", "bf16", "bf16"),
        ("mxfp4", "mxfp8", "mxfp8"),
        ("mxfp8", "mxfp8-e5m2", "mxfp8"),
    ],
)
def test_narrow_weights_reach_the_multipliers_as_they_are(format, stored, multiplied):
    inputs, mapping = (
        {"X": ["M", "M"], "W": ["M", "M"]},
        {"format": format, "formats": {"W": stored}},
    )
    found = factors("Y[i,i] = X[i,i] @ W[i,i]", mapping=mapping, inputs=inputs)
    assert found == [format, multiplied]


def test_a_parameter_keeps_the_kind_that_its_hardware_has():
    keys = {"mapping": {"format": "int8"}, "params": {"z": 3, "bias": 4, "s": 0.5}, **SQUARE}
    system = build("Y[i,i] = ((X[i,i] - z) @ X[i,i] + bias) * s", **keys)
    assert resized(system, {}, {"z": 255, "bias": 70000, "s": 2}).equations == system.equations
    for name, value in (("z", 256), ("bias", 0.5)):
        error = refusal(resized, system, {}, {name: value})
        assert f"holds {name} as a whole number" in error.cause and "--set params" in error.remedy


@pytest.mark.parametrize("format", ["int8", "fp32"])
def test_a_shift_rounds_down_and_binds_less_than_a_sum(format):
    system = build("Y[i,j] = X[i,j] + 1 >> 2", mapping={"format": format})
    x = np.resize([-6, -5, -2, 0, 3, 127], system.shape("X"))
    np.testing.assert_array_equal(reference(system, {"X": x})["Y"], x + 1 >> 2)
    assert "cannot shift by -1" in refusal(build, "Y[i,j] = X[i,j] >> -1").cause


def test_tiles_of_an_output_do_not_share_a_byte():
    error = refusal(load_system, "gemm", overrides=["mapping={output_format: int4, tile: {N: 3}}"])
    assert "share bytes of C" in error.cause and "mapping.tile.N=4" in error.remedy


def test_a_group_of_scales_holds_whole_tiles():
    error = refusal(load_system, "gemm_int4", overrides=["mapping.tile.K=48"])
    assert error.remedy == "Give K a tile that divides 128."


@pytest.mark.parametrize("pad", [0.5, 128, "-inf"])
def test_a_pad_value_must_fit_int8(pad):
    error = refusal(build, "Y[i,j] = X[i,j]", mapping={"format": "int8"}, pad={"X": pad})
    assert "cannot hold the pad value" in error.cause
