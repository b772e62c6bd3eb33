"""Finds a change of indices for equations that no order of their own loops can run.

`a(i,j) = a(i+1,j-2) + a(i-2,j+1)` looks both ways along `i` and along `j`, but only back along
`i + j`. With that sum in the place of `j`, the loop over it goes outside, and the points of each
wavefront are independent.

The loops are chosen from the outside in. Each counts a sum of the remaining indices with integer
factors, plus a constant shift for each statement, under which no read looks ahead. Farkas' lemma
turns that into linear constraints on the factors and shifts, and isl finds the smallest.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from cosmotron.poly.affine import Affine, Condition, Constraint
from cosmotron.poly.sets import Set, for_any_parameters, isl, keep
from cosmotron.poly.unimodular import Unimodular
from cosmotron.schedule.acyclic import components
from cosmotron.schedule.statements import Dependence, Statements

_SET = isl.dim_type.set


@dataclass(frozen=True)
class Skew:
    changes: dict[str, Unimodular]
    """For each statement, from its indices to those of the loops, which are never negative."""
    order: tuple[str, ...]
    """A legal order of the new loops, outermost first."""


def find_skew(statements: Statements) -> Skew | None:
    """None if there is no change under which statements that depend on each other share factors."""
    return _Search(statements).skew()


@dataclass(frozen=True)
class _Counter:
    """What one loop counts for some statements."""

    factors: dict[str, int]
    shifts: dict[str, int]


class _Search:
    def __init__(self, statements: Statements) -> None:
        self.universe, self.space = statements.universe, statements.system.mapping.space
        self.changes = dict.fromkeys(
            statements.by_statement(), Unimodular.identity(self.universe.indices)
        )
        self.reads = statements.dependences
        """The parts of the dependences that the loops so far do not put in order."""
        self.order: list[str] = []

    def skew(self) -> Skew | None:
        for _ in self.universe.indices:
            # One counter for all statements needs no second pass, and so the least storage.
            if not self._add_loop([list(self.changes)]) and not self._add_loop(self._cycles()):
                return None
        changes = {name: self._from_zero(change) for name, change in self.changes.items()}
        return Skew(changes, tuple(self.order))

    def _cycles(self) -> list[list[str]]:
        """The groups of statements that depend on each other, each of which may have a pass."""
        edges = [(read.producer, read.case.statement) for read in self.reads]
        number = components([*edges, *((name, name) for name in self.changes)])
        groups: dict[int, list[str]] = {}
        for name in self.changes:
            groups.setdefault(number[name], []).append(name)
        return sorted(groups.values(), key=lambda group: -len(self._among(group)))

    def _among(self, group: Collection[str]) -> list[Dependence]:
        return [d for d in self.reads if d.producer in group and d.case.statement in group]

    def _add_loop(self, groups: Sequence[Sequence[str]]) -> bool:
        """Gives each group a counter for the next loop. Returns whether all have one."""
        # A counter takes the place of an index that runs in time, so that tiles keep their PEs.
        free = [index for index in self.universe.indices if index not in self.order]
        free.sort(key=lambda index: index in self.space)
        changes, loop = dict(self.changes), None
        for group in groups:
            if (counter := self._counter(group, free)) is None:
                return False
            for name in group:
                change, index = changes[name].combined(counter.factors)
                loop = loop or index
                changes[name] = change.swapped(index, loop).sheared(loop, counter.shifts[name])
            free.sort(key=lambda index: index != loop)
        assert loop is not None
        self.changes = changes
        self.order.append(loop)
        left = (self._in_one_trip(read, loop) for group in groups for read in self._among(group))
        self.reads = [read for read in left if not read.source.is_empty()]
        return True

    def _in_one_trip(self, read: Dependence, loop: str) -> Dependence:
        """The part of a read whose two ends have the same value of a loop's counter."""
        reader, producer = (
            self.universe.map([self.changes[name].forward[loop]], self.universe.indices)
            for name in (read.case.statement, read.producer)
        )
        return replace(read, source=read.source.intersect(reader.apply_range(producer.reverse())))

    def _counter(self, group: Sequence[str], free: Sequence[str]) -> _Counter | None:
        """The legal counter with the smallest factors, and then the smallest shifts.

        Among equals it is the one that uses the earliest of the `free` indices.
        """
        factor = {index: Affine.of(f"factor {index}") for index in free}
        size = {index: Affine.of(f"size {index}") for index in free}
        shift = {name: Affine.of(f"shift {name}") for name in group}
        costs = [sum(size.values(), Affine()), sum(shift.values(), Affine())]
        costs += [*reversed(size.values()), *(-value for value in factor.values())]
        unknowns = [*factor.values(), *shift.values()]

        rules = [Constraint(value) for value in shift.values()]
        rules += [Constraint(size[i] + factor[i] * sign) for i in free for sign in (1, -1)]
        for read in self._among(group):
            ahead = [-factor[index] for index in self.universe.indices if index in free]
            lead = shift[read.case.statement] - shift[read.producer]
            rules += _never_negative(self._distances(read, free), [lead, *ahead])
        nonzero = ([Constraint(factor[i] * sign - 1)] for i in free for sign in (1, -1))
        names = [str(value) for value in (*unknowns, *size.values())]
        legal = self.universe.set(Condition.any_of([rules]) & Condition.any_of(nonzero), names)
        ranked = for_any_parameters(legal.apply(self.universe.map([*costs, *unknowns], names)))
        if ranked.is_empty():
            return None
        best = ranked.lexmin().sample_point()
        values = (
            best.get_coordinate_val(_SET, len(costs) + n).to_python() for n in range(len(unknowns))
        )
        counter = _Counter({i: next(values) for i in free}, {name: next(values) for name in group})
        return counter if math.gcd(*counter.factors.values()) == 1 else None

    def _distances(self, read: Dependence, free: Collection[str]) -> Set:
        """From the reader to the value along the free indices, at any sizes."""
        indices = self.universe.indices
        reader, producer = (
            self.universe.map(self.changes[name].forward.values(), indices)
            for name in (read.case.statement, read.producer)
        )
        distances = read.source.apply_domain(reader).apply_range(producer).deltas()
        return for_any_parameters(keep(distances, map(indices.index, free)))

    def _from_zero(self, change: Unimodular) -> Unimodular:
        """Counts each index that has a negative factor from its last tile."""
        for loop, value in change.forward.items():
            for index, factor in value.terms:
                if factor < 0:
                    change = change.sheared(loop, self.universe.last[str(index)] * -factor)
        return change


def _never_negative(points: Set, factors: Sequence[Affine]) -> list[Constraint]:
    """The constraints under which `factors[0] + factors[1] * x1 + ...` is at least 0 on a set."""
    cone = points.detect_equalities().remove_divs().coefficients()
    return [
        Constraint(
            sum(
                (f * rule.get_coefficient_val(_SET, n).to_python() for n, f in enumerate(factors)),
                Affine(),
            ),
            bool(rule.is_equality()),
        )
        for rule in cone.get_constraints()
    ]
