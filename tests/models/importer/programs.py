"""Builds small ONNX graphs, and runs imported programs on the bit-accurate model."""

from functools import cache

import numpy as np
import onnxruntime

from cosmotron import evaluate
from cosmotron.evaluate.rounds import rounds_of, run_rounds
from cosmotron.formats.packing import round_to
from cosmotron.lang.load import load_system, resized

_TILES = {"M": 32, "N": 64, "K": 32, "T": 16}
_SYSTEMS = {}


def on_onnx_runtime(model, inputs):
    """`model` is a path or bytes. Its nodes run as they are written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model, options)
    results = session.run(None, {own.name: inputs[own.name] for own in session.get_inputs()})
    return dict(zip((output.name for output in session.get_outputs()), results, strict=True))


def mapped(kernel):
    """On one PE, with tiles that leave ragged edges in the tests."""
    if kernel.name not in _SYSTEMS:
        sizes = kernel.to_yaml().partition("inputs:")[0]
        used = {s: n for s, n in _TILES.items() if f" {s}:" in sizes or f"{{{s}:" in sizes}
        used = {s: n for s, n in used.items() if s != "T" or "attention" in kernel.name}
        used = {s: n for s, n in used.items() if s != "N" or ":]" not in kernel.to_yaml()}
        keys = ["mapping.space=[i]", "mapping.array=[1]", f"mapping.tile={used}"]
        _SYSTEMS[kernel.name] = load_system(kernel, overrides=keys)
    return _SYSTEMS[kernel.name]


def executed(program, inputs, memory=None, exact=False):
    """The outputs. What no step has written is NaN, and `memory` keeps its buffers."""
    memory = {} if memory is None else memory
    for name, buffer in program.buffers.items():
        if buffer.data is not None:
            memory[name] = round_to(
                buffer.data.astype(np.float32 if buffer.format.bits < 32 else np.float64),
                buffer.format,
            )
        elif name not in program.state or name not in memory:
            memory[name] = np.full(buffer.length, np.nan)
    given = [(value, inputs[name]) for name, value in program.inputs.items() if name in inputs]
    if host := program.host:
        results = on_onnx_runtime(host.model, inputs)
        given += [(value, results[name]) for name, value in host.values.items()]
    for value, array in given:
        if view := value.view:
            rounded = round_to(np.asarray(array, np.float64), program.buffers[view.buffer].format)
            _within(view, memory)[...] = rounded.reshape(view.shape)

    @cache
    def sized(kernel, *values):
        system = mapped(program.kernels[kernel])
        sizes = {name: value for name, value in values if name in system.sizes}
        return resized(system, sizes, {n: value for n, value in values if n not in sizes})

    for step in program.steps:
        system = sized(step.kernel, *step.values.items())
        arrays = {name: _within(view, memory) for name, view in step.tensors.items()}
        result = arrays.pop("Y")
        evaluator = evaluate.reference if exact else evaluate.model
        result[...] = run_rounds(system, rounds_of(system, arrays), arrays, evaluator, exact)["Y"]
    return {name: read(value, memory) for name, value in program.outputs.items()}


def read(value, memory):
    if value.view is None:
        return np.empty(value.shape, value.dtype)
    return _within(value.view, memory).reshape(value.shape).copy()


def _within(view, memory):
    last = view.offset + sum((n - 1) * s for n, s in zip(view.shape, view.strides, strict=True))
    assert last < memory[view.buffer].size
    return view.within(memory[view.buffer])


def relative_error(actual, expected):
    expected = expected.astype(np.float64)
    return np.linalg.norm(actual - expected) / max(np.linalg.norm(expected), 1e-30)
