"""The largest element or the mean of each window."""

import math
from functools import reduce
from typing import Literal

import numpy as np

from cosmotron.models.importer import terms, views
from cosmotron.models.importer.graph import Array, is_float
from cosmotron.models.importer.operators.call import Call, Lowering
from cosmotron.models.importer.operators.quantizing import dequantized
from cosmotron.models.importer.operators.windows import Sweep, sweeps_of, windows_on
from cosmotron.models.importer.ranges import format_of
from cosmotron.models.importer.terms import Constant, Contraction, Pending, Term


def _pooled(
    call: Call, kind: Literal["max", "sum"], x: Term, fill: float, sweeps: list[Sweep]
) -> Term:
    sweeps = [sweep.trimmed() for sweep in sweeps]
    windows = windows_on(call, x, sweeps, Constant(fill), by_channel=True)
    pixels, channels = windows.shape[: len(sweeps) + 1], x.shape[1]
    of = Contraction(kind, (*pixels, 1, channels), {"A": windows}, is_image=True)
    y = call.reshaped(Pending(of, x.dtype), (*pixels, channels))
    return views.moved_axis(call.builder, y, -1, 1)


def _max_pool(call: Call) -> Term:
    """Of quantized values it compares the integers."""
    x = call.x
    after: list[Term] = []
    if terms.is_operation(x, "dequantize") and (terms.scalar_of(x.operands[1]) or 0) > 0:
        x, *after = x.operands
    least = -math.inf if is_float(x.dtype) else format_of(x.dtype, call.builder.floats).lowest
    for sweeps in _passes(sweeps_of(call, call.attribute("kernel_shape"))):
        x = _pooled(call, "max", x, least, sweeps)
    return dequantized(x, *after) if after else x


def _passes(sweeps: list[Sweep]) -> list[list[Sweep]]:
    """Pixels that lie apart are read in a burst each, so a pass of their own has fewer to read."""
    *others, last = sweeps
    if not others or not all(1 < sweep.stride < sweep.taps for sweep in sweeps):
        return [sweeps]
    return [[*others, Sweep.still(last.length)], [*(Sweep.still(s.places) for s in others), last]]


def _average_pool(call: Call) -> Term:
    def counts(sweep: Sweep) -> Array:
        before, after = sweep.pads
        low, high = (-before, after) if call.attribute("count_include_pad") else (0, 0)
        starts = np.arange(sweep.places)[:, None] * sweep.stride - before
        read = starts + np.arange(sweep.taps) * sweep.dilation
        return ((low <= read) & (read < sweep.length + high)).sum(1)

    sweeps = sweeps_of(call, call.attribute("kernel_shape"))
    count = np.maximum(reduce(np.multiply.outer, map(counts, sweeps)), 1)
    share = Constant(1 / (count.max() if count.min() == count.max() else count))
    return _pooled(call, "sum", call.x, 0, sweeps) * share


OPERATORS: dict[str, Lowering] = {"AveragePool": _average_pool, "MaxPool": _max_pool}
