"""Finds the order and direction of the loops, so that every value is made before it is read.

A read of `x(i-1)` needs the loop over `i` to run up, and a read of `y(i+1)` needs it to run down.
Where one loop cannot serve all statements, it is split into passes that run one after another (loop
fission). Statements that are in the same pass of every loop form a phase.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import networkx as nx

from cosmotron.errors import CosmotronError
from cosmotron.poly.sets import Map, Set, isl
from cosmotron.schedule.cycles import drop_cycles_at_one_point, drop_short_cycles
from cosmotron.schedule.rings import without_rings
from cosmotron.schedule.skew import Skew, find_skew
from cosmotron.schedule.statements import Dependence, EquationCase, Statements
from cosmotron.schedule.strips import strips

# All the orders of five indices.
_MOST_ORDERS = 120
# Each split builds an equation's operators once more.
_MOST_SPLITS = 8

_CHANGE_ORDER = "Change mapping.order, or leave it out to have one chosen."
_SEPARATE_READS = (
    "No skew puts them in order either. Change the arguments so that the reads look one way, or "
    "add a condition that leaves out the points and sizes that you do not need."
)


@dataclass(frozen=True)
class Phase:
    """Statements that share all their loops."""

    statements: frozenset[str]
    pass_numbers: tuple[int, ...]
    """For each loop, outermost first: how many passes over its index come before it."""
    downward: frozenset[str]
    """The indices that run from their last tile to their first."""


@dataclass(frozen=True)
class LoopOrder:
    """Loops over `indices`, outermost first, and the phases that run in them.

    Two phases share their outer loops as far as their `pass_numbers` agree. Inside those they run
    one after another, so a second pass over a row can use what the first found at its end.
    """

    indices: tuple[str, ...]
    phases: tuple[Phase, ...]
    carried: frozenset[str]
    """The indices along which some point reads another: those with a loop-carried dependence."""

    @property
    def innermost_independent(self) -> str | None:
        return next((index for index in reversed(self.indices) if index not in self.carried), None)

    def phase_of(self, statement: str) -> int:
        return self._phase_numbers[statement]

    @cached_property
    def _phase_numbers(self) -> dict[str, int]:
        return {name: n for n, phase in enumerate(self.phases) for name in phase.statements}


def order_for_rings(statements: Statements) -> LoopOrder | None:
    """An order that lets tiles rotate through the array; None if none do, or no order fits.

    It is legal only if the PEs run in lockstep, which the caller has to check.
    """
    if (dependences := without_rings(statements)) is None:
        return None
    try:
        return _Search(statements, dependences).order(statements.system.mapping.order)
    except _Conflict:
        return None


def find_order(statements: Statements) -> LoopOrder:
    """A legal order, or else an error that names two reads which contradict each other.

    To resolve such a conflict it may split statements, drop points or skew the indices, none of
    which changes an output.
    """
    conflicts: list[_Conflict] = []
    while True:
        try:
            return _Search(statements, statements.dependences).order(
                statements.system.mapping.order
            )
        except _Conflict as conflict:
            # A pivot row, say, is one case of a variable, and must precede the rows on both sides.
            producers = list(dict.fromkeys(read.producer for read in conflict.reads))
            if statements.split_cases(producers) or drop_short_cycles(statements, conflict.reads):
                continue
            conflicts.append(conflict)
        search = _Search(statements, statements.dependences)
        if statements.system.mapping.order and search.is_possible():
            raise _refusal(conflicts[0], _CHANGE_ORDER)
        # The exact points may need none of what follows, and the caller tries those next.
        if statements.widened:
            raise _refusal(conflicts[0], _SEPARATE_READS)
        if skew := find_skew(statements):
            return _skewed_order(statements, skew)
        outward = search.outward(conflicts[-1].reads) if len(conflicts) <= _MOST_SPLITS else None
        if outward is None:
            raise _refusal(conflicts[0], _SEPARATE_READS)
        statements.split_points(*outward)


def _skewed_order(statements: Statements, skew: Skew) -> LoopOrder:
    statements.apply_skew(skew.changes)
    drop_cycles_at_one_point(statements)
    try:
        return _Search(statements, statements.dependences).order(
            statements.system.mapping.order or skew.order
        )
    except _Conflict as conflict:
        raise _refusal(conflict, _CHANGE_ORDER) from None


def dependence_error(dependence: Dependence, cause: str, remedy: str) -> CosmotronError:
    equation = dependence.case.equation
    return CosmotronError(
        f"'{equation.text}' reads {dependence}, {cause}", dependence.expression.position, remedy
    )


_Unordered = tuple[Dependence, ...]
"""The parts of dependences that the loops outside do not yet put in order."""


class _Conflict(Exception):
    """Statements that depend on each other read both ways along an index."""

    def __init__(
        self, index: str, reads: _Unordered, ahead: Dependence, behind: Dependence
    ) -> None:
        self.index, self.reads, self.ahead, self.behind = index, reads, ahead, behind


class _Search:
    """Tries orders of the indices until the dependences allow one."""

    def __init__(self, statements: Statements, dependences: Sequence[Dependence]) -> None:
        self.dependences = tuple(dependences)
        self.system, self.mapping = statements.system, statements.system.mapping
        self.indices = statements.universe.indices
        self.names = list(dict.fromkeys(case.statement for case in statements.cases))
        self._looks = cache(self._ever_looks)
        self._same_tile = cache(self._same_tile_part)

    def is_possible(self) -> bool:
        try:
            self.order(None)
        except _Conflict:
            return False
        return True

    def order(self, given: tuple[str, ...] | None) -> LoopOrder:
        carried = frozenset(
            index
            for index in self.indices
            if any(self._looks(d, index, up) for d in self.dependences for up in (True, False))
        )
        conflicts = []
        for indices in [given] if given else itertools.islice(self._orders(carried), _MOST_ORDERS):
            try:
                phases = self._phases(frozenset(self.names), self.dependences, indices)
            except _Conflict as conflict:
                conflicts.append(conflict)
            else:
                return LoopOrder(indices, tuple(phases), carried)
        raise conflicts[0]

    def _orders(self, carried: frozenset[str]) -> Iterator[tuple[str, ...]]:
        """The orders to try, the preferred one first.

        Loops that all statements can share go outside, and the rest are permuted.
        """
        along = [overlap.index for overlap in strips(self.system, carried)[:1]]
        # A value waits least for its reader when the loop that carries it is innermost.
        rest = sorted(
            self.indices,
            key=lambda i: (i in carried, i in carried and i not in self.mapping.space, i in along),
        )
        shared, reads = [], self.dependences
        while index := next((i for i in rest if not self._is_bidirectional(reads, i)), None):
            shared.append(index)
            rest.remove(index)
            reads = self._inside(reads, index)
        yield from ((*shared, *inner) for inner in itertools.permutations(rest))

    def outward(self, reads: _Unordered) -> tuple[EquationCase, Set] | None:
        """A case with a read that looks both ways along an index, and where it looks up."""
        for read, index in itertools.product(reads, self.indices):
            if self._is_bidirectional((read,), index):
                return read.case, self._looking(read, index, True).domain()
        return None

    def _ever_looks(self, dependence: Dependence, index: str, up: bool) -> bool:
        return not self._looking(dependence, index, up).is_empty()

    def _looking(self, dependence: Dependence, index: str, up: bool) -> Map:
        """The part of a read that looks at a higher (or lower) tile of the index."""
        dim = self.indices.index(index)
        ordered = dependence.source.order_lt if up else dependence.source.order_gt
        return ordered(isl.dim_type.in_, dim, isl.dim_type.out, dim)

    def _same_tile_part(self, dependence: Dependence, index: str) -> Dependence | None:
        """The part of a dependence whose two ends have the same value of the index, if any."""
        dim = self.indices.index(index)
        source = dependence.source.equate(isl.dim_type.in_, dim, isl.dim_type.out, dim)
        return None if source.is_empty() else replace(dependence, source=source)

    def _is_bidirectional(self, reads: _Unordered, index: str) -> bool:
        return len(self._directions(reads, index)) == 2

    def _directions(self, reads: Sequence[Dependence], index: str) -> set[bool]:
        """Holds True if some read looks up along the index, and False if some looks down."""
        return {up for up in (True, False) if any(self._looks(d, index, up) for d in reads)}

    def _inside(self, reads: _Unordered, index: str) -> _Unordered:
        """What a loop over the index leaves for the loops inside it to put in order."""
        return tuple(part for d in reads if (part := self._same_tile(d, index)))

    def _phases(
        self, members: frozenset[str], reads: _Unordered, loops: Sequence[str]
    ) -> list[Phase]:
        """Splits the outermost loop into as few passes as will do, and then those inside it."""
        if not loops:
            return [Phase(members, (), frozenset())]
        index, phases = loops[0], []
        for number, sharing in enumerate(self._passes(members, reads, index)):
            own = _among(reads, sharing)
            down = {index} if any(self._looks(d, index, True) for d in own) else set()
            phases += [
                Phase(inner.statements, (number, *inner.pass_numbers), inner.downward | down)
                for inner in self._phases(sharing, self._inside(own, index), loops[1:])
            ]
        return phases

    def _passes(
        self, members: frozenset[str], reads: _Unordered, index: str
    ) -> list[frozenset[str]]:
        """Divides statements among passes over an index, each of which runs in one direction.

        Statements that depend on each other stay together. Each such group joins the latest pass if
        their reads agree on a direction, and otherwise starts a new one.
        """
        graph: nx.DiGraph = nx.DiGraph()
        graph.add_nodes_from(name for name in self.names if name in members)
        graph.add_edges_from((d.producer, d.case.statement) for d in reads)
        groups = nx.condensation(graph)
        into: dict[int, list[Dependence]] = {number: [] for number in groups}
        for read in reads:
            into[groups.graph["mapping"][read.case.statement]].append(read)
        passes: list[set[str]] = []
        directions: set[bool] = set()
        for number in nx.topological_sort(groups):
            group = groups.nodes[number]["members"]
            if self._is_bidirectional(
                own := tuple(d for d in into[number] if d.producer in group), index
            ):
                opposed = (
                    next(d for d in own if self._looks(d, index, up)) for up in (True, False)
                )
                raise _Conflict(index, own, *opposed)
            last = passes[-1] if passes else set()
            directions |= self._directions(
                [*own, *(d for d in into[number] if d.producer in last)], index
            )
            if passes and len(directions) < 2:
                last |= group
            else:
                passes.append(set(group))
                directions = self._directions(own, index)
        return [frozenset(sharing) for sharing in passes]


def _refusal(conflict: _Conflict, remedy: str) -> CosmotronError:
    index, ahead, behind = conflict.index, conflict.ahead, conflict.behind
    other = "at other points it looks" if ahead.read == behind.read else f"{behind} looks"
    return dependence_error(
        ahead,
        f"which looks forward along {index} while {other} backward, "
        f"so the loop over {index} can run neither up nor down",
        remedy,
    )


def _among(reads: _Unordered, members: frozenset[str]) -> _Unordered:
    return tuple(d for d in reads if {d.producer, d.case.statement} <= members)
