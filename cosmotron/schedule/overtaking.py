"""Keeps a slow case of a variable from holding up its other cases."""

import networkx as nx

from cosmotron.ops.operation import Forward, Solve
from cosmotron.poly.sets import union
from cosmotron.schedule.graph import Operand, Operator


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
