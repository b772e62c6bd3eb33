"""Refuses combinational loops, within a module or through the modules that it places."""

from collections.abc import Mapping

import networkx as nx

from cosmotron.rtl.verilog.netlist import CombinationalCycle, Netlist, Word

_CLOCKED = ("register", "clocked read")


def combinational_paths(
    netlist: Netlist, placed: Mapping[str, Netlist]
) -> dict[str, frozenset[str]]:
    """For each output, the inputs that reach it within a cycle. A loop raises an error."""
    graph = nx.DiGraph()
    for word in netlist.words:
        if word.needed and word.kind not in _CLOCKED:
            graph.add_node(word)
            graph.add_edges_from((source, word) for source in word.sources)
    for cell, pins in netlist.instances:
        given = {port: netlist.words_of(nets) for port, nets in cell.ports_i.items()}
        for pin in pins:
            ports = placed[cell.type].paths[pin.detail]
            graph.add_edges_from((source, pin) for port in ports for source in given[port])

    reached_from: dict[Word, frozenset[str]] = {}
    condensed = nx.condensation(graph)
    for node in nx.topological_sort(condensed):
        words = condensed.nodes[node]["members"]
        sources = {source for word in words for source in graph.predecessors(word)}
        if sources & words:
            _refuse_if_closed(netlist, words)
        inputs = frozenset(word.detail for word in words if word.kind == "input")
        inputs = inputs.union(*(reached_from[source] for source in sources - words))
        reached_from |= dict.fromkeys(words, inputs)
    return {
        port: frozenset().union(*(reached_from.get(word, ()) for word in netlist.words_of(nets)))
        for port, nets in netlist.outputs.items()
    }


def _refuse_if_closed(netlist: Netlist, words: set[Word]) -> None:
    """Words that feed each other are no loop as long as no bit comes back to itself."""
    if pins := sorted(f"{word.cell.name}.{word.detail}" for word in words if word.kind == "pin"):
        raise CombinationalCycle(f"Combinational cycle through {', '.join(pins)}")
    netlist.check_bits_for_loops()
