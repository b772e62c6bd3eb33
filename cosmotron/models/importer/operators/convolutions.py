"""Convolutions of floats and of integers, as products over windows."""

import math
from dataclasses import replace

import numpy as np

from cosmotron.lang.units import GROUPS
from cosmotron.models.importer import views
from cosmotron.models.importer.graph import Array, Unsupported
from cosmotron.models.importer.layouts import Layout
from cosmotron.models.importer.operators import quantizing
from cosmotron.models.importer.operators.call import Call, Lowering
from cosmotron.models.importer.operators.movement import taken
from cosmotron.models.importer.operators.quantizing import Scaled, dequantized
from cosmotron.models.importer.operators.windows import (
    Sweep,
    has_contiguous_rows,
    sweeps_of,
    windows_on,
)
from cosmotron.models.importer.ranges import format_of
from cosmotron.models.importer.terms import FLOAT, INT, Constant, Contraction, Pending, Stored, Term


def _convolved(call: Call, x: Scaled, w: Scaled, bias: Term | None, sweeps: list[Sweep]) -> Term:
    groups, w, (filters, channels, *_) = call.attribute("group", 1), w.centred(), w.values.shape
    if x.values.shape[1] != groups * channels or filters % groups:
        raise Unsupported(f"its filters of {channels} channels do not suit its input")
    pixels = (call.x.shape[0], *(sweep.places for sweep in sweeps))
    macs = math.prod(pixels) * w.values.size // math.prod(sweep.spread for sweep in sweeps)
    if x.is_integer and groups == 1 and (paired := _for_two_places(w, bias, sweeps)):
        w, bias, sweeps = paired
    y = call.reshaped(_by_pixel(call, x, w, bias, sweeps, macs), (*pixels, filters))
    return views.moved_axis(call.builder, y, -1, 1)


def _for_two_places(
    w: Scaled, bias: Term | None, sweeps: list[Sweep]
) -> tuple[Scaled, Term | None, list[Sweep]] | None:
    """Twice the filters, which give two neighbours from one window, if that still is one group.

    Each row of a window is a burst of its own, and a few integers are multiplied faster than that.
    """
    *others, last = sweeps
    is_short = last.taps > 1 and (last.taps + last.stride) * w.values.shape[1] <= GROUPS[0]
    if not is_short or last.places % 2 or last.dilation > 1 or w.zero is not None:
        return None
    if not all(isinstance(part, Constant | None) for part in (w.values, w.scale, bias)):
        return None

    def twice(part: Term | None) -> Term | None:
        if isinstance(part, Constant) and part.size > 1:
            return part.mapped(lambda by_filter: np.tile(by_filter.ravel(), 2))
        return part

    def both(values: Array) -> Array:
        gap = np.zeros((*values.shape[:-1], last.stride), values.dtype)
        return np.concatenate([np.append(values, gap, -1), np.append(gap, values, -1)])

    assert isinstance(w.values, Constant)
    wider = replace(
        last, taps=last.taps + last.stride, stride=2 * last.stride, places=last.places // 2
    )
    return Scaled(w.values.mapped(both), twice(w.scale)), twice(bias), [*others, wider]


