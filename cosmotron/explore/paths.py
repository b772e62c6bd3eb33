"""The latencies along a network's chains of processes, and round its cycles."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import NamedTuple

import networkx as nx

from cosmotron.affine import Condition
from cosmotron.chiplets.machine import Machine
from cosmotron.chiplets.timing import passage, unit_timing
from cosmotron.lang.system import Read, System
from cosmotron.ops.operation import Compute
from cosmotron.schedule.network import Channel, Network

_MOST_PATHS = 64


class Chain(NamedTuple):
    nest: str
    guards: tuple[Condition, ...]
    """All hold at the steps where a tile takes this way."""
    cycles: float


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
                graph.add_edge(sender, receiver, weight=self.delays[channel.name], channel=channel)
        return graph

    @property
    def through(self) -> float:
        """From a loader through one PE to a storer."""
        graph = self._graph(lambda c: c.sender.site != c.receiver.site or not c.carried)
        return nx.dag_longest_path_length(graph)

    def loops(self, axis: int | None = None) -> list[Chain]:
        """The chains that lead back to their start: in the same PE, or the next along an axis."""
        found = []
        for channel in self.network.channels:
            stays = channel.carried and not any(channel.offset)
            if not (stays if axis is None else channel.offset[axis]):
                continue
            first, last = channel.receiver.name, channel.sender.name
            for path in itertools.islice(
                nx.all_simple_edge_paths(self._local, first, last), _MOST_PATHS
            ):
                inside = [self._local.edges[edge]["channel"] for edge in path]
                conditions = [c for each in inside for c in (each.receiver.domain, each.receive)]
                cycles = sum(self.delays[each.name] for each in (*inside, channel))
                guards = (channel.receiver.domain, *conditions, channel.send)
                found.append(Chain(channel.sender.nest.name, guards, cycles))
        return found

    def slowest(self, axis: int | None = None) -> float:
        return max((chain.cycles for chain in self.loops(axis)), default=0)


def _delay(channel: Channel, machine: Machine) -> float:
    """From the sender's start on a tile to the receiver's."""
    sender, way = unit_timing(channel.sender, machine), passage(channel, machine)
    if unit_timing(channel.receiver, machine).buffered or channel.buffer:
        return max(sender.cycles, way.cycles) + way.last
    return sender.lead + way.first


def carried_indices(system: System) -> list[str]:
    """The indices along which a variable that is computed, not just copied, is read."""
    computed = {
        equation.name
        for equation in system.equations
        if any(isinstance(part.operation, Compute) for part in equation.value.walk())
    }
    found = {
        index
        for equation in system.equations
        for part in equation.value.walk()
        if isinstance(read := part.operation, Read) and read.variable in computed
        for index, at in zip(system.indices, read.point, strict=True)
        if at.terms == ((index, 1),) and at.constant
    }
    return [index for index in system.indices if index in found]
