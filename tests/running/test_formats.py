"""Whole designs in each number format: the model against numpy, and hardware against the model."""

import json
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
import yaml

import cosmotron
from cosmotron import CosmotronError, Quantized, dequantize, quantize
from cosmotron.evaluate.inputs import random_inputs
from cosmotron.lang.load import resized, system_from_document
from cosmotron.running.image import dense_image
from cosmotron.schedule import build_network
from tests import number_samples as samples
from tests.oracles import ORACLES
from tests.schedule.interpreter import interpret

long = pytest.mark.long
TARGETS = ["model", "hls", "rtl"]
SLOW_RTL = ["model", "hls", pytest.param("rtl", marks=long)]
SMALL = "mapping={array: [1, 1], tile: {M: 2, N: 2, K: 4}, multipliers: 2, bus: 64}"
CODES = np.arange(256, dtype=np.uint8)
DTYPES = {"mxfp8": ml_dtypes.float8_e4m3fn, "mxfp8-e5m2": ml_dtypes.float8_e5m2}


def product(a, b, format="mxfp8", on="model", overrides=()):
    return cosmotron.run(
        "gemm", {"A": a, "B": b}, on=on, format=format, overrides=[SMALL, *overrides]
    )


def system_of(text, **mapping):
    document = yaml.safe_load(text)
    document["mapping"] |= mapping
    return system_from_document(document)


def assert_equals_model(system, inputs, on):
    model, found = (cosmotron.run(system, inputs, on=target) for target in ("model", on))
    for name, values in model.outputs.items():
        assert found.outputs[name].dtype == values.dtype
        np.testing.assert_array_equal(found.outputs[name].view("u1"), values.view("u1"), name)
    for name, parts in model.quantized.items():
        np.testing.assert_array_equal(found.quantized[name].elements, parts.elements)
        np.testing.assert_array_equal(found.quantized[name].scales, parts.scales)
    return found


@pytest.mark.parametrize("dtype", [np.uint16, np.float64, ml_dtypes.bfloat16])
def test_arrays_for_bf16_hold_values_and_not_bit_patterns(dtype):
    a, b = np.arange(6).reshape(2, 3), np.full((3, 2), 0x3F80)
    np.testing.assert_array_equal(
        product(a.astype(dtype), b.astype(dtype), "bf16").outputs["C"], a @ b
    )


@pytest.mark.parametrize(("rule", "value"), [("rceil", 960), ("floor", 896)])
def test_the_scale_rule_decides_whether_957_is_clipped(rule, value):
    result = product([[957.0, 1]], [[1.0], [0]], overrides=[f"mapping.mx_scale={rule}"])
    assert result.outputs["C"] == value


@pytest.mark.parametrize("on", TARGETS)
def test_blocks_do_not_run_across_rows(on):
    a = np.outer([1, 2**20], np.arange(40) % 7 + 1.0)
    a[0, 32:] = 0
    np.testing.assert_array_equal(product(a, a.T, on=on).outputs["C"], a @ a.T)


@pytest.mark.parametrize("on", TARGETS)
@pytest.mark.parametrize("format", ["mxfp8", pytest.param("mxfp8-e5m2", marks=long)])
@pytest.mark.parametrize("scales", [(127, 127), (0x00, 120), (0x00, 254), (254, 140), (0xFF, 127)])
def test_every_pair_of_codes(on, format, scales):
    a = Quantized(CODES[:, None], np.full((256, 1), scales[0], np.uint8), format, 1)
    b = Quantized(CODES[None, :], np.full((1, 256), scales[1], np.uint8), format, 0)
    factor = np.nan if 0xFF in scales else 2.0 ** (sum(scales) - 254)
    with np.errstate(all="ignore"):
        values = CODES.view(DTYPES[format]).astype(np.float64)
        expected = (np.outer(values, values) * factor).astype(np.float32)
    np.testing.assert_array_equal(product(a, b, format, on).outputs["C"], expected)


def test_traffic_is_counted_in_whole_lines():
    result = product(np.ones((1, 1)), np.ones((1, 1)), on="rtl")
    # An element and a scale of each operand, and one result.
    assert (result.bytes_read, result.bytes_written) == (4 * 64, 64)


