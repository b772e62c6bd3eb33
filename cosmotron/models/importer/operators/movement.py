"""Operators that only pick, repeat or rearrange elements."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from cosmotron.models.importer import terms, views
from cosmotron.models.importer.builder import Builder
from cosmotron.models.importer.graph import Array
from cosmotron.models.importer.kernels.gather import gather_run
from cosmotron.models.importer.layouts import Factor, Layout, joined
from cosmotron.models.importer.operators.call import Call, Lowering
from cosmotron.models.importer.ranges import format_of, result_format
from cosmotron.models.importer.terms import Apply, Constant, Stored, Term


def _reshape(call: Call) -> Term:
    return call.reshaped(call.x, call.result.shape)


def _transpose(call: Call) -> Term:
    return call.transposed(call.x, *call.attribute("perm", reversed(range(call.x.rank))))


def _tile(call: Call) -> Term:
    pairs = list(zip(call.integers(1, "repeats"), call.x.shape, strict=True))
    apart = call.reshaped(call.x, [n for _, length in pairs for n in (1, length)])
    copies = views.broadcast(call.builder, apart, tuple(n for pair in pairs for n in pair))
    return call.reshaped(copies, call.result.shape)


def _depth_to_space(call: Call) -> Term:
    (n, _, height, width), side = call.x.shape, call.attribute("blocksize")
    channels = call.result.shape[1]
    if call.attribute("mode", "DCR") == "DCR":
        depth, order = (side, side, channels), (0, 3, 4, 1, 5, 2)
    else:
        depth, order = (channels, side, side), (0, 1, 4, 2, 5, 3)
    blocks = call.transposed(call.reshaped(call.x, (n, *depth, height, width)), *order)
    return call.reshaped(blocks, call.result.shape)


def _space_to_depth(call: Call) -> Term:
    (n, _, height, width), side = call.result.shape, call.attribute("blocksize")
    blocks = call.reshaped(call.x, (n, call.x.shape[1], height, side, width, side))
    order = (0, 3, 5, 1, 2, 4) if call.attribute("mode", "DCR") == "DCR" else (0, 1, 3, 5, 2, 4)
    return call.reshaped(call.transposed(blocks, *order), call.result.shape)


def taken(builder: Builder, x: Term, axis: int, places: Array) -> Term:
    """The elements at known places along an axis, which are not negative."""
    if isinstance(x, Constant):
        return x.mapped(lambda values: values.take(places, axis))
    first, step = int(places[0]), int(places[1] - places[0]) if len(places) > 1 else 1
    if step > 0 and (np.diff(places) == step).all():
        return views.sliced(builder, x, axis, range(first, first + step * len(places), step))
    times = len(places) // x.shape[axis]
    if np.array_equal(places, np.arange(x.shape[axis]).repeat(times)):
        return repeated(builder, x, axis, times)
    return gathered(builder, x, axis, Constant(places, is_weight=False))


def repeated(builder: Builder, x: Term, axis: int, times: int) -> Term:
    """With each element along the axis so many times in a row."""
    before, after = x.shape[: axis + 1], x.shape[axis + 1 :]
    apart = views.reshaped(builder, x, (*before, 1, *after))
    copies = views.broadcast(builder, apart, (*before, times, *after))
    return views.reshaped(builder, copies, (*before[:-1], before[-1] * times, *after))


def gathered(builder: Builder, x: Term, axis: int, places: Term) -> Term:
    """The other axes keep their order in memory, and make one row."""
    order = sorted(terms.natural_order(x), key=lambda other: other != axis)
    x = views.transposed(builder, x, order)
    rows = views.reshaped(builder, x, (x.shape[0], x.size // x.shape[0]))
    source = builder.placed(rows, is_matrix, format=result_format(rows, builder.floats))
    table = builder.dense(views.reshaped(builder, places, [places.size]))
    layout = Layout.dense((places.size, source.shape[1]))
    result = builder.memory.allocate(layout, x.dtype, source.format)
    builder.add(gather_run(source, table, result, builder.floats))
    picked = views.reshaped(builder, result, (places.size, *x.shape[1:]))
    return views.transposed(builder, picked, [order.index(other) for other in range(x.rank)])


def is_matrix(layout: Layout) -> bool:
    return layout.stride(-2) is not None and layout.is_contiguous(-1)


def _slice(call: Call) -> Term:
    x, starts, ends = call.x, call.integers(1, "starts"), call.integers(2, "ends")
    axes = call.integers(3, "axes") or range(len(starts))
    steps = call.integers(4, "steps") or [1] * len(starts)
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        length = x.shape[axis]
        places = np.arange(length)[max(start, -length) : end : step]
        x = taken(call.builder, x, axis % x.rank, places)
    return x


def _split(call: Call) -> list[Term]:
    axis = call.axis(0)
    bounds = pairwise(accumulate((result.shape[axis] for result in call.results), initial=0))
    whole = call.builder.store(call.x)
    return [
        views.sliced(call.builder, whole, axis, range(*ends)) for ends in bounds if range(*ends)
    ]


def concatenated(builder: Builder, pieces: list[Term], axis: int) -> Term:
    first, *others = pieces = [piece for piece in pieces if piece.size]
    if not others:
        return first
    if (seen := _as_one_view(builder, pieces, axis)) is not None:
        return seen
    shape = list(first.shape)
    shape[axis] = sum(piece.shape[axis] for piece in pieces)
    layout = Layout.dense(shape, terms.natural_order(max(pieces, key=lambda piece: piece.size)))
    formats = (result_format(piece, builder.floats) for piece in pieces)
    whole = builder.memory.allocate(layout, first.dtype, max(formats, key=lambda f: f.bits))
    write_pieces(builder, pieces, whole, axis, 0)
    return whole


def _as_one_view(builder: Builder, pieces: list[Term], axis: int) -> Term | None:
    """Evenly spaced parts of one tensor, perhaps negated, as in a rotary embedding's half turn.

    Their stride may be negative, which only a vector kernel can follow. So the result is no leaf.
    """
    is_negated = [terms.is_operation(piece, "neg") for piece in pieces]
    plain = [x.operands[0] if negated else x for x, negated in zip(pieces, is_negated, strict=True)]
    stored = [piece for piece in plain if isinstance(piece, Stored)]
    if len(stored) < len(pieces) or len({(x.buffer, x.layout.axes) for x in stored}) > 1:
        return None
    steps = {later.layout.offset - x.layout.offset for x, later in pairwise(stored)}
    if len(steps) > 1:
        return None
    first, axes = stored[0], list(stored[0].layout.axes)
    axes[axis] = joined([Factor(len(pieces), steps.pop()), *axes[axis]])
    seen = first.seen_as(Layout(tuple(axes), first.layout.offset))
    if not any(is_negated):
        return Apply("copy", seen)
    signs = Constant((1 - 2 * np.array(is_negated)).astype(first.dtype))
    each = repeated(builder, signs, 0, first.shape[axis])
    result = seen * views.reshaped(builder, each, (each.size, *[1] * (first.rank - axis - 1)))
    result.nodes += (node for piece in pieces for node in piece.nodes)
    return result


def write_pieces(
    builder: Builder, pieces: list[Term], whole: Stored, axis: int, start: int
) -> None:
    for piece in pieces:
        builder.write(piece, whole.seen_as(whole.layout.sliced(axis, start, piece.shape[axis])))
        start += piece.shape[axis]


def padded(
    builder: Builder,
    x: Term,
    borders: Sequence[tuple[int, int]],
    fill: Term,
    order: Sequence[int] | None = None,
    steps: Sequence[int] | None = None,
) -> Stored:
    """Inside a border, with `steps` from one element to the next. A known `fill` is free."""
    steps = steps or [1] * x.rank
    spans = [(length - 1) * step + 1 for length, step in zip(x.shape, steps, strict=True)]
    layout = Layout.dense([sum(both) + n for both, n in zip(borders, spans, strict=True)], order)
    format, known = format_of(x.dtype, builder.floats), terms.scalar_of(fill)
    if known is not None and abs(known) > format.largest:
        known = math.copysign(math.inf, known)
    whole = builder.memory.allocate(layout, x.dtype, format, known)
    if known is None:
        builder.write(views.broadcast(builder, fill, whole.shape), whole)
    inside = whole
    for axis, (before, _) in enumerate(borders):
        inside = inside.seen_as(inside.layout.sliced(axis, before, x.shape[axis], steps[axis]))
    builder.write(x, inside)
    return whole


def _pad(call: Call) -> Term:
    x, pads, mode = call.x, call.integers(1, "pads"), call.attribute("mode", "constant")
    borders, axes = [(0, 0)] * x.rank, call.integers(3, "axes") or range(x.rank)
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        borders[axis] = (max(before, 0), max(after, 0))
        places = np.arange(max(-before, 0), x.shape[axis] + min(after, 0))
        places = places if mode == "constant" else np.pad(places, borders[axis], mode)
        x = taken(call.builder, x, axis % x.rank, places)
    if mode != "constant" or not any(map(any, borders)):
        return x
    fill = call.optional(2) or Constant(0)
    return padded(call.builder, x, borders, fill, terms.natural_order(x))


OPERATORS: dict[str, Lowering] = {
    "Concat": lambda call: concatenated(call.builder, call.inputs, call.axis(0)),
    "DepthToSpace": _depth_to_space,
    "Expand": lambda call: views.broadcast(call.builder, call.x, call.result.shape),
    "Flatten": _reshape,
    "Pad": _pad,
    "Reshape": _reshape,
    "Slice": _slice,
    "SpaceToDepth": _space_to_depth,
    "Split": _split,
    "Squeeze": _reshape,
    "Tile": _tile,
    "Transpose": _transpose,
    "Unsqueeze": _reshape,
}
