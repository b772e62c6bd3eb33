"""`Affine` and `Condition` to isl and back."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Any

import islpy

from cosmotron.affine import ALWAYS, Affine, Condition, Constraint, Piecewise
from cosmotron.lang.system import Read, System, tile_count

# islpy's stubs lack most of the methods that it adds at import time.
isl: Any = islpy
Set = Any
Map = Any

_FLOOR = "floor(({})/{})"


class Universe:
    """Sets and maps over the run-time symbols of one system.

    isl sees only positional names, so no name in a spec can clash with its syntax.
    """

    def __init__(self, system: System) -> None:
        free = [size for size in system.sizes.values() if not size.fixed]
        conditions = [system.domain, *(equation.guard for equation in system.equations)]
        self.parameters = [
            *(tile_count(size.name) for size in free),
            *(size.name for size in free),
            *(param.name for param in system.params.values() if param.integer),
        ]
        self._header = f"[{', '.join(f'p{n}' for n in range(len(self.parameters)))}] -> "
        tested = {symbol for condition in conditions for symbol in condition.symbols}
        parts = (part.operation for equation in system.equations for part in equation.value.walk())
        points = (at for part in parts if isinstance(part, Read) for at in part.point)
        tested.update(*(at.symbols for at in points))
        known = ALWAYS
        for size in free:
            known &= Condition.at_least(size.tiles, 1)
            if size.name in tested:
                elements = Affine.of(size.name)
                known &= Condition.at_least(size.tiles * size.tile, elements)
                known &= Condition.at_least(elements, (size.tiles - 1) * size.tile + 1)
        self.context: Set = self.set(known, ()).params()
        """What holds of the parameters in every run."""

        self.indices = tuple(system.indices)
        inside = ALWAYS
        for index, size_name in system.indices.items():
            inside &= Condition.at_least(Affine.of(index), 0)
            inside &= Condition.at_least(system.sizes[size_name].tiles - 1, Affine.of(index))
        self.box: Set = self.set(inside, self.indices).intersect_params(self.context)
        """Every index within its range."""
        self.domain: Set = self.box.intersect(self.set(system.domain, self.indices))
        """The iteration space."""

    def _namer(self, dims: Sequence[str]) -> Callable[[str], str]:
        names = {name: f"p{n}" for n, name in enumerate(self.parameters)}
        names |= {name: f"d{n}" for n, name in enumerate(dims)}
        return names.__getitem__

    @staticmethod
    def _tuple(dims: Sequence[str]) -> str:
        return f"[{', '.join(f'd{n}' for n in range(len(dims)))}]"

    def set(self, condition: Condition, dims: Sequence[str]) -> Set:
        text = condition.render(self._namer(dims), _FLOOR).replace("==", "=")
        return isl.Set(f"{self._header}{{ {self._tuple(dims)} : {text} }}")

    def map(self, image: Iterable[Affine], dims: Sequence[str]) -> Map:
        """The function from `dims` to the given expressions."""
        text = ", ".join(f"({value.render(self._namer(dims), _FLOOR)})" for value in image)
        return isl.Map(f"{self._header}{{ {self._tuple(dims)} -> [{text}] }}")

    def condition(self, points: Set, dims: Sequence[str]) -> Condition:
        """The condition under which `dims` is in a set."""
        clauses = []
        # Coalescing can bring back quantified variables that have no expression.
        for part in points.compute_divs().coalesce().compute_divs().get_basic_sets():
            clauses.append(
                [
                    Constraint(self._scaled(c.get_aff(), dims)[0], bool(c.is_equality()))
                    for c in part.get_constraints()
                ]
            )
        return Condition.any_of([c for c in clause if not _is_tautology(c)] for clause in clauses)

    def affine(self, function: Map, dims: Sequence[str]) -> Affine | None:
        """A single-valued map to one integer as one expression; None if it takes several."""
        (_, value), *others = function.lexmin_pw_multi_aff().get_pw_aff(0).coalesce().get_pieces()
        return None if others else self._whole(value, dims)

    def piecewise(self, function: Map, dims: Sequence[str], value: Affine) -> Piecewise:
        """`value` at the image of a single-valued map from `dims` to `dims`, on its domain.

        It substitutes by itself, since isl can take minutes to compose two maps with floors.
        """
        where: dict[Affine, list[Set]] = {}
        used = [(n, name) for n, name in enumerate(dims) if name in value.symbols]

        def add(points: Set, image: Any) -> None:
            there = {name: self._whole(image.get_at(n), dims) for n, name in used}
            where.setdefault(value.substitute(there), []).append(points)

        isl.PwMultiAff.from_map(function).foreach_piece(add)
        *guarded, otherwise = where
        pieces = [
            (self.condition(union(where[v]).gist(function.domain()), dims), v) for v in guarded
        ]
        return Piecewise((*pieces, (ALWAYS, otherwise)))

    def _whole(self, aff: Any, dims: Sequence[str]) -> Affine:
        numerator, denominator = self._scaled(aff, dims)
        return numerator // denominator

    def _scaled(self, aff: Any, dims: Sequence[str]) -> tuple[Affine, int]:
        """An isl expression as an integer numerator and a denominator."""
        terms: list[tuple[Affine, Fraction]] = [(Affine.of(1), _fraction(aff.get_constant_val()))]
        for kind in (isl.dim_type.param, isl.dim_type.in_, isl.dim_type.div):
            for n in range(aff.dim(kind)):
                if not (coefficient := _fraction(aff.get_coefficient_val(kind, n))):
                    continue
                if kind == isl.dim_type.div:
                    numerator, divisor = self._scaled(aff.get_div(n), dims)
                    atom = numerator // divisor
                elif kind == isl.dim_type.param:
                    atom = Affine.of(self.parameters[int(aff.get_dim_name(kind, n)[1:])])
                else:
                    atom = Affine.of(dims[n])
                terms.append((atom, coefficient))
        denominator = math.lcm(*(coefficient.denominator for _, coefficient in terms))
        return sum((atom * int(c * denominator) for atom, c in terms), Affine()), denominator


def _fraction(value: Any) -> Fraction:
    return Fraction(value.to_str())


def _is_tautology(constraint: Constraint) -> bool:
    """Whether it only restates what a floor is: isl lists `e - d * (e // d) >= 0` and its twin."""
    if constraint.equality:
        return False
    for atom, _ in constraint.expression.terms:
        if not isinstance(atom, str):
            remainder = atom.numerator % atom.divisor
            if constraint.expression in (remainder, -remainder + (atom.divisor - 1)):
                return True
    return False


def union(parts: Iterable[Any]) -> Any:
    """The union of one or more sets, or maps."""
    first, *rest = parts
    for part in rest:
        first = first.union(part)
    return first.coalesce()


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
