"""ONNX's own tests of its quantized operators, written as specs. They must match exactly."""

from importlib import import_module

import numpy as np
import pytest

import cosmotron
from cosmotron.lang.load import system_from_document

onnx = pytest.importorskip("onnx")

FORMATS = {
    **{name: name for name in ("int4", "uint4", "int8", "uint8", "int32")},
    **{"float16": "fp16", "float32": "fp32", "float8_e4m3fn": "fp8", "float8_e5m2": "fp8-e5m2"},
}
TARGETS = [
    "model",
    "chiplets",
    *(pytest.param(on, marks=pytest.mark.long) for on in ("hls", "rtl")),
]


def array(tensor):
    return onnx.numpy_helper.to_array(tensor) if isinstance(tensor, onnx.TensorProto) else tensor


def cases(operator):
    """The inputs, outputs and attributes of those whose types are among the formats."""
    import_module(f"onnx.backend.test.case.node.{operator.lower()}")
    found = []
    for case in import_module("onnx.backend.test.case.node")._NodeTestCases:
        node, *others = case.model.graph.node
        inputs, outputs = ([np.asarray(array(x)) for x in side] for side in case.data_sets[0])
        known = all(str(x.dtype) in FORMATS for x in (*inputs, *outputs))
        if node.op_type == operator and known and not others:
            attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
            found.append(pytest.param(inputs, outputs, attributes, id=case.name))
    assert found
    return pytest.mark.parametrize(("inputs", "outputs", "attributes"), found)


def check(on, equations, indices, inputs, outputs, tile, params=None):
    """`inputs` and `outputs` give each tensor's axes, in one string, and its values."""
    tensors = inputs | outputs
    sizes = {s: n for axes, x in tensors.values() for s, n in zip(axes, x.shape, strict=True)}
    formats = {name: FORMATS[str(x.dtype)] for name, (_, x) in tensors.items()}
    mapping = {"space": [*indices][:1], "array": [1], "tile": tile, "formats": formats, "bus": 64}
    spec = {
        "name": "operator",
        "sizes": sizes,
        "params": params or {},
        "inputs": {name: [*axes] for name, (axes, _) in inputs.items()},
        "outputs": {name: [*axes] for name, (axes, _) in outputs.items()},
        "indices": {index: index.upper() for index in indices},
        "recurrences": equations,
        "mapping": mapping,
    }
    given = {name: x for name, (_, x) in inputs.items()}
    found = cosmotron.run(system_from_document(spec), given, on=on).outputs
    for name, (_, expected) in outputs.items():
        np.testing.assert_array_equal(found[name], expected.astype(np.float64), name)


@pytest.mark.parametrize("on", TARGETS)
@cases("QLinearMatMul")
def test_qlinear_matmul(on, inputs, outputs, attributes):
    a, a_scale, za, b, b_scale, zb, y_scale, zy = inputs
    a, b, y = (x.reshape(-1, *x.shape[-2:]) for x in (a, b, *outputs))
    params = {"za": za, "zb": zb, "zy": zy, "s": a_scale * b_scale / y_scale}
    check(
        on,
        "Y[h,i,j] = sum(k, (A[h,i,k] - za) @ (B[h,k,j] - zb)) * s + zy",
        "ijkh",
        {"A": ("HIK", a), "B": ("HKJ", b)},
        {"Y": ("HIJ", y)},
        {"I": 2, "J": 2, "K": 2},
        {name: value.item() for name, value in params.items()},
    )


@pytest.mark.parametrize("on", TARGETS)
@cases("MatMulInteger")
def test_matmul_integer(on, inputs, outputs, attributes):
    a, b, za, zb = inputs
    points = {"za": ("I", za.repeat(len(a))), "zb": ("J", zb.repeat(b.shape[1]))}
    equations = "Y[i,j] = sum(k, (A[i,k] - za[i].T) @ (B[k,j] - zb[j]))"
    tensors = {"A": ("IK", a), "B": ("KJ", b), **points}
    check(on, equations, "ijk", tensors, {"Y": ("IJ", outputs[0])}, {"I": 2, "J": 2, "K": 2})


def check_linear(on, formula, inputs, outputs, attributes):
    """Folds the axes to [before, the quantized one, after], with scales for groups along it."""
    (x, scale, *zero), (y,) = inputs, outputs
    axis = attributes.get("axis", 1) if scale.size > 1 else 0
    shape = (int(np.prod(x.shape[:axis])), x.shape[axis], -1)
    x, y = x.reshape(shape), y.reshape(shape)
    group = attributes.get("block_size", 1 if scale.size > 1 else x.shape[1])

    def grouped(values):
        own = (len(x), -1, x.shape[2]) if "block_size" in attributes else (1, -1, 1)
        return "HGJ", np.broadcast_to(
            values.reshape(own), (len(x), x.shape[1] // group, x.shape[2])
        )

    tensors = {"X": ("HIJ", x), "S": grouped(scale), "Z": grouped(zero[0] if zero else 0 * scale)}
    at = f"[h, element(i // {group}), j]"
    equations = f"Y[h,i,j] = {formula.format(x='X[h,i,j]', s='S' + at, z='Z' + at)}"
    check(on, equations, "ijh", tensors, {"Y": ("HIJ", y)}, {"I": min(group, x.shape[1]), "J": 2})


@pytest.mark.parametrize("on", TARGETS)
@cases("QuantizeLinear")
def test_quantize_linear(on, inputs, outputs, attributes):
    formula = "round({x} / {s}) + {z}" if "int" in str(outputs[0].dtype) else "{x} / {s} + {z}"
    check_linear(on, formula, inputs, outputs, attributes)


@pytest.mark.parametrize("on", TARGETS)
@cases("DequantizeLinear")
def test_dequantize_linear(on, inputs, outputs, attributes):
    check_linear(on, "({x} - {z}) * {s}", inputs, outputs, attributes)


@pytest.mark.parametrize("on", TARGETS)
@cases("DynamicQuantizeLinear")
def test_dynamic_quantize_linear(on, inputs, outputs, attributes):
    (x,), (y, scale, zero) = inputs, outputs
    equations = """
    let high = max(max(k, rowmax(X[k])), 0)
    let low = min(min(k, rowmin(X[k])), 0)
    s(j,k) = where(high == low, 1, (high - low) / 255)
    z(j,k) = uint8(-low / s(j,k))
    Y[j] = round(X[j] / s(0,0)) + z(0,0)
    S[0] = s(0,0)
    Z[0] = z(0,0)
    """
    results = {"Y": ("J", y.ravel()), "S": ("O", scale.ravel()), "Z": ("O", zero.ravel())}
    check(on, equations, "jk", {"X": ("K", x.ravel())}, results, {"J": 4, "K": 4})
