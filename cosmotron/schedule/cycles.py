"""Leaves out values that depend on themselves.

Either no output needs such a value, or the spec has no meaning at those sizes and `check_demand`
says so. Two border cells that copy their neighbours, say, read each other when nothing lies
between them. That must not cost the spec its schedule at all other sizes.
"""

from collections import deque
from collections.abc import Sequence

import networkx as nx

from cosmotron.poly.sets import Map, Set, isl, union
from cosmotron.schedule.statements import Dependence, Statements

_LONGEST_CYCLE = 4
_MOST_PIECES = 64


def drop_cycles_at_one_point(statements: Statements) -> None:
    """Drops the points at which statements read each other in a cycle within that point."""
    graph: nx.DiGraph = nx.DiGraph()
    for dependence in statements.dependences:
        points = _fixed(dependence.source)
        if not points.is_empty():
            ends = dependence.case.statement, dependence.producer
            if graph.has_edge(*ends):
                points = points.union(graph.edges[ends]["points"])
            graph.add_edge(*ends, points=points)
    groups = map(graph.subgraph, nx.strongly_connected_components(graph))
    statements.drop(
        {
            name: points
            for group in groups
            for name in group
            if (points := _returning(group, name)) is not None
        }
    )


def _returning(graph: nx.DiGraph, start: str) -> Set | None:
    """The points that all edges of some way from a statement back to itself have."""
    reached: dict[str, Set] = {}
    pending = deque((end, edge["points"]) for end, edge in graph[start].items())
    while pending:
        name, points = pending.popleft()
        if points.is_empty() or (name in reached and points.is_subset(reached[name])):
            continue
        reached[name] = union([reached[name], points]) if name in reached else points
        if name != start:
            onward = graph[name].items()
            pending += ((end, points.intersect(edge["points"]).coalesce()) for end, edge in onward)
    return reached.get(start)


def drop_short_cycles(statements: Statements, reads: Sequence[Dependence]) -> bool:
    """Drops the points that a few of these reads lead back to. Returns whether there were any."""
    dropped = False
    for start in dict.fromkeys(read.case.statement for read in reads):
        reached = {start: statements.points[start].identity()}
        for _ in range(_LONGEST_CYCLE):
            reached = _follow(reached, reads)
            if start in reached:
                dropped |= statements.drop({start: _fixed(reached[start])})
            if sum(paths.n_basic_map() for paths in reached.values()) > _MOST_PIECES:
                break
    return dropped


def _follow(reached: dict[str, Map], reads: Sequence[Dependence]) -> dict[str, Map]:
    """Paths to each statement, made longer by one read."""
    longer: dict[str, list[Map]] = {}
    for read in reads:
        if (paths := reached.get(read.case.statement)) is not None:
            longer.setdefault(read.producer, []).append(paths.apply_range(read.source))
    return {name: union(parts) for name, parts in longer.items()}


def _fixed(paths: Map) -> Set:
    """The points that lead back to themselves."""
    return paths.intersect(isl.Map.identity(paths.get_space())).domain()
