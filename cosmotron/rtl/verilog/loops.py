"""Refuses combinational loops, within a module or through the modules that it places."""

from collections.abc import Mapping

import networkx as nx

from cosmotron.rtl.verilog.netlist import Netlist
from cosmotron.rtl.verilog.words import CLOCKED, CombinationalCycle, Kind, Word


def combinational_paths(
    netlist: Netlist, placed: Mapping[str, Netlist]
) -> dict[str, frozenset[str]]:
    """For each output, the inputs that reach it within a cycle. A loop raises an error."""
    graph = nx.DiGraph()
    for word in netlist.words:
        if word.kind not in CLOCKED:
            graph.add_edges_from((source, word) for source in word.sources)
    for instance in netlist.instances.values():
        for output, inputs in placed[instance.module].paths.items():
            graph.add_edges_from((instance.pins[port], instance.pins[output]) for port in inputs)

    reached_from: dict[Word, frozenset[str]] = {}
    condensed = nx.condensation(graph)
    for node in nx.topological_sort(condensed):
        words = condensed.nodes[node]["members"]
        sources = {source for word in words for source in graph.predecessors(word)}
        if sources & words:
            _refuse_if_closed(netlist, words)
        inputs = frozenset(word.label for word in words if word.kind is Kind.INPUT)
        inputs = inputs.union(*(reached_from[source] for source in sources - words))
        reached_from |= dict.fromkeys(words, inputs)
    return {
        port: reached_from.get(word, frozenset())
        for port, word in netlist.ports.items()
        if word.kind is Kind.OUTPUT
    }


def _refuse_if_closed(netlist: Netlist, words: set[Word]) -> None:
    """Words that feed each other are no loop as long as no bit comes back to itself."""
    if pins := sorted(f"{w.instance}.{w.label}" for w in words if w.kind is Kind.PIN_OUT):
        raise CombinationalCycle(f"Combinational cycle through {', '.join(pins)}")
    netlist.check_bits_for_loops()
