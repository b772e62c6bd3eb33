"""Small ONNX models from text, and their comparison with ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnx

from benchmarks.imported import executed
from cosmotron.errors import Position
from cosmotron.formats.format import FP32
from cosmotron.models.importer import import_model
from cosmotron.models.source import run_onnx


def saved(folder, body, inputs, weights=None, outputs="float[] y", opset=17):
    """`inputs` declares them in ONNX's syntax. A weight is an array, or a shape to fill."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1, "mine": 1]>'
    model = onnx.parser.parse_model(f"{header} net ({inputs}) => ({outputs}) {{ {body} }}")
    for node in model.graph.node:
        node.name = f"{node.op_type}_{node.output[0]}"
    for seed, (name, weight) in enumerate((weights or {}).items()):
        values = normal(*weight, seed=100 + seed) / 3 if isinstance(weight, tuple) else weight
        values = np.float32(values) if isinstance(values, float) else values
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(values), name))
    onnx.save(model, path := folder / "net.onnx")
    return path


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def integers(dtype, *shape, seed=0):
    limits = np.iinfo(dtype)
    return np.random.default_rng(seed).integers(limits.min, limits.max, shape, dtype, True)


def checked(path, inputs, format=FP32, error=1e-5):
    """The program, once its outputs agree with ONNX Runtime's."""
    program = import_model(path, {name: x.shape for name, x in inputs.items()}, format)
    actual, expected = executed(program, inputs), on_onnx_runtime(str(path), inputs)
    for name, values in expected.items():
        assert actual[name].shape == values.shape
        assert relative_error(actual[name], values) <= error, name
    return program


def stems(program):
    """Each step's kernel, without its hash."""
    return [step.kernel.rpartition("_")[0] for step in program.steps]


def on_onnx_runtime(path, inputs):
    return run_onnx(Path(path).read_bytes(), inputs, Position(str(path)), Path(path).parent)


def relative_error(actual, expected):
    expected = expected.astype(np.float64)
    return np.linalg.norm(actual - expected) / max(np.linalg.norm(expected), 1e-30)
