"""Finds loop order, loop directions and phases under which every value precedes its readers."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import networkx as nx

from cosmotron.errors import CosmotronError
from cosmotron.ir.system import System
from cosmotron.poly.sets import isl
from cosmotron.schedule.cycles import drop_short_cycles
from cosmotron.schedule.rings import without_turns
from cosmotron.schedule.statements import Dependence, Statements

# All the orders of five indices.
_MOST_ORDERS = 120


@dataclass(frozen=True)
class Phase:
    """Statements that share all their loops."""

    statements: frozenset[str]
    turns: tuple[int, ...]
    """For each loop, outermost first: how many other loops over its index run before it."""
    downward: frozenset[str]
    """The indices that run from their last tile to their first."""


@dataclass(frozen=True)
class LoopOrder:
    """Loops over `indices`, outermost first.

    Phases share their outer loops as far as their `turns` agree, and inside those run one after
    another: a second pass over a row can so use what the first found at its end.
    """

    indices: tuple[str, ...]
    phases: tuple[Phase, ...]
    carried: frozenset[str]
    """The indices along which values flow from point to point."""

    def phase_of(self, statement: str) -> int:
        return self._phase_numbers[statement]

    @cached_property
    def _phase_numbers(self) -> dict[str, int]:
        return {name: n for n, phase in enumerate(self.phases) for name in phase.statements}


def order_for_rings(statements: Statements) -> LoopOrder | None:
    """An order that suits tiles going round the array. It holds only for PEs in lockstep."""
    if (dependences := without_turns(statements)) is None:
        return None
    try:
        return _Search(statements, dependences).order()
    except _Conflict:
        return None


def find_order(statements: Statements) -> LoopOrder:
    """Changes the statements, but not their meaning, where that resolves a conflict."""
    while True:
        try:
            return _Search(statements, statements.dependences).order()
        except _Conflict as conflict:
            # A pivot row, say, is one case of a variable, and must precede the rows on both sides.
            torn = list(dict.fromkeys(read.producer for read in conflict.reads))
            if not statements.set_apart(torn) and not drop_short_cycles(statements, conflict.reads):
                raise _refusal(conflict, statements.system) from None


def dependence_error(dependence: Dependence, cause: str, remedy: str) -> CosmotronError:
    equation = dependence.case.equation
    return CosmotronError(
        f"'{equation.text}' reads {dependence}, {cause}", dependence.expression.position, remedy
    )


_Open = tuple[Dependence, ...]
"""The parts of dependences that the loops outside do not yet put in order."""


class _Conflict(Exception):
    """Statements that depend on each other read both ways along an index."""

    def __init__(self, index: str, reads: _Open, ahead: Dependence, behind: Dependence) -> None:
        self.index, self.reads, self.ahead, self.behind = index, reads, ahead, behind


class _Search:
    def __init__(self, statements: Statements, dependences: Sequence[Dependence]) -> None:
        self.dependences = tuple(dependences)
        self.mapping = statements.system.mapping
        self.indices = statements.universe.indices
        self.names = list(dict.fromkeys(case.statement for case in statements.cases))
        self._goes = cache(self._looks)
        self._level = cache(self._level_part)

    def order(self) -> LoopOrder:
        carried = frozenset(
            index
            for index in self.indices
            if any(self._goes(d, index, up) for d in self.dependences for up in (True, False))
        )
        conflicts = []
        for indices in itertools.islice(self._orders(carried), _MOST_ORDERS):
            try:
                phases = self._phases(frozenset(self.names), self.dependences, indices)
            except _Conflict as conflict:
                conflicts.append(conflict)
            else:
                return LoopOrder(indices, tuple(phases), carried)
        raise conflicts[0]

    def _orders(self, carried: frozenset[str]) -> Iterator[tuple[str, ...]]:
        """The loops that all statements can share go outside; the rest are tried in any order."""
        if self.mapping.order is not None:
            yield self.mapping.order
            return
        # Flowing values wait least when their loops are innermost.
        rest = sorted(
            self.indices, key=lambda i: (i in carried, i in carried and i not in self.mapping.space)
        )
        shared, reads = [], self.dependences
        while index := next((i for i in rest if not self._is_torn(reads, i)), None):
            shared.append(index)
            rest.remove(index)
            reads = self._inside(reads, index)
        yield from ((*shared, *inner) for inner in itertools.permutations(rest))

    def _looks(self, dependence: Dependence, index: str, up: bool) -> bool:
        """Whether the read ever looks at a higher (or lower) tile of the index."""
        dim = self.indices.index(index)
        ordered = dependence.source.order_lt if up else dependence.source.order_gt
        return not ordered(isl.dim_type.in_, dim, isl.dim_type.out, dim).is_empty()

    def _level_part(self, dependence: Dependence, index: str) -> Dependence | None:
        dim = self.indices.index(index)
        source = dependence.source.equate(isl.dim_type.in_, dim, isl.dim_type.out, dim)
        return None if source.is_empty() else replace(dependence, source=source)

    def _is_torn(self, reads: _Open, index: str) -> bool:
        return len(self._ways(reads, index)) == 2

    def _ways(self, reads: Sequence[Dependence], index: str) -> set[bool]:
        """True if some read looks up along the index, and False if some looks down."""
        return {up for up in (True, False) if any(self._goes(d, index, up) for d in reads)}

    def _inside(self, reads: _Open, index: str) -> _Open:
        return tuple(part for d in reads if (part := self._level(d, index)))

    def _phases(self, members: frozenset[str], reads: _Open, loops: Sequence[str]) -> list[Phase]:
        """Runs the outermost loop as few times as will do, and likewise those inside it."""
        if not loops:
            return [Phase(members, (), frozenset())]
        index, phases = loops[0], []
        for turn, sharing in enumerate(self._passes(members, reads, index)):
            own = _among(reads, sharing)
            down = {index} if any(self._goes(d, index, True) for d in own) else set()
            phases += [
                Phase(inner.statements, (turn, *inner.turns), inner.downward | down)
                for inner in self._phases(sharing, self._inside(own, index), loops[1:])
            ]
        return phases

    def _passes(self, members: frozenset[str], reads: _Open, index: str) -> list[frozenset[str]]:
        """Puts each group of mutually dependent statements in the last pass, or in a new one."""
        graph: nx.DiGraph = nx.DiGraph()
        graph.add_nodes_from(name for name in self.names if name in members)
        graph.add_edges_from((d.producer, d.case.statement) for d in reads)
        groups = nx.condensation(graph)
        into: dict[int, list[Dependence]] = {number: [] for number in groups}
        for read in reads:
            into[groups.graph["mapping"][read.case.statement]].append(read)
        passes: list[set[str]] = []
        ways: set[bool] = set()
        for number in nx.topological_sort(groups):
            group = groups.nodes[number]["members"]
            if self._is_torn(own := tuple(d for d in into[number] if d.producer in group), index):
                torn = (next(d for d in own if self._goes(d, index, up)) for up in (True, False))
                raise _Conflict(index, own, *torn)
            last = passes[-1] if passes else set()
            ways |= self._ways([*own, *(d for d in into[number] if d.producer in last)], index)
            if passes and len(ways) < 2:
                last |= group
            else:
                passes.append(set(group))
                ways = self._ways(own, index)
        return [frozenset(sharing) for sharing in passes]


def _refusal(conflict: _Conflict, system: System) -> CosmotronError:
    index, ahead, behind = conflict.index, conflict.ahead, conflict.behind
    other = "at other points it looks" if ahead.read == behind.read else f"{behind} looks"
    symbols = {symbol for value in ahead.read.point for symbol in value.symbols}
    if name := next((name for name in system.params if name in symbols), None):
        remedy = f"{name} may be any integer at run time. Add a condition such as 'if {name} >= 1'."
    elif system.mapping.order is not None:
        remedy = "Change mapping.order, or leave it out to have one chosen."
    else:
        remedy = "Skew an index in the equations so that the reads look one way along it."
    return dependence_error(
        ahead,
        f"which looks forward along {index} while {other} backward, "
        f"so the loop over {index} can run neither up nor down",
        remedy,
    )


def _among(reads: _Open, members: frozenset[str]) -> _Open:
    return tuple(d for d in reads if {d.producer, d.case.statement} <= members)