def test_memory_holds_a_byte_an_element_and_scales_by_block():
    system = resized(cosmotron.load("gemm", format="mxfp8"), {"M": 3, "N": 2, "K": 40})
    inputs = random_inputs(system, np.random.default_rng(0))
    image = dense_image(system, inputs)
    a, b = quantize(inputs["A"], axis=1), quantize(inputs["B"], axis=0)
    arrays = {"A": a.elements, "A.scales": a.scales.T, "B": b.elements, "B.scales": b.scales}
    for name, expected in arrays.items():
        place = image.placements[name]
        assert image.memory[place.address : place.end].tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    ("format", "value", "cause"),
    [
        ("fp16", 70000, "overflows fp16"),
        ("bf16", 1e39, "overflows bf16"),
        ("int8", 0.5, "not whole numbers"),
        ("int8", np.nan, "not whole numbers"),
        ("int8", 128, "overflows int8"),
        ("int8", -129, "overflows int8"),
        ("mxfp8", 1e42, "overflows mxfp8"),
        ("mxfp8-e5m2", np.inf, "overflows mxfp8-e5m2"),
    ],
)
def test_input_that_does_not_fit_is_reported(format, value, cause):
    with pytest.raises(CosmotronError, match=rf"'B' .*{cause}.*B\[1,0\]"):
        product(np.ones((1, 2)), [[1], [value]], format)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"A": quantize(np.ones((2, 2)), axis=0)}, "blocks along axis 0"),
        ({"A": quantize(np.ones((2, 2)), "mxfp8-e5m2")}, "is mxfp8-e5m2"),
        ({"A.elements": np.ones((2, 2), np.uint8)}, "'A.scales' is missing"),
        (dict.fromkeys(("A.elements", "A.scales"), np.ones((2, 2), np.uint8)), "'A', the scales"),
    ],
)
def test_quantized_input_that_does_not_fit_is_reported(given, cause):
    with pytest.raises(CosmotronError, match=cause):
        cosmotron.run("gemm", {**given, "B": np.ones((2, 2))}, format="mxfp8")


def test_the_command_line_feeds_one_output_to_the_next_design(tmp_path):
    rng = np.random.default_rng(0)
    a, b, d = (rng.standard_normal(shape) for shape in ((3, 5), (5, 40), (40, 2)))

    def run(tensors, *options):
        np.savez(tmp_path / "in.npz", **tensors)
        files = ["--inputs", tmp_path / "in.npz", "--outputs", tmp_path / "out.npz"]
        command = [sys.executable, "-m", "cosmotron", "run", "gemm", "--format", "mxfp8", "--json"]
        printed = subprocess.run([*command, *files, *options], capture_output=True, check=True)
        assert list(json.loads(printed.stdout)["outputs"]) == ["C"]
        return dict(np.load(tmp_path / "out.npz"))

    first = run({"A": a, "B": b}, "--set", "mapping.output_format=mxfp8")
    (tmp_path / "out.npz").rename(tmp_path / "first.npz")
    from_values = run({"B": d}, "--input", f"A={tmp_path / 'first.npz'}")
    second = run({"A.elements": first["C.elements"], "A.scales": first["C.scales"], "B": d})
    np.testing.assert_allclose(second["C"], first["C"] @ dequantize(quantize(d, axis=0)), rtol=1e-5)
    np.testing.assert_array_equal(from_values["C"], second["C"])


COPY = """
name: copy
sizes: {M: 3, N: 70}
inputs: {X: [M, N], V: [N]}
outputs: {Y: [M, N], Z: [M, N], W: [N]}
indices: {i: M, j: N}
recurrences: |
  Y[i,j] = X[i,j]
  Z[i,j] = narrow(X[i,j])
  W[j] = V[j]
mapping: {space: [i], array: [1], tile: {M: 2, N: 64}, bus: 64}
"""


@pytest.mark.parametrize("on", SLOW_RTL)
@pytest.mark.parametrize(("format", "rule"), [("mxfp8", "floor"), ("mxfp8-e5m2", "rceil")])
def test_outputs_and_narrow_quantize_as_the_host_does(on, format, rule):
    formats = {"X": "fp32", "V": "fp32", "Y": format, "W": format}
    system = system_of(COPY, format=format, formats=formats, mx_scale=rule)
    x = samples.mx_rows(41, 110)
    result = cosmotron.run(system, {"X": x, "V": x[0]}, on=on)
    for name, values in (("Y", x), ("W", x[0])):
        expected = quantize(values, format, rule=rule)
        np.testing.assert_array_equal(result.quantized[name].elements, expected.elements)
        np.testing.assert_array_equal(result.quantized[name].scales, expected.scales)
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(result.outputs["Z"], result.outputs["Y"].astype(np.float32))


