"""Operations on the integer sets of isl.

A set is a union of convex pieces. Its parameters are symbols with a value only at run time.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import islpy

# islpy's stubs lack most of the methods that it adds at import time.
isl: Any = islpy
Set = Any
Map = Any

_MOST_PIECES = 24
_MOST_INDEPENDENT_PIECES = 8
MOST_PARAMETERS = 24


def union(parts: Iterable[Any]) -> Any:
    """The union of one or more sets, or maps."""
    first, *rest = parts
    for part in rest:
        first = first.union(part)
    first = first.coalesce()
    return first.drop_unused_params() if first.dim(isl.dim_type.param) > MOST_PARAMETERS else first


def hull(parts: Iterable[Set]) -> Set:
    """A convex set that contains all these. It need not be the smallest."""
    around = None
    for part in parts:
        if around is None:
            around = isl.Set.from_basic_set(part.remove_divs().simple_hull())
        elif not part.is_subset(around):
            around = hull([around.union(part)]).drop_unused_params()
    return around


def has_independent_pieces(points: Set) -> bool:
    """Whether many pieces have parameters or divisions of their own.

    They can overlap in any way, so subtracting them takes exponential time.
    """
    divisions = sum(piece.dim(isl.dim_type.div) for piece in points.get_basic_sets())
    unknowns = _parameters_used(points) + divisions
    return bool(min(points.n_basic_set(), unknowns) > _MOST_INDEPENDENT_PIECES)


def is_intricate(points: Set) -> bool:
    """Whether a set has so many convex pieces, or parameters, that isl grows slow on it."""
    is_large = points.n_basic_set() > _MOST_PIECES or _parameters_used(points) > MOST_PARAMETERS
    return is_large or has_independent_pieces(points)


def _parameters_used(points: Set) -> int:
    return int(points.drop_unused_params().dim(isl.dim_type.param))


def for_any_parameters(points: Set) -> Set:
    """The points that are in a set for some values of the parameters."""
    return points.project_out(isl.dim_type.param, 0, points.dim(isl.dim_type.param))


def extreme(points: Set, dim: int, *, largest: bool) -> int | None:
    """A coordinate's largest or smallest value over all parameters; None if there is none."""
    points = for_any_parameters(points)
    value = points.dim_max_val(dim) if largest else points.dim_min_val(dim)
    return int(value.to_python()) if value.is_int() else None


def keep(points: Set, dims: Iterable[int]) -> Set:
    """The projection onto some dimensions, which stay in their order."""
    kept = set(dims)
    for dim in reversed(range(points.dim(isl.dim_type.set))):
        if dim not in kept:
            points = points.project_out(isl.dim_type.set, dim, 1)
    return points