def _by_pixel(
    call: Call, x: Scaled, w: Scaled, bias: Term | None, sweeps: list[Sweep], macs: int
) -> Term:
    """With the channels last."""
    builder, groups = call.builder, call.attribute("group", 1)
    filters, channels, *_ = w.values.shape
    exact = w.exact() if w.is_integer else None
    if exact is not None and w.zero is not None and groups > 1:
        w = Scaled(Constant(exact), w.scale)
    zero_points = quantizing.zero_points(builder, x, w, filters // groups)
    is_depthwise = groups == filters > 1 and channels == 1 and not zero_points
    fill = x.zero or Constant(0)
    windows = windows_on(call, x.values, sweeps, fill, 1 if is_depthwise else groups, is_depthwise)
    a, b = (_depthwise_operands if is_depthwise else _product_operands)(call, windows, w.values)

    pixels = (call.x.shape[0], *(sweep.places for sweep in sweeps))
    of = Contraction(
        "depthwise" if is_depthwise else "product",
        (*a.shape[: len(pixels) + 1], b.shape[-1]),
        {"A": a, "B": b} | zero_points,
        macs,
        is_image=True,
    )
    total = Pending(of, INT if x.is_integer and w.is_integer else FLOAT)
    sums = None if exact is None else exact.reshape(filters, -1).sum(1)
    scale = w.scale and call.reshaped(w.scale, [w.scale.size])
    return quantizing.rescaled(call.reshaped(total, (*pixels, filters)), x, scale, sums, bias)


def _depthwise_operands(call: Call, windows: Stored, w: Term) -> tuple[Stored, Stored]:
    filters, _, *taps = w.shape
    by_tap = views.moved_axis(call.builder, call.reshaped(w, (filters, *taps)), 0, -1)
    format = format_of(w.dtype, call.builder.floats)
    weights = call.builder.placed(by_tap, has_contiguous_rows, format=format)
    return windows, weights.seen_as(weights.layout.broadcast(windows.shape))


def _product_operands(call: Call, windows: Stored, w: Term) -> tuple[Stored, Stored]:
    """Where the last tap and the channels are one run of memory, they make one long sum."""
    (filters, channels, *taps), groups = w.shape, call.attribute("group", 1)
    *others, tap, run = windows.layout.axes
    if (both := Layout((tap, run)).reshaped((taps[-1] * channels,))) and both.is_contiguous(0):
        windows = windows.seen_as(Layout((*others, *both.axes), windows.layout.offset))
    columns = filters // groups
    apart = call.reshaped(w, (groups, columns, channels, *taps))
    turned = call.transposed(apart, 0, *range(3, apart.rank), 2, 1)
    matrices = call.reshaped(turned, (*windows.shape[len(taps) + 1 :], columns))
    format = format_of(w.dtype, call.builder.floats)
    weights = call.builder.weights(matrices, windows, has_contiguous_rows, format)
    return windows, weights.seen_as(weights.layout.broadcast((*windows.shape, columns)))


def _conv(call: Call, x: Term, w: Term, bias: Term | None) -> Term:
    first, second = quantizing.operands_of(x, w, channel=0)
    return _convolved(call, first, second, bias, sweeps_of(call, w.shape[2:]))


def _by_filter(call: Call, term: Term) -> Term:
    return call.reshaped(term, (term.size, *[1] * (call.x.rank - 1)))


def _conv_integer(call: Call) -> Term:
    (x, w), zero = call.inputs[:2], call.optional(3)
    second = Scaled(w, None, zero and _by_filter(call, zero))
    first = Scaled(x, None, call.optional(2))
    return _convolved(call, first, second, None, sweeps_of(call, w.shape[2:]))


def _qlinear_conv(call: Call) -> Term:
    x, x_scale, x_zero, w, w_scale, w_zero, scale, zero = call.inputs[:8]
    w = dequantized(w, _by_filter(call, w_scale), _by_filter(call, w_zero))
    bias = call.optional(8)
    total = _conv(call, dequantized(x, x_scale, x_zero), w, bias and bias * x_scale * w_scale)
    return quantizing.quantized(call.builder, total, scale, zero, zero.dtype)


def _conv_transpose(call: Call) -> Term:
    """A convolution with the mirrored filters, over an input with zeros between its elements."""
    (x, w), groups = call.inputs[:2], call.attribute("group", 1)
    channels, columns, *taps = w.shape
    w = call.reshaped(w, (groups, channels // groups, columns, *taps))
    w = call.transposed(w, 0, 2, 1, *range(3, w.rank))
    w = call.reshaped(w, (groups * columns, channels // groups, *taps))
    rule, sweeps, parts = call.attribute("auto_pad", "NOTSET"), [], []
    extras = call.attribute("output_padding", [0] * len(taps))
    for at, sweep in enumerate(sweeps_of(call, taps)):
        w = taken(call.builder, w, 2 + at, np.arange(sweep.taps)[::-1])
        reach, cut = (sweep.taps - 1) * sweep.dilation, sweep.pads[0]
        if rule.startswith("SAME") or call.attribute("output_shape"):
            total = max(
                (sweep.length - 1) * sweep.stride + reach + 1 + extras[at] - sweep.places, 0
            )
            cut = (total + (rule != "SAME_UPPER")) // 2
        skipped, pads = max(cut - reach, 0), (max(reach - cut, 0), 0)
        parts.append(range(skipped, skipped + sweep.places))
        sweeps.append(
            replace(sweep, stride=1, spread=sweep.stride, places=parts[-1].stop, pads=pads)
        )
    y = _convolved(call, Scaled(x), Scaled(w), call.optional(2), sweeps)
    for axis, part in enumerate(parts, 2):
        y = views.sliced(call.builder, y, axis, part)
    return y


OPERATORS: dict[str, Lowering] = {
    "Conv": lambda call: _conv(call, call.x, call.inputs[1], call.optional(2)),
    "ConvInteger": _conv_integer,
    "ConvTranspose": _conv_transpose,
    "QLinearConv": _qlinear_conv,
}
