"""Convolutions and poolings. Both read an image with its channels last, inside a border."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal

import numpy as np

from cosmotron.models.importer import terms, views
from cosmotron.models.importer.graph import Array, Shape, Unsupported, is_float
from cosmotron.models.importer.layouts import Layout
from cosmotron.models.importer.operators import quantizing
from cosmotron.models.importer.operators.call import Call, Lowering
from cosmotron.models.importer.operators.movement import padded
from cosmotron.models.importer.operators.quantizing import Scaled, dequantized
from cosmotron.models.importer.ranges import format_of
from cosmotron.models.importer.terms import FLOAT, INT, Constant, Contraction, Pending, Stored, Term


@dataclass(frozen=True)
class _Sweep:
    """How a window moves along one axis of an image."""

    length: int
    taps: int
    stride: int
    dilation: int
    places: int
    pads: tuple[int, int] = (0, 0)

    @property
    def reach(self) -> int:
        return (self.places - 1) * self.stride + (self.taps - 1) * self.dilation + 1

    @property
    def border(self) -> tuple[int, int]:
        """Behind the image, only what a window reads."""
        return self.pads[0], max(self.reach - self.length - self.pads[0], 0)

    def trimmed(self) -> "_Sweep":
        """Without the taps that lie behind the image at every place."""
        inside = -(-(self.pads[0] + self.length) // self.dilation)
        return replace(self, taps=min(self.taps, inside))


def _sweeps(call: Call, taps: Sequence[int]) -> list[_Sweep]:
    rank, rule = len(taps), call.attribute("auto_pad", "NOTSET")
    strides, dilations = (call.attribute(name, [1] * rank) for name in ("strides", "dilations"))
    pads, sweeps = call.attribute("pads", [0] * 2 * rank), []
    for at in range(rank):
        length, places = call.x.shape[2 + at], call.result.shape[2 + at]
        sweep = _Sweep(length, taps[at], strides[at], dilations[at], places)
        own = (pads[at], pads[rank + at])
        if rule.startswith("SAME"):
            total = max(sweep.reach - length, 0)
            before = (total + (rule == "SAME_LOWER")) // 2
            own = (before, total - before)
        sweeps.append(replace(sweep, pads=own))
    return sweeps


def _image(call: Call, x: Term, sweeps: list[_Sweep], fill: Term) -> Stored:
    order = (0, *range(2, x.rank), 1)
    borders = [(0, 0), (0, 0), *(sweep.border for sweep in sweeps)]
    if any(map(any, borders)):
        image = padded(call.builder, x, borders, fill, order)
    else:
        image = call.builder.placed(x, lambda at: _has_contiguous_rows(at.transposed(order)), order)
    return image.seen_as(image.layout.transposed(order))


def _has_contiguous_rows(layout: Layout) -> bool:
    return all(len(axis) <= 1 for axis in layout.axes) and layout.is_contiguous(-1)


def _windows(image: Stored, sweeps: list[_Sweep], groups: int = 1) -> Stored:
    """With the axes: batch, the window's places, group, its taps, and the group's channels."""
    batch, *strides, _ = (image.layout.stride(axis) or 0 for axis in range(image.rank))
    channels, along = image.shape[-1] // groups, list(zip(sweeps, strides, strict=True))
    axes = [
        (image.shape[0], batch),
        *((sweep.places, sweep.stride * stride) for sweep, stride in along),
        (groups, channels),
        *((sweep.taps, sweep.dilation * stride) for sweep, stride in along),
        (channels, 1),
    ]
    shape, steps = zip(*axes, strict=True)
    return image.seen_as(Layout.strided(shape, steps, image.layout.offset))


def _convolved(
    call: Call,
    x: Scaled,
    w: Scaled,
    bias: Term | None,
    sweeps: list[_Sweep],
    image: Stored | None = None,
) -> Term:
    builder, groups, w = call.builder, call.attribute("group", 1), w.centred()
    filters, channels, *taps = w.values.shape
    if x.values.shape[1] != groups * channels or filters % groups:
        raise Unsupported(f"its filters of {channels} channels do not suit its input")
    exact = w.exact() if w.is_integer else None
    is_depthwise = groups == filters > 1 and channels == 1 and (exact is not None or not x.zero)
    is_depthwise = is_depthwise and (exact is not None or not w.zero)
    if exact is not None and w.zero is not None and groups > 1:
        w = Scaled(Constant(exact), w.scale)
    image = image or _image(call, x.values, sweeps, x.zero or Constant(0))
    windows = _windows(image, sweeps, 1 if is_depthwise else groups)
    outer: Shape = windows.shape[: len(sweeps) + 2]

    if is_depthwise:
        weights = views.moved_axis(builder, call.reshaped(w.values, (filters, *taps)), 0, -1)
    else:
        # The last tap and the channels are one run of memory, and so one long sum.
        *others, tap, run = windows.layout.axes
        if (both := Layout((tap, run)).reshaped((taps[-1] * channels,))) and both.is_contiguous(0):
            windows = windows.seen_as(Layout((*others, *both.axes), windows.layout.offset))
        apart = call.reshaped(w.values, (groups, filters // groups, channels, *taps))
        weights = call.transposed(apart, 0, *range(3, apart.rank), 2, 1)
        weights = call.reshaped(weights, (*windows.shape[len(outer) - 1 :], filters // groups))
    format = format_of(weights.dtype, builder.floats)
    stored = builder.placed(weights, _has_contiguous_rows, format=format)
    columns = stored.shape[-1]
    spread = stored.layout.broadcast(windows.shape if is_depthwise else (*windows.shape, columns))
    operands = {"A": windows, "B": stored.seen_as(spread)}
    operands |= quantizing.zero_points(builder, x, w, columns)
    macs = math.prod(outer[:-1]) * w.values.size
    kind: Literal["depthwise", "product"] = "depthwise" if is_depthwise else "product"
    of = Contraction(kind, (*outer, columns), operands, macs=macs, is_image=True)
    total = Pending(of, INT if x.is_integer and w.is_integer else FLOAT)

    sums = None if exact is None else exact.reshape(filters, -1).sum(1)
    scale = w.scale and call.reshaped(w.scale, [w.scale.size])
    pixels = call.reshaped(total, (*outer[:-1], filters))
    return views.moved_axis(builder, quantizing.rescaled(pixels, x, scale, sums, bias), -1, 1)


def _by_filter(call: Call, term: Term | None) -> Term | None:
    return term and call.reshaped(term, (term.size, *[1] * (call.x.rank - 1)))


def _conv_of(call: Call, x: Term, w: Term, bias: Term | None) -> Term:
    first, second = quantizing.operands_of(x, w, channel=0)
    return _convolved(call, first, second, bias, _sweeps(call, w.shape[2:]))


def _conv_integer(call: Call) -> Term:
    x, w = call.inputs[:2]
    first, second = (
        Scaled(x, None, call.optional(2)),
        Scaled(w, None, _by_filter(call, call.optional(3))),
    )
    return _convolved(call, first, second, None, _sweeps(call, w.shape[2:]))


def _qlinear_conv(call: Call) -> Term:
    x, x_scale, x_zero, w, w_scale, w_zero, scale, zero = call.inputs[:8]
    w = dequantized(w, _by_filter(call, w_scale) or w_scale, _by_filter(call, w_zero))
    if (bias := call.optional(8)) is not None:
        bias = bias * x_scale * w_scale
    total = _conv_of(call, dequantized(x, x_scale, x_zero), w, bias)
    return quantizing.quantized(total, scale, zero, zero.dtype)


def _pooled(
    call: Call, kind: Literal["max", "sum"], x: Term, sweeps: list[_Sweep], fill: float
) -> Term:
    sweeps = [sweep.trimmed() for sweep in sweeps]
    windows = _windows(_image(call, x, sweeps, Constant(fill)), sweeps)
    shape = (*windows.shape[: len(sweeps) + 1], x.shape[1])
    total = Pending(
        Contraction(kind, (*shape[:-1], 1, shape[-1]), {"A": windows}, is_image=True), x.dtype
    )
    return views.moved_axis(call.builder, call.reshaped(total, shape), -1, 1)


def _max_pool(call: Call) -> Term:
    x, sweeps = call.x, _sweeps(call, call.attribute("kernel_shape"))
    after: list[Term] = []
    if terms.is_operation(x, "dequantize") and (terms.scalar_of(x.operands[1]) or 0) > 0:
        x, *after = x.operands
    least = -math.inf if is_float(x.dtype) else format_of(x.dtype, call.builder.floats).lowest
    most = _pooled(call, "max", x, sweeps, least)
    return dequantized(most, *after) if after else most


def _average_pool(call: Call) -> Term:
    sweeps = _sweeps(call, call.attribute("kernel_shape"))

    def counts(sweep: _Sweep) -> Array:
        before, after = sweep.pads
        low, high = (-before, after) if call.attribute("count_include_pad") else (0, 0)
        starts = np.arange(sweep.places)[:, None] * sweep.stride - before
        read = starts + np.arange(sweep.taps) * sweep.dilation
        return ((low <= read) & (read < sweep.length + high)).sum(1)

    count = np.maximum(reduce(np.multiply.outer, map(counts, sweeps)), 1)
    share = Constant(1 / (count.max() if count.min() == count.max() else count))
    return _pooled(call, "sum", call.x, sweeps, 0) * share


OPERATORS: dict[str, Lowering] = {
    "AveragePool": _average_pool,
    "Conv": lambda call: _conv_of(call, call.x, call.inputs[1], call.optional(2)),
    "ConvInteger": _conv_integer,
    "MaxPool": _max_pool,
    "QLinearConv": _qlinear_conv,
}