TURNED = """
name: turned
sizes: {M: 3, N: 5, K: 70}
inputs: {A: [K, M], X: [K, N], V: [K]}
outputs: {C: [M, N], D: [N]}
indices: {i: M, j: N, k: K}
recurrences: |
  a(i,j,k) = A[k,i].T
  x(i,j,k) = narrow(X[k,j] * 3)
  C[i,j] = sum(k, a(i,j,k) @ x(i,j,k))
  D[j] = sum(k, V[k] @ X[k,j])
mapping:
  format: mxfp8
  formats: {X: bf16}
  space: [j]
  array: [1]
  tile: {M: 2, N: 2, K: 64}
  multipliers: 2
  bus: 64
"""


@pytest.mark.parametrize("on", SLOW_RTL)
def test_operands_are_blocked_along_whichever_axis_is_contracted(on):
    system = system_of(TURNED)
    inputs = random_inputs(system, np.random.default_rng(0))
    outputs = assert_equals_model(system, inputs, on).outputs
    x, tripled = (dequantize(quantize(inputs["X"] * factor, axis=0)) for factor in (1, 3))
    np.testing.assert_allclose(outputs["C"], inputs["A"].T @ tripled, atol=1e-4)
    np.testing.assert_allclose(outputs["D"], inputs["V"] @ x, atol=1e-4)


INTEGERS = """
name: integers
sizes: {M: 5, N: 7, K: 9}
params: {gain: 40001}
inputs: {A: [M, K], B: [K, N], bias: [N]}
outputs: {C: [M, N], Q: [M, N], S: [M], T: [M]}
indices: {i: M, j: N, k: K}
recurrences: |
  c(i,j,0) = A[i,0] @ B[0,j] + bias[j]
  c(i,j,k) = c(i,j,k-1) + A[i,k] @ B[k,j]
  C[i,j] = c(i,j,last) * gain
  Q[i,j] = where(rows(i) <= cols(j), -abs(c(i,j,last)), min(c(i,j,last) - 3, 500))
  S[i] = rowsum(c(i,0,last))
  T[i] = rowmax(c(i,last,last))
mapping:
  format: int8
  formats: {bias: int32, Q: int8}
  space: [i]
  array: [1]
  tile: {M: 2, N: 4, K: 4}
  multipliers: 2
  bus: 64
"""


@pytest.mark.parametrize("on", SLOW_RTL)
def test_int8_accumulates_in_int32_which_wraps_and_narrows_by_saturating(on):
    rng = np.random.default_rng(0)
    a, b = rng.integers(-128, 128, (5, 9)), rng.integers(-128, 128, (9, 7))
    a[0], b[:, 0], a[3:], bias = -128, -128, a[3:] % 2, np.array([2**30 + 1, 0, 1, 2, 3, -4, -5])
    outputs = cosmotron.run(system_of(INTEGERS), {"A": a, "B": b, "bias": bias}, on=on).outputs
    c = a @ b + bias
    upper = np.arange(5)[:, None] <= np.arange(7)
    expected = {
        "C": (c * 40001).astype(np.int32),
        "Q": np.where(upper, -abs(c), np.minimum(c - 3, 500)).clip(-128, 127).astype(np.int8),
        "S": c[:, :4].sum(axis=1).astype(np.int32),
        "T": c[:, 4:].max(axis=1).astype(np.int32),
    }
    for name, values in expected.items():
        np.testing.assert_array_equal(outputs[name], values, name, strict=True)


ONE_OPERAND = """
name: one_operand
sizes: {N: 65536}
inputs: {X: [N]}
outputs: {Neg: [N], Abs: [N], Ceil: [N], Sqrt: [N], Exp2: [N], Same: [N]}
indices: {i: N}
recurrences: |
  Neg[i] = -X[i]
  Abs[i] = abs(X[i])
  Ceil[i] = ceil(X[i])
  Sqrt[i] = sqrt(X[i])
  Exp2[i] = exp2(X[i])
  Same[i] = narrow(X[i] * 1)
mapping: {space: [i], array: [1], tile: {N: 64}, bus: 64}
"""


