"""Reshapes, transposes, slices and broadcasts terms. An element moves only where it must."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from cosmotron.models.importer import fusion, terms
from cosmotron.models.importer.builder import Builder
from cosmotron.models.importer.graph import Array, Shape
from cosmotron.models.importer.layouts import Layout
from cosmotron.models.importer.terms import Apply, Constant, Pending, Softmax, Term

Change = Callable[[Layout], Layout | None]


def reshaped(builder: Builder, term: Term, shape: Sequence[int]) -> Term:
    term, shape = term.current, tuple(shape)
    if term.shape == shape:
        return term
    keeps_rows = shape[-1:] == term.shape[-1:] and term not in terms.parts(*builder.later)
    if isinstance(term, Softmax) and term.axes == (term.rank - 1,) and keeps_rows:
        return _like(term, Softmax(reshaped(builder, term.scores, shape), [len(shape) - 1]))
    return _changed(builder, term, lambda x: x.reshaped(shape), lambda x: x.reshape(shape))


def transposed(builder: Builder, term: Term, order: Sequence[int]) -> Term:
    if list(order) == list(range(term.rank)):
        return term
    if isinstance(term, Constant) and term.quantized:
        return Constant(term.values.transpose(order), quantized=term.quantized.transposed(order))
    return _changed(builder, term, lambda x: x.transposed(order), lambda x: x.transpose(order))


def moved_axis(builder: Builder, term: Term, source: int, target: int) -> Term:
    order = [axis for axis in range(term.rank) if axis != source % term.rank]
    order.insert(target % term.rank, source % term.rank)
    return transposed(builder, term, order)


def sliced(builder: Builder, term: Term, axis: int, part: range) -> Term:
    """The range runs forward."""
    if len(part) == term.shape[axis]:
        return term
    return _changed(
        builder,
        term,
        lambda x: x.sliced(axis, part.start, len(part), part.step),
        lambda x: x.take(part, axis),
        keeps_all=False,
    )


def broadcast(builder: Builder, term: Term, shape: Shape) -> Term:
    if term.size == np.prod(shape):
        return reshaped(builder, term, shape)
    term = builder.store(term) if isinstance(term.current, Constant) else term
    return _changed(builder, term, lambda x: x.broadcast(shape), lambda x: x, keeps_all=False)


def _changed(
    builder: Builder,
    term: Term,
    change: Change,
    change_values: Callable[[Array], Array],
    keeps_all: bool = True,
) -> Term:
    term = term.current
    if isinstance(term, Constant):
        return term.mapped(change_values)
    if terms.is_operation(term, "dequantize") and not any(map(terms.is_tensor, term.operands[1:])):
        values, scale, zero = term.operands
        values = _changed(builder, values, change, change_values, keeps_all)
        return _like(term, Apply("dequantize", values, scale, zero))
    if keeps_all and (inside := _changed_inside(builder, term, change)):
        return inside
    stored = builder.store(term)
    if change(stored.layout) is None:
        stored = builder.dense(stored)
    seen = stored.seen_as(change(stored.layout))
    seen.nodes += stored.nodes
    return seen


def _changed_inside(builder: Builder, term: Term, change: Change) -> Term | None:
    """Changes the operands in place of the result, so that it can still join what follows."""
    if not isinstance(term, Apply | Pending) or term in terms.parts(*builder.later):
        return None
    while not terms.reductions_in(term) and (part := fusion.shared_part(term, builder.later)):
        builder.store(part)
    pendings = terms.pending_in(term)
    if terms.reductions_in(term) or any(pending.size != term.size for pending in pendings):
        return None
    leaves = [*pendings, *terms.tensors_in(term)]
    layouts = {leaf: change(terms.layout_of(leaf).broadcast(term.shape)) for leaf in leaves}
    if not layouts or None in layouts.values():
        return None

    @cache
    def rebuilt(part: Term) -> Term:
        if isinstance(part, Pending):
            return _like(part, Pending(part.of, part.dtype, layouts[part]))
        if isinstance(part, Apply):
            return _like(
                part, Apply(part.operation, *map(rebuilt, part.operands), dtype=part.dtype)
            )
        return builder.memory.holding(part).seen_as(layouts[part]) if part in layouts else part

    return rebuilt(term)


def _like(old: Term, new: Term) -> Term:
    new.nodes += old.nodes
    return new
