"""Finds loop order, loop directions and phases under which every value precedes its readers."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import networkx as nx

from cosmotron.errors import CosmotronError
from cosmotron.integer_sets import extreme, isl
from cosmotron.schedule.statements import Dependence, Statements


@dataclass(frozen=True)
class LoopOrder:
    """Loops over `indices`, outermost first.

    Statements share the first `fused` loops. Inside those, the phases run one after another, each
    with loops of its own: a second pass over a row can so use what the first found at its end.
    """

    indices: tuple[str, ...]
    fused: int
    phases: Mapping[str, int]
    downward: tuple[frozenset[str], ...]
    """For each phase, the indices that run from their last tile to their first."""
    carried: frozenset[str]
    """The indices along which values flow from point to point."""


def find_order(statements: Statements) -> LoopOrder:
    _refuse_cycles_at_one_point(statements)
    return _Search(statements).order()


def dependence_error(dependence: Dependence, cause: str, remedy: str) -> CosmotronError:
    equation = dependence.case.equation
    return CosmotronError(
        f"'{equation.text}' reads {dependence}, {cause}", dependence.expression.position, remedy
    )


@dataclass(frozen=True)
class _Attempt:
    placed: tuple[str, ...]
    downward: frozenset[str]
    open: tuple[Dependence, ...]
    """What the placed loops do not yet put in order."""


class _Search:
    def __init__(self, statements: Statements) -> None:
        self.statements = statements
        self.mapping = statements.system.mapping
        self.indices = statements.universe.indices
        self.names = list(dict.fromkeys(case.statement for case in statements.cases))

    def order(self) -> LoopOrder:
        dependences = tuple(self.statements.dependences)
        carried = frozenset(
            index for index in self.indices if any(self._moves(d, index) for d in dependences)
        )
        # Flowing values wait least when their loops are innermost.
        preferred = self.mapping.order or sorted(
            self.indices, key=lambda i: (i in carried, i in carried and i not in self.mapping.space)
        )
        forced = self.mapping.order is not None
        outer = self._place(_Attempt((), frozenset(), dependences), preferred, forced)
        rest = [index for index in preferred if index not in outer.placed]
        if not rest:
            phases = dict.fromkeys(self.names, 0)
            return LoopOrder(outer.placed, len(outer.placed), phases, (outer.downward,), carried)
        for inner in [tuple(rest)] if forced else itertools.permutations(rest):
            if split := self._split(outer, inner):
                return LoopOrder(outer.placed + inner, len(outer.placed), *split, carried)
        raise self._refusal(outer, rest)

    def _moves(self, dependence: Dependence, index: str) -> bool:
        return self._goes(dependence, index, True) or self._goes(dependence, index, False)

    def _goes(self, dependence: Dependence, index: str, up: bool) -> bool:
        """Whether the read ever looks at a higher (or lower) tile of the index."""
        bound = extreme(dependence.source.deltas(), self.indices.index(index), largest=up)
        return bound is None or (bound > 0 if up else bound < 0)

    def _place(self, attempt: _Attempt, candidates: Sequence[str], forced: bool) -> _Attempt:
        """Adds loops while one can be found along which every open read looks the same way."""
        remaining = [index for index in candidates if index not in attempt.placed]
        for index, down in itertools.product(remaining[:1] if forced else remaining, (False, True)):
            if any(self._goes(d, index, up=not down) for d in attempt.open):
                continue
            dim = self.indices.index(index)
            level = (
                replace(d, source=d.source.equate(isl.dim_type.in_, dim, isl.dim_type.out, dim))
                for d in attempt.open
            )
            placed = _Attempt(
                (*attempt.placed, index),
                attempt.downward | ({index} if down else set()),
                tuple(d for d in level if not d.source.is_empty()),
            )
            return self._place(placed, candidates, forced)
        return attempt

    def _groups(self, outer: _Attempt) -> list[set[str]]:
        """Mutually dependent statements, producers first."""
        graph: nx.DiGraph = nx.DiGraph()
        graph.add_nodes_from(self.names)
        graph.add_edges_from((d.read.variable, d.case.statement) for d in outer.open)
        groups = nx.condensation(graph)
        return [groups.nodes[group]["members"] for group in nx.topological_sort(groups)]

    def _within(self, outer: _Attempt, group: set[str]) -> _Attempt:
        inside = (d for d in outer.open if {d.read.variable, d.case.statement} <= group)
        return replace(outer, open=tuple(inside))

    def _split(
        self, outer: _Attempt, inner: tuple[str, ...]
    ) -> tuple[dict[str, int], tuple[frozenset[str], ...]] | None:
        """Puts each group in the last phase so far, or else in a new one."""
        phases: list[tuple[set[str], frozenset[str]]] = []
        for group in self._groups(outer):
            for joined in ([phases[-1][0]] if phases else []) + [set()]:
                attempt = self._place(self._within(outer, joined | group), inner, forced=True)
                if len(attempt.placed) == len(self.indices):
                    phases[len(phases) - bool(joined) :] = [(joined | group, attempt.downward)]
                    break
            else:
                return None
        numbers = {name: n for n, (members, _) in enumerate(phases) for name in members}
        return numbers, tuple(downward for _, downward in phases)

    def _refusal(self, outer: _Attempt, rest: list[str]) -> CosmotronError:
        forced = self.mapping.order is not None
        attempts = (self._place(self._within(outer, g), rest, forced) for g in self._groups(outer))
        stuck = next((a for a in attempts if len(a.placed) < len(self.indices)), outer)
        index = next(index for index in rest if index not in stuck.placed)
        ahead = next(d for d in stuck.open if self._goes(d, index, up=True))
        behind = next(d for d in stuck.open if self._goes(d, index, up=False))
        other = "other points read" if ahead is behind else f"{behind} looks"
        return dependence_error(
            ahead,
            f"which looks forward along {index} while {other} backward, "
            f"so the loop over {index} can run neither up nor down",
            "Change mapping.order, or leave it out to have one chosen."
            if forced
            else "Skew an index in the equations so that the reads look one way along it.",
        )


def _refuse_cycles_at_one_point(statements: Statements) -> None:
    graph: nx.DiGraph = nx.DiGraph()
    for dependence in statements.dependences:
        source = dependence.source
        points = source.intersect(isl.Map.identity(source.get_space())).domain()
        if not points.is_empty():
            ends = dependence.case.statement, dependence.read.variable
            if graph.has_edge(*ends):
                points = points.union(graph.edges[ends]["points"])
            graph.add_edge(*ends, points=points, dependence=dependence)
    for cycle in nx.simple_cycles(graph):
        edges = [graph.edges[ends] for ends in itertools.pairwise([*cycle, cycle[0]])]
        points = edges[0]["points"]
        for edge in edges[1:]:
            points = points.intersect(edge["points"])
        if not points.is_empty():
            raise dependence_error(
                edges[0]["dependence"],
                "which depends on itself at some points",
                "Add a condition that keeps the equation away from those points.",
            )