@pytest.mark.parametrize("on", SLOW_RTL)
def test_every_fp16_input_of_each_one_operand_operator(on):
    soft = pytest.importorskip("softfloatpy")
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    outputs = assert_equals_model(system_of(ONE_OPERAND), {"X": x}, on).outputs

    def softfloat(function):
        return [function(soft.Float32.from_float(value)).to_float() for value in x.tolist()]

    ceiling = softfloat(lambda value: soft.f32_round_to_int(value, soft.RoundingMode.MAX))
    exact = {"Neg": -x, "Abs": abs(x), "Same": x, "Ceil": ceiling, "Sqrt": softfloat(soft.f32_sqrt)}
    for name, expected in exact.items():
        np.testing.assert_array_equal(outputs[name], expected, name)
    with np.errstate(all="ignore"):
        powers = np.exp2(x.astype(np.float64)).astype(np.float32)
    np.testing.assert_allclose(outputs["Exp2"], powers, rtol=1.3e-6, atol=2.0**-149)


STYLES = [
    *(("gemm", f"{style}-stationary") for style in ("output", "weight", "input")),
    *(
        (f"flashattn{kind}", f"{s}-stationary")
        for kind in ("", "_causal")
        for s in ("output", "weight")
    ),
    ("flashattn_window", None),
    ("summa", None),
]
RAGGED = {"M": 9, "N": 19, "K": 45, "H": 1, "Sq": 11, "Skv": 45, "S": 21, "D": 40}
TOLERANCES = {"mxfp8": 3e-2, "mxfp8-e5m2": 6e-2, "bf16": 3e-3, "int8": 0}
BUNDLED = [
    (design, style, format)
    for design, style in STYLES
    for format in TOLERANCES
    if format != "int8" or "attn" not in design
]


def bundled(design, style, format):
    system = cosmotron.load(design, style=style, format=format)
    system = resized(system, {name: RAGGED[name] for name in system.sizes})
    return system, random_inputs(system, np.random.default_rng(0))


@pytest.mark.parametrize(("design", "style", "format"), BUNDLED)
def test_the_model_of_every_bundled_product_is_accurate(design, style, format):
    system, inputs = bundled(design, style, format)
    params = {name: param.value for name, param in system.params.items()}
    ((name, exact),) = ORACLES[design](inputs, params).items()
    error = np.linalg.norm(cosmotron.run(system, inputs).outputs[name] - exact)
    tolerance = TOLERANCES[format] if "attn" in design else min(TOLERANCES[format], 5e-7)
    assert error <= tolerance * np.linalg.norm(exact)


@pytest.mark.parametrize(("design", "format"), [("flashattn", "mxfp8"), ("gemm", "int8")])
def test_the_network_computes_what_the_model_does(design, format):
    system, inputs = bundled(design, None, format)
    ((name, found),) = interpret(build_network(system), inputs, bit_accurate=True).items()
    np.testing.assert_array_equal(found, cosmotron.run(system, inputs).outputs[name], strict=True)


@long
@pytest.mark.parametrize("on", ["hls", "rtl"])
@pytest.mark.parametrize(("design", "style", "format"), BUNDLED)
def test_every_bundled_product_equals_its_model(design, style, format, on):
    assert_equals_model(*bundled(design, style, format), on)


@long
@pytest.mark.parametrize("output", ["fp32", "mxfp8"])
def test_mx_transfers_survive_stalls_odd_addresses_and_faults(output):
    overrides = [SMALL, f"mapping.output_format={output}"]
    result = cosmotron.verify("gemm", format="mxfp8", overrides=overrides)
    assert [case.failure for case in result.cases if case.failure] == []


EXTREMES = """
name: extremes
sizes: {N: 5}
inputs: {A: [N, N], B: [N, N]}
outputs: {Y: [N, N]}
indices: {i: N, j: N}
recurrences: |
  most(i,j) = max(A[i,j], B[j,i].T)
  Y[i,j] = most(i,j) * 300 + min(A[i,j], B[j,i].T)
mapping: {space: [i], array: [1], tile: {N: 2}, bus: 64}
"""


@pytest.mark.parametrize("on", ["reference", *TARGETS])
@pytest.mark.parametrize("format", ["int8", pytest.param("uint4", marks=long)])
def test_the_larger_of_two_narrow_integers_stays_narrow(on, format):
    system = system_of(EXTREMES, format=format)
    narrow = system.variables["most"].format
    assert narrow.name == format
    a, b = np.random.default_rng(0).integers(narrow.lowest, narrow.largest + 1, (2, 5, 5))
    expected = np.maximum(a, b.T) * 300 + np.minimum(a, b.T)
    found = cosmotron.run(system, {"A": a, "B": b}, on=on).outputs["Y"]
    np.testing.assert_array_equal(found, expected)
