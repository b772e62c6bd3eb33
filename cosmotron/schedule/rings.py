"""Recognises reads that rotate tiles through a ring of PEs, as Cannon's algorithm does.

Most PEs of a ring read their neighbour on one side, and the last reads the PE at the other end. The
read so looks both ways along a space index, and no direction of that loop would suit it. But it
stays among the tiles that the array holds at one time, and it reads an earlier step. If the PEs run
in lockstep, the loops in time therefore put it in order already.
"""

from dataclasses import replace

from cosmotron.poly.affine import Affine
from cosmotron.poly.sets import Map, isl
from cosmotron.schedule.statements import Dependence, Statements

_IN, _OUT = isl.dim_type.in_, isl.dim_type.out


def without_rings(statements: Statements) -> list[Dependence] | None:
    """The dependences, with each ring as if it stayed in one PE; None if there is no ring."""
    dependences = statements.dependences
    mapping, universe = statements.system.mapping, statements.universe
    in_time = [dim for dim, index in enumerate(universe.indices) if index not in mapping.space]
    for index, pes in zip(mapping.space, mapping.array, strict=True):
        dim = universe.indices.index(index)
        fold = universe.map([Affine.of(index) // pes], universe.indices)
        same_fold = fold.apply_range(fold.reverse())
        rings = {
            d
            for d in dependences
            if not d.source.is_subset(_unmoved(d.source, [dim]))
            and _unmoved(d.source, in_time).is_empty()
            and d.source.is_subset(same_fold)
        }
        if rings:
            dependences = [_in_place(d, dim) if d in rings else d for d in dependences]
    return None if dependences is statements.dependences else dependences


def _unmoved(source: Map, dims: list[int]) -> Map:
    """The part of a read that keeps these coordinates."""
    for dim in dims:
        source = source.equate(_IN, dim, _OUT, dim)
    return source


def _in_place(dependence: Dependence, dim: int) -> Dependence:
    return replace(dependence, source=_unmoved(dependence.source.eliminate(_OUT, dim, 1), [dim]))
