"""Keeps a slow case of a variable from holding up its other cases."""

from collections.abc import Iterator
from dataclasses import replace

import networkx as nx

from cosmotron.ops.operation import Forward, Solve
from cosmotron.poly.sets import Set, isl, union
from cosmotron.schedule.graph import Operand, Operator, bypass_plain_forwards


def let_fast_cases_overtake(nodes: list[Operator]) -> list[Operator]:
    """Where a case of a variable has a solve, connects later points straight to each case.

    The process that merges a variable's cases works in order. While it waited for a solve, it would
    keep back the tiles of the other cases, and with them all the work that could hide the solve's
    latency.
    """
    slow = _slow(nodes)
    for variable in [node for node in nodes if _has_slow_case(node, slow)]:
        for node in nodes:
            node.ports = [
                [o for old in port for o in _direct(old, variable)] for port in node.ports
            ]
        remaining = [o.source.range() for n in nodes for o in n.operands() if o.node is variable]
        if not remaining:
            nodes.remove(variable)
            continue
        variable.points = union(remaining)
        cases = (
            Operand(o.node, o.source.intersect_domain(variable.points)) for o in variable.operands()
        )
        variable.ports = [[case for case in cases if not case.source.is_empty()]]
    return _with_own_way_for_pivots(nodes, slow)


def _with_own_way_for_pivots(nodes: list[Operator], slow: set[Operator]) -> list[Operator]:
    """Where copies hand one solve's result to another, those on its diagonal get their own nodes.

    Such a pivot comes late, and would keep back the operands of products that go the same way.
    """
    copying: nx.DiGraph = nx.DiGraph()
    copying.add_edges_from((o.node, n) for n in nodes for o in n.operands() if _copies(n))
    reached = {n for layer in nx.bfs_layers(copying, slow.intersection(copying)) for n in layer}
    for solve in [node for node in nodes if isinstance(node.operation, Solve)]:
        fed = [operand.node for operand in solve.operands() if operand.node in reached - slow]
        way = {n for layer in nx.bfs_layers(copying.reverse(), fed) for n in layer} & reached
        diagonal = isl.Set.from_basic_set(solve.points.affine_hull())
        mixed = [
            node
            for node in nodes
            if node in way - slow
            and not (node.points.is_disjoint(diagonal) or node.points <= diagonal)
        ]
        if mixed:
            nodes = bypass_plain_forwards(_divided(nodes, mixed, diagonal))
    return nodes


def _copies(node: Operator) -> bool:
    return isinstance(node.operation, Forward)


def _divided(nodes: list[Operator], mixed: list[Operator], part: Set) -> list[Operator]:
    """Gives each of the `mixed` nodes a twin, which takes over its points in `part`."""
    twins = {n: replace(n, name=f"{n.name}_pivot", points=n.points & part) for n in mixed}
    for node in mixed:
        node.points = node.points.subtract(part).coalesce()

    def pieces(reader: Operator, operand: Operand) -> Iterator[Operand]:
        source, twin = operand.source.intersect_domain(reader.points), twins.get(operand.node)
        for node in (operand.node, twin) if twin else (operand.node,):
            own = source.intersect_range(node.points).coalesce() if twin else source
            yield from [] if own.is_empty() else [Operand(node, own)]

    nodes = [*nodes, *twins.values()]
    for node in nodes:
        node.ports = [[new for old in port for new in pieces(node, old)] for port in node.ports]
    return nodes


def _direct(operand: Operand, variable: Operator) -> list[Operand]:
    """An operand that reads the variable at another point, as one operand for each case."""
    if operand.node is not variable or operand.is_local:
        return [operand]
    parts = (Operand(o.node, operand.source.apply_range(o.source)) for o in variable.operands())
    return [part for part in parts if not part.source.is_empty()]


def _has_slow_case(node: Operator, slow: set[Operator]) -> bool:
    cases = list(node.operands())
    meets = isinstance(node.operation, Forward) and len(cases) > 1
    return meets and all(case.is_local for case in cases) and any(c.node in slow for c in cases)


def _slow(nodes: list[Operator]) -> set[Operator]:
    """The solves and factorizations, and the operators that follow them in their equations."""
    operators = [node for node in nodes if not isinstance(node.operation, Forward)]
    graph: nx.DiGraph = nx.DiGraph([(o.node, node) for node in operators for o in node.operands()])
    solves = [node for node in operators if isinstance(node.operation, Solve)]
    return {node for layer in nx.bfs_layers(graph, solves) for node in layer}
