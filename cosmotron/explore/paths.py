"""The latencies along a network's chains of processes, and round its cycles."""

from __future__ import annotations

import itertools
from collections.abc import Callable

import networkx as nx

from cosmotron.chiplets.machine import Machine
from cosmotron.chiplets.timing import passage, unit_timing
from cosmotron.schedule.network import Channel, Network

_MOST_PATHS = 64


class Paths:
    def __init__(self, network: Network, machine: Machine) -> None:
        self.network = network
        self.delays = {channel.name: _delay(channel, machine) for channel in network.channels}
        self._local = self._graph(lambda c: not c.carried and not any(c.offset))

    def _graph(self, chosen: Callable[[Channel], bool]) -> nx.DiGraph:
        graph: nx.DiGraph = nx.DiGraph()
        graph.add_nodes_from(process.name for process in self.network.processes)
        for channel in filter(chosen, self.network.channels):
            sender, receiver = channel.sender.name, channel.receiver.name
            if not nx.has_path(graph, receiver, sender):
                graph.add_edge(sender, receiver, weight=self.delays[channel.name])
        return graph

    @property
    def through(self) -> float:
        """From a loader through one PE to a storer."""
        graph = self._graph(lambda c: c.sender.site != c.receiver.site or not c.carried)
        return nx.dag_longest_path_length(graph)

    @property
    def recurrence(self) -> float:
        """Round the slowest cycle that stays in a PE."""
        return self._round(lambda c: c.carried and not any(c.offset))

    def hop(self, axis: int) -> float:
        """From a PE to its neighbour, along the slowest chain that goes on from there."""
        return self._round(lambda c: c.offset[axis] != 0)

    def _round(self, closes: Callable[[Channel], bool]) -> float:
        longest = 0.0
        for channel in filter(closes, self.network.channels):
            paths = nx.all_simple_paths(self._local, channel.receiver.name, channel.sender.name)
            for path in itertools.islice(paths, _MOST_PATHS):
                inside = nx.path_weight(self._local, path, "weight")
                longest = max(longest, inside + self.delays[channel.name])
        return longest


def _delay(channel: Channel, machine: Machine) -> float:
    """From the sender's start on a tile to the receiver's."""
    sender, way = unit_timing(channel.sender, machine), passage(channel, machine)
    if unit_timing(channel.receiver, machine).buffered or channel.buffer:
        return max(sender.cycles, way.cycles) + way.last
    return sender.lead + way.first
