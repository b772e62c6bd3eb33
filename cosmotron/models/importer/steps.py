"""Joins the forms of a model's layers into few kernels, and spells out the steps that run them."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import product

import numpy as np

from cosmotron.lang.python.spec import PythonSpec
from cosmotron.models.importer.builder import Layer
from cosmotron.models.importer.kernels.form import Form
from cosmotron.models.importer.layouts import Factor
from cosmotron.models.importer.memory import Memory
from cosmotron.models.importer.terms import Stored
from cosmotron.models.program import Buffer, Step, Value, View


def kernels_and_steps(
    layers: list[Layer], memory: Memory
) -> tuple[dict[str, PythonSpec], tuple[Step, ...]]:
    served = _joined([layer.run.form for layer in layers])
    work: dict[Form, Counter[tuple[int, ...]]] = {form: Counter() for form in served.values()}
    steps: list[Step] = []
    for layer in layers:
        form, run = served[layer.run.form], layer.run
        sizes = {size: run.loops[size].size if size in run.loops else 1 for size in form.sizes()}
        own = list(_steps(layer, form, sizes, memory))
        work[form][tuple(sizes.values())] += len(own) * math.prod(sizes.values())
        steps += own
    kernels = {
        form.name: form.kernel(dict(zip(form.sizes(), counts.most_common(1)[0][0], strict=True)))
        for form, counts in work.items()
    }
    return kernels, tuple(steps)


def value_of(stored: Stored) -> Value:
    sizes, strides = zip(*stored.layout.factors or [Factor(1, 1)], strict=True)
    if all(len(axis) <= 1 for axis in stored.layout.axes) and stored.rank:
        sizes = stored.shape
        strides = tuple(axis[0].stride if axis else 1 for axis in stored.layout.axes)
    view = View(stored.buffer, stored.layout.offset, sizes, strides)
    return Value(stored.shape, stored.dtype, view)


def _joined(forms: list[Form]) -> dict[Form, Form]:
    """The form that serves each."""
    groups: list[Form] = []
    members: dict[Form, int] = {}
    for form in dict.fromkeys(forms):
        for at, group in enumerate(groups):
            if both := group.joined(form):
                groups[at], members[form] = both, at
                break
        else:
            members[form] = len(groups)
            groups.append(form)
    return {form: groups[at] for form, at in members.items()}


def _steps(layer: Layer, form: Form, sizes: dict[str, int], memory: Memory) -> Iterator[Step]:
    run, name, declared = layer.run, form.name, form.tensors()
    values = {**sizes, **dict.fromkeys(form.params(), 0), **run.params, **form.selecting(run.form)}
    position = {operand: at for at, operand in enumerate(run.operands)}

    def view(tensor: str, counts: tuple[int, ...]) -> View:
        axes, format = declared[tensor]
        shape = tuple(sizes.get(str(axis), 1) for axis in axes)
        if (at := position.get(tensor)) is None:  # It is for another layer's epilogue.
            zeros = Buffer(format, shape[-1], np.zeros(shape[-1], np.float32))
            buffer = memory.add(zeros, f"zeros#{format}x{shape[-1]}")
            return View(buffer, 0, shape, (*[0] * (len(shape) - 1), 1))
        strides = [run.loops[str(a)].strides[at] if a in run.loops else 0 for a in axes[:-1]]
        stored = run.operands[tensor]
        moved = sum(n * loop.strides[at] for n, loop in zip(counts, run.repeats, strict=True))
        return View(stored.buffer, stored.layout.offset + moved, shape, (*strides, 1))

    passes = list(product(*(range(loop.size) for loop in run.repeats)))
    produces = {name: value_of(stored) for name, stored in layer.produces.items()}
    for counts in passes:
        tensors = {tensor: view(tensor, counts) for tensor in declared}
        done = produces if counts == passes[-1] else {}
        yield Step(layer.name, layer.nodes, name, tensors, values, run.macs // len(passes), done)
