"""Runs the steps of an imported program on the bit-accurate model, with no accelerator built."""

from functools import cache
from typing import Any

import numpy as np

from cosmotron import evaluate
from cosmotron.errors import Position
from cosmotron.evaluate.rounds import rounds_of, run_rounds
from cosmotron.formats.packing import round_to
from cosmotron.ir.system import System
from cosmotron.lang.load import load_system, resized
from cosmotron.lang.python.spec import PythonSpec
from cosmotron.models.program import Program, View
from cosmotron.models.source import run_onnx

Arrays = dict[str, np.ndarray]

_TILES = {"i": 32, "j": 16, "k": 32}
_MAPPED: dict[str, System] = {}


def on_one_pe(kernel: PythonSpec) -> System:
    if kernel.name not in _MAPPED:
        indices = load_system(kernel).indices
        tiles = {size: _TILES[index] for index, size in indices.items() if index in _TILES}
        keys = ["mapping.space=[i]", "mapping.array=[1]", f"mapping.tile={tiles}"]
        _MAPPED[kernel.name] = load_system(kernel, overrides=keys)
    return _MAPPED[kernel.name]


def executed(program: Program, inputs: Arrays, memory: Arrays | None = None) -> Arrays:
    """The outputs. What no step has written is NaN, and `memory` keeps the program's state."""
    buffers = {} if memory is None else memory

    def within(view: View) -> np.ndarray:
        last = view.offset + sum((n - 1) * s for n, s in zip(view.shape, view.strides, strict=True))
        assert min(view.offset, *view.strides) >= 0 and last < buffers[view.buffer].size
        return view.within(buffers[view.buffer])

    @cache
    def sized(kernel: str, *values: tuple[str, Any]) -> System:
        system = on_one_pe(program.kernels[kernel])
        sizes = {name: value for name, value in values if name in system.sizes}
        return resized(system, sizes, {name: value for name, value in values if name not in sizes})

    for name, buffer in program.buffers.items():
        if buffer.data is not None:
            buffers[name] = round_to(buffer.data, buffer.format)
        elif name not in program.state or name not in buffers:
            buffers[name] = np.full(buffer.length, np.nan)
    given = [(value, inputs[name]) for name, value in program.inputs.items() if name in inputs]
    if host := program.host:
        results = run_onnx(host.model, inputs, Position(program.name))
        given += [(value, results[name]) for name, value in host.values.items()]
    for value, array in given:
        if view := value.view:
            rounded = round_to(array, program.buffers[view.buffer].format)
            within(view)[...] = rounded.reshape(view.shape)
    for step in program.steps:
        system = sized(step.kernel, *step.values.items())
        arrays = {name: within(view) for name, view in step.tensors.items()}
        result = arrays.pop("Y")
        rounds = rounds_of(system, arrays)
        result[...] = run_rounds(system, rounds, arrays, evaluate.model, False)["Y"]
    return {
        name: (within(value.view).copy() if value.view else np.empty(0)).reshape(value.shape)
        for name, value in program.outputs.items()
    }
