"""Quantized layers from end to end, against plain numpy, on every target."""

import gfloat
import gfloat.formats
import ml_dtypes
import numpy as np
import pytest

import cosmotron
from cosmotron import CosmotronError, Quantized, dequantize, quantize
from cosmotron.evaluate.inputs import random_inputs
from cosmotron.formats.format import FORMATS
from cosmotron.formats.packing import from_bits, to_bits
from cosmotron.lang.load import resized
from cosmotron.running.image import dense_image
from tests.running.test_formats import COPY, assert_equals_model, product, system_of

long = pytest.mark.long
TARGETS = ["reference", "model", "chiplets", "hls", "rtl"]
HARDWARE = TARGETS[2:]
ORACLES = {
    "fp8": (ml_dtypes.float8_e4m3fn, gfloat.formats.format_info_ocp_e4m3),
    "fp8-e5m2": (ml_dtypes.float8_e5m2, gfloat.formats.format_info_ocp_e5m2),
    "mxfp4": (ml_dtypes.float4_e2m1fn, gfloat.formats.format_info_ocp_e2m1),
    "int4": (ml_dtypes.int4, None),
    "uint4": (ml_dtypes.uint4, None),
    "uint8": (np.uint8, None),
}


@pytest.mark.parametrize("name", ORACLES)
def test_every_code_has_the_value_that_ml_dtypes_gives_it(name):
    format = FORMATS[name]
    codes = np.arange(1 << format.stored_bits, dtype=np.uint8)
    with np.errstate(invalid="ignore"):
        expected = codes.view(ORACLES[name][0]).astype(np.float64)
    unit_scale = 127 << format.stored_bits if format.is_scaled else 0
    np.testing.assert_array_equal(from_bits(unit_scale + codes.astype(int), format), expected)


