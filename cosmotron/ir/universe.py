"""A system's `Affine`s and `Condition`s as sets and maps of isl, and back."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from fractions import Fraction
from functools import cache
from typing import Any

from cosmotron.ir.system import Read, System, tile_count
from cosmotron.poly.affine import ALWAYS, Affine, Condition, Constraint, Piecewise
from cosmotron.poly.sets import MOST_PARAMETERS, Map, Set, hull, isl, union
from cosmotron.poly.unimodular import Unimodular

_FLOOR = "floor(({})/{})"


class Universe:
    """Sets and maps over the run-time symbols of one system.

    isl sees only positional names, so no name in a spec can clash with its syntax.
    """

    def __init__(self, system: System) -> None:
        parts = (part.operation for equation in system.equations for part in equation.value.walk())
        points = (at for part in parts if isinstance(part, Read) for at in part.point)
        structural = system.domain.symbols.union(*(at.symbols for at in points))
        tested = structural.union(*(equation.guard.symbols for equation in system.equations))
        free = [size for size in system.sizes.values() if not size.fixed]
        self.parameters = [
            *(tile_count(size.name) for size in free),
            *(size.name for size in free),
            *(param.name for param in system.params.values() if param.integer),
        ]
        self._numbers = {name: number for number, name in enumerate(self.parameters)}
        self._parsed_map: Callable[[str], Map] = cache(isl.Map)

        self._extents = {s for size in system.indices.values() for s in (size, tile_count(size))}
        self._common = set(self.parameters)
        # isl's time grows with the parameters of a set. Of many, each set has those that it needs.
        if len(self.parameters) > MOST_PARAMETERS:
            few = len(tested.intersection(self.parameters)) <= MOST_PARAMETERS // 2
            used = self._extents.union(tested if few else structural)
            free = [size for size in free if {size.name, tile_count(size.name)} & used]
            self._common = {s for size in free for s in (size.name, tile_count(size.name))}
        facts = []
        for size in free:
            facts.append(size.tiles - 1)
            if size.name in tested:
                spare = size.tiles * size.tile - Affine.of(size.name)
                facts += [spare, -spare + (size.tile - 1)]
        known = Condition.any_of([map(Constraint, facts)])
        self.context: Set = self.set(known, ()).params()
        """What holds of the parameters in every run."""

        self.indices = tuple(system.indices)
        self.last = {index: system.sizes[size].tiles - 1 for index, size in system.indices.items()}
        """The largest value of each index."""
        self.box = self._box()
        """Every index within its range."""
        self.domain: Set = self.box.intersect(self.set(system.domain, self.indices))
        """The iteration space."""

    def _box(self) -> Set:
        inside = ALWAYS
        for index, last in self.last.items():
            inside &= Condition.at_least(Affine.of(index), 0)
            inside &= Condition.at_least(last, Affine.of(index))
        return self.set(inside, self.indices).intersect_params(self.context)

    def holding(self, changes: Collection[Unimodular]) -> Universe:
        """A universe whose box, and domain, holds this one's box after each of these changes."""
        wider = copy.copy(self)
        wider.last = {
            index: self._largest([change.forward[index] for change in changes])
            for index in self.indices
        }
        wider.box = wider.domain = wider._box()
        return wider

    def _largest(self, values: Sequence[Affine]) -> Affine:
        """An upper bound on these sums of indices, each of which is smallest at a constant."""
        bound = Affine.of(max(self._least(value).constant for value in values))
        for index, last in self.last.items():
            bound += last * max(abs(dict(value.terms).get(index, 0)) for value in values)
        return bound

    def _least(self, value: Affine) -> Affine:
        factors = dict(value.terms)
        ends = {index: n if factors.get(index, 0) < 0 else 0 for index, n in self.last.items()}
        return value.substitute(ends)

    def _namer(self, dims: Sequence[str]) -> Callable[[str], str]:
        return lambda name: f"d{dims.index(name)}" if name in dims else f"p{self._numbers[name]}"

    def _text(self, symbols: Iterable[str], dims: Sequence[str], rest: str) -> str:
        numbers = sorted(self._numbers[s] for s in self._common.union(symbols).difference(dims))
        parameters = ", ".join(f"p{n}" for n in numbers)
        return f"[{parameters}] -> {{ [{', '.join(f'd{n}' for n in range(len(dims)))}] {rest} }}"

    def set(self, condition: Condition, dims: Sequence[str]) -> Set:
        """The values of `dims` at which a condition holds. Its other symbols are parameters."""
        text = condition.render(self._namer(dims), _FLOOR).replace("==", "=")
        return isl.Set(self._text(condition.symbols, dims, f": {text}"))

    def map(self, image: Iterable[Affine], dims: Sequence[str]) -> Map:
        """The function from `dims` to the given expressions."""
        values = list(image)
        text = ", ".join(f"({value.render(self._namer(dims), _FLOOR)})" for value in values)
        symbols = (symbol for value in values for symbol in value.symbols)
        return self._parsed_map(self._text(symbols, dims, f"-> [{text}]"))

    def where(self, condition: Condition) -> Set:
        """The points of the iteration space at which a condition holds."""
        return self.domain.intersect(self.set(condition, self.indices))

    def around(self, points: Set) -> Set:
        """A convex superset of these points, whose only parameters are the indices' sizes."""
        for dim in reversed(range(points.dim(isl.dim_type.param))):
            if self._parameter(points, dim) not in self._extents:
                points = points.project_out(isl.dim_type.param, dim, 1)
        return self.box.intersect(hull([points]))

    def _parameter(self, holder: Any, dim: int) -> str:
        return self.parameters[int(holder.get_dim_name(isl.dim_type.param, dim)[1:])]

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
        """An expression in `dims` composed with a function from `dims` to `dims`.

        The result holds on the function's domain. The substitution is done here, since isl can take
        minutes to compose two maps with floors.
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
                if (coefficient := aff.get_coefficient_val(kind, n)).is_zero():
                    continue
                if kind == isl.dim_type.div:
                    numerator, divisor = self._scaled(aff.get_div(n), dims)
                    atom = numerator // divisor
                elif kind == isl.dim_type.param:
                    atom = Affine.of(self._parameter(aff, n))
                else:
                    atom = Affine.of(dims[n])
                terms.append((atom, _fraction(coefficient)))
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
