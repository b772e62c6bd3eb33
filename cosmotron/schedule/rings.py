"""Reads that pass a tile round the array, from one step in time to a later one.

Such a read looks both ways along a space index, yet never leaves the tiles that the PEs hold
together. While the PEs run in lockstep, the loop over that index need not order it.
"""

from dataclasses import replace

from cosmotron.poly.affine import Affine
from cosmotron.poly.sets import Map, isl
from cosmotron.schedule.statements import Dependence, Statements

_IN, _OUT = isl.dim_type.in_, isl.dim_type.out


def without_turns(statements: Statements) -> list[Dependence] | None:
    """The dependences, with each ring as if it stayed in one PE; None if there is no ring."""
    dependences = statements.dependences
    mapping, universe = statements.system.mapping, statements.universe
    in_time = [dim for dim, index in enumerate(universe.indices) if index not in mapping.space]
    for index, pes in zip(mapping.space, mapping.array, strict=True):
        dim = universe.indices.index(index)
        fold = universe.map([Affine.of(index) // pes], universe.indices)
        together = fold.apply_range(fold.reverse())
        turning = {
            d
            for d in dependences
            if not d.source.is_subset(_level(d.source, [dim]))
            and _level(d.source, in_time).is_empty()
            and d.source.is_subset(together)
        }
        if turning:
            dependences = [_in_place(d, dim) if d in turning else d for d in dependences]
    return None if dependences is statements.dependences else dependences


def _level(source: Map, dims: list[int]) -> Map:
    """The part of a read that keeps these coordinates."""
    for dim in dims:
        source = source.equate(_IN, dim, _OUT, dim)
    return source


def _in_place(dependence: Dependence, dim: int) -> Dependence:
    return replace(dependence, source=_level(dependence.source.eliminate(_OUT, dim, 1), [dim]))