@pytest.mark.parametrize("name", ["fp8", "fp8-e5m2", "mxfp4"])
def test_ties_and_their_neighbours_round_and_saturate_as_gfloat_does(name):
    (dtype, info), format = ORACLES[name], FORMATS[name]
    finite = np.arange(format.largest_code + 1, dtype=np.uint8).view(dtype).astype(np.float64)
    ties = (finite + np.append(finite[1:], 1.3 * info.max)) / 2
    values = np.concatenate([finite, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    values = np.concatenate([values, -values])
    if format.is_scaled:
        # Beside the largest element, every value has the scale 1.
        found = quantize(np.c_[values, np.full_like(values, info.max)], name, rule="floor")
        codes = found.elements[:, 0]
    else:
        codes = to_bits(values, format)
    expected = gfloat.encode_ndarray(info, gfloat.round_ndarray(info, values, sat=True))
    np.testing.assert_array_equal(codes, expected)


def test_memory_holds_two_elements_a_byte_and_each_row_starts_one():
    system = resized(cosmotron.load("gemm", format="int4"), {"M": 2, "N": 1, "K": 3})
    image = dense_image(system, {"A": np.array([[1, -2, 7], [-8, 0, -1]]), "B": np.ones((3, 1))})
    place = image.placements["A"]
    assert image.memory[place.address : place.end].tolist() == [0xE1, 0x07, 0x08, 0x0F]


@pytest.mark.parametrize(
    ("format", "value", "cause"),
    [
        ("uint8", -1, "overflows uint8, which holds 0 to 255"),
        ("int4", 8, "overflows int4"),
        ("fp8", 465, "overflows fp8"),
        ("fp8", np.inf, "overflows fp8"),
        ("fp8-e5m2", 61440, "overflows fp8-e5m2"),
    ],
)
def test_input_that_does_not_fit_is_reported_with_a_remedy_that_works(format, value, cause):
    a, b, stored = np.ones((1, 2)), [[1], [value]], [f"mapping.formats.B={format}"]
    with pytest.raises(CosmotronError, match=cause) as refusal:
        product(a, b, "fp16", overrides=stored)
    assert refusal.value.remedy.endswith("--set mapping.formats.B=fp32 with --format bf16.")
    mended = product(a, b, "bf16", overrides=["mapping.formats.B=fp32"])
    np.testing.assert_allclose(mended.outputs["C"], 1 + value, rtol=2**-8)


def test_an_mx_input_that_is_named_needs_no_product():
    system = system_of(COPY, format="fp32", formats={"X": "mxfp4", "V": "mxfp8"})
    x = np.random.default_rng(0).standard_normal((3, 70))
    outputs = assert_equals_model(system, {"X": x, "V": x[0]}, "chiplets").outputs
    np.testing.assert_array_equal(outputs["Y"], dequantize(quantize(x, "mxfp4")))
    np.testing.assert_array_equal(outputs["W"], dequantize(quantize(x[0], "mxfp8")))


def test_packed_codes_are_refused_where_one_a_byte_is_expected():
    with pytest.raises(CosmotronError, match="codes of 4 bits"):
        Quantized(np.full((1, 2), 0x21, np.uint8), np.ones((1, 1), np.uint8), "mxfp4")


INTEGER_LAYERS = """
name: layers
sizes: {M: 5, N: 7, K: 9}
params: {za: 131, zy: -3, shift: 9}
inputs: {A: [M, K], B: [K, N], zb: [N], bias: [N], s: [N]}
outputs: {Q: [M, N], R: [M, N], F: [M, N]}
indices: {i: M, j: N, k: K}
recurrences: |
  c(i,j,0) = (A[i,0] - za) @ (B[0,j] - zb[j])
  c(i,j,k) = c(i,j,k-1) + (A[i,k] - za) @ (B[k,j] - zb[j])
  let total = c(i,j,last) + bias[j]
  Q[i,j] = total * s[j] + zy
  R[i,j] = total >> shift
  F[i,j] = total / 8
mapping:
  format: int8
  formats: {A: uint8, B: int4, bias: int32, s: fp32, Q: int8, R: uint4, F: fp8}
  space: [i]
  array: [1]
  tile: {M: 2, N: 4, K: 3}
  multipliers: 2
  bus: 64
"""


@pytest.mark.parametrize("on", [*TARGETS, "mpi"])
def test_zero_points_a_bias_and_three_kinds_of_epilogue(on):
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 256, (5, 9)), rng.integers(-8, 8, (9, 7))
    zb, bias = np.array([-128, 127, 0, 1, -2, 3, -8]), rng.integers(-999, 999, 7)
    s = np.ldexp(1.0, -rng.integers(1, 7, 7))  # so that there are ties
    inputs = {"A": a, "B": b, "zb": zb, "bias": bias, "s": s}
    outputs = cosmotron.run(system_of(INTEGER_LAYERS), inputs, on=on).outputs
    total = (a - 131) @ (b - zb) + bias
    np.testing.assert_array_equal(outputs["Q"], np.rint(total * s - 3).clip(-128, 127))
    np.testing.assert_array_equal(outputs["R"], (total >> 9).clip(0, 15))
    if on in ("reference", "mpi"):
        np.testing.assert_array_equal(outputs["F"], total / 8)
    else:
        eighths = (total / 8).clip(-448, 448).astype(ml_dtypes.float8_e4m3fn)
        np.testing.assert_array_equal(outputs["F"], eighths.astype(np.float32), strict=True)
        assert (outputs["Q"].dtype, outputs["R"].dtype) == (np.int8, np.uint8)


def test_zero_points_do_not_saturate():
    layer = system_of(INTEGER_LAYERS, formats={"A": "int8", "bias": "int32"})
    layer = resized(layer, {}, {"za": -14, "shift": 0})
    inputs = {"A": [[120, -3]], "B": [[2], [125]], "zb": [-13], "bias": [0], "s": [1]}
    assert cosmotron.run(layer, inputs).outputs["R"] == 3528


WEIGHTS = """
name: weights
sizes: {M: 3, N: 5, K: 75, G: 16, Groups: (K + G - 1) // G}
inputs: {X: [M, K], U: [K, N], Z: [Groups, N], S: [Groups, N], V: [N, K]}
outputs: {C: [M, N], D: [M, N]}
indices: {i: M, j: N, k: K}
recurrences: |
  C[i,j] = sum(k, (X[i,k] @ (U[k,j] - Z[element(k // G), j])) * S[element(k // G), j])
  D[i,j] = sum(k, X[i,k] @ V[j,k].T)
mapping:
  formats: {U: uint4, Z: uint4, S: fp16, V: mxfp4}
  space: [j]
  array: [1]
  tile: {M: 2, N: 3, K: 8}
  multipliers: 2
  bus: 64
"""


@pytest.mark.parametrize("on", HARDWARE)
@pytest.mark.parametrize(
    "format", ["fp16", *(pytest.param(f, marks=long) for f in ("bf16", "mxfp8"))]
)
def test_four_bit_weights_with_scales_for_groups(on, format):
    system = system_of(WEIGHTS, format=format)
    given = random_inputs(system, np.random.default_rng(0))
    outputs = assert_equals_model(system, given, on).outputs
    x, groups = np.float64(given["X"]), np.arange(75) // 16
    weights = (given["U"] - given["Z"][groups]) * given["S"][groups]
    np.testing.assert_allclose(outputs["C"], x @ weights, atol=1e-4)
    np.testing.assert_allclose(outputs["D"], x @ given["V"].T, atol=1e-5)


DYNAMIC = """
name: dynamic
sizes: {M: 5, N: 6, K: 12}
inputs: {X: [M, K], W: [K, N], ws: [N]}
outputs: {Y: [M, N]}
indices: {i: M, j: N}
recurrences: |
  s(i,j) = rowmax(abs(X[i,:])) / 127
  Y[i,j] = (int8(X[i,:] / s(i,j)) @ W[:,j]) * s(i,j) * ws[j]
mapping:
  formats: {W: int8, ws: fp32, Y: mxfp4}
  space: [i]
  array: [1]
  tile: {M: 2, N: 32}
  multipliers: 2
  bus: 64
"""


@pytest.mark.parametrize("on", ["chiplets", "hls", pytest.param("rtl", marks=long)])
def test_activations_are_quantized_on_chip(on):
    system = system_of(DYNAMIC)
    given = random_inputs(system, np.random.default_rng(0))
    found = assert_equals_model(system, given, on).outputs["Y"]
    s = np.abs(given["X"]).max(axis=1, keepdims=True) / np.float32(127)
    exact = np.rint(given["X"] / s) @ given["W"] * s * given["ws"]
    np.testing.assert_array_equal(found, dequantize(quantize(exact, "mxfp4")))


def test_one_layers_output_is_the_next_ones_input():
    system = resized(cosmotron.load("gemm_requant"), {"M": 3, "N": 20, "K": 20}, {"zero_point": 5})
    given = random_inputs(system, np.random.default_rng(0))
    found = expected = given["A"]
    for _ in range(2):
        found = cosmotron.run(system, given | {"A": found}).outputs["C"]
        expected = np.rint((expected @ given["B"] + given["bias"]) * given["scale"] + 5)
    np.testing.assert_array_equal(found, expected.astype(np.int8), strict=True)


@long
@pytest.mark.parametrize(
    "text", [INTEGER_LAYERS, WEIGHTS, DYNAMIC], ids=["integers", "weights", "dynamic"]
)
def test_they_survive_stalls_odd_addresses_and_faults(text):
    result = cosmotron.verify(
        system_of(text.replace("total / 8", "total / 1024"))
    )  # or F saturates
    assert [case.failure for case in result.cases if case.failure] == []
