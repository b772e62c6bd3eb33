"""Operators that pick elements by a tensor of indices. All become a look-up of rows."""

import math

import numpy as np

from cosmotron.models.importer import terms
from cosmotron.models.importer.graph import Array, Unsupported
from cosmotron.models.importer.operators.call import Call, Lowering
from cosmotron.models.importer.operators.elementwise import compare, where
from cosmotron.models.importer.operators.movement import concatenated, gathered, taken
from cosmotron.models.importer.terms import Constant, Term, reduced


def _from_the_start(places: Term, lengths: Array) -> Term:
    """Negative indices count from the end."""
    if isinstance(places, Constant):
        if ((places.values < -lengths) | (places.values >= lengths)).any():
            raise Unsupported("an index lies outside its tensor")
        return places.mapped(lambda values: values % lengths)
    return where(compare("lt", places, 0), places + Constant(lengths), places)


def _picked(call: Call, x: Term, axis: int, places: Term) -> Term:
    if isinstance(places, Constant):
        return call.reshaped(taken(call.builder, x, axis, places.values.ravel()), call.result.shape)
    return call.reshaped(gathered(call.builder, x, axis, places), call.result.shape)


def _gather(call: Call) -> Term:
    (x, places), axis = call.inputs, call.axis(0)
    # A negative token is a mistake, which the hardware reports.
    if isinstance(places, Constant) or not terms.is_weight(x):
        places = _from_the_start(places, np.array(x.shape[axis]))
    return _picked(call, x, axis, places)


def _strides(shape: tuple[int, ...]) -> Array:
    return np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))], np.int64)


def _gather_elements(call: Call) -> Term:
    (x, places), axis = call.inputs, call.axis(0)
    places, strides = _from_the_start(places, np.array(x.shape[axis])), _strides(x.shape)
    others = np.tensordot(strides * (np.arange(x.rank) != axis), np.indices(places.shape), 1)
    if isinstance(places, Constant):
        flat: Term = Constant(places.values * strides[axis] + others)
    else:
        flat = places * Constant(strides[axis]) + Constant(others, is_weight=False)
    return _picked(call, call.reshaped(x, [x.size]), 0, flat)


def _rows_at(call: Call, x: Term, places: Term, batch_axes: int = 0) -> tuple[Term, Term]:
    """A tensor as the rows that tuples of indices address, and the number of each tuple's row."""
    addressed = x.shape[: batch_axes + places.shape[-1]]
    strides, count = _strides(addressed)[batch_axes:], math.prod(addressed)
    places = _from_the_start(places, np.array(addressed[batch_axes:]))
    starts = np.arange(0, count, math.prod(addressed[batch_axes:]))
    starts = starts.reshape(addressed[:batch_axes] + (1,) * (places.rank - batch_axes))
    if isinstance(places, Constant):
        numbers: Term = Constant(places.values @ strides[:, None] + starts)
    else:
        numbers = reduced("sum", places * Constant(strides), [-1]) + Constant(starts, False)
    return call.reshaped(x, (count, x.size // count)), numbers


def _gather_tuples(call: Call) -> Term:
    rows, numbers = _rows_at(call, call.x, call.inputs[1], call.attribute("batch_dims", 0))
    return _picked(call, rows, 0, numbers)


def _scatter_tuples(call: Call) -> Term:
    """As an assignment to a slice is exported. Each row comes from the tensor or the updates."""
    x, places, updates = call.inputs
    rows, numbers = _rows_at(call, x, places)
    if not isinstance(numbers, Constant) or call.attribute("reduction", "none") != "none":
        raise Unsupported("its indices are not constants, or it has a reduction")
    sources = np.arange(rows.shape[0])
    sources[numbers.values.ravel()] = rows.shape[0] + np.arange(numbers.size)
    updates = call.reshaped(updates, (numbers.size, rows.shape[1]))
    return _picked(call, concatenated(call.builder, [rows, updates], 0), 0, Constant(sources))


OPERATORS: dict[str, Lowering] = {
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "GatherND": _gather_tuples,
    "ScatterND": _scatter_tuples,
}
