"""Graphs of operators or processes, without the edges that close a cycle."""

from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

import networkx as nx

T = TypeVar("T", bound=Hashable)


def components(edges: Iterable[tuple[T, T]]) -> dict[T, int]:
    """Numbers the strongly connected components: nodes on a common cycle get the same number."""
    groups = nx.strongly_connected_components(nx.DiGraph(list(edges)))
    return {member: number for number, group in enumerate(groups) for member in group}


def without_cycles(nodes: Iterable[T], edges: Sequence[tuple[T, T]]) -> nx.DiGraph:
    """An acyclic graph of these edges. Each is kept unless it closes a cycle with earlier ones."""
    component = components(edges)
    graph: nx.DiGraph = nx.DiGraph()
    inside: nx.DiGraph = nx.DiGraph()
    graph.add_nodes_from(nodes)
    inside.add_nodes_from(graph)
    for start, end in edges:
        if component[start] == component[end]:
            if nx.has_path(inside, end, start):
                continue
            inside.add_edge(start, end)
        graph.add_edge(start, end)
    return graph
