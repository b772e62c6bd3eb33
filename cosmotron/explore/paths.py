"""The latencies along a network's chains of processes, and round its cycles."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import networkx as nx

from cosmotron.affine import ALWAYS, Condition
from cosmotron.chiplets.machine import Machine
from cosmotron.chiplets.timing import passage, unit_timing
from cosmotron.lang.system import Read, System
from cosmotron.ops.operation import Compute, Trsm
from cosmotron.schedule.network import Channel, Network, Process

_MOST_PATHS = 64


class Chain(NamedTuple):
    nest: str
    guards: tuple[Condition, ...]
    """All hold at the steps where a tile takes this way."""
    cycles: float
    pace: float
    """The cycles a tile of its slowest unit, if later PEs use the result as well as the next."""


class Paths:
    def __init__(self, network: Network, machine: Machine) -> None:
        self.network, self.machine = network, machine
        self.delays = {channel.name: _delay(channel, machine) for channel in network.channels}
        self._local: nx.DiGraph = nx.DiGraph()
        self._local.add_nodes_from(process.name for process in network.processes)
        for channel in network.channels:
            if _is_local(channel):
                self._local.add_edge(channel.sender.name, channel.receiver.name, channel=channel)

    @property
    def through(self) -> float:
        """From a loader through one PE to a storer."""
        graph: nx.DiGraph = nx.DiGraph()
        graph.add_nodes_from(self._local)
        for channel in self.network.channels:
            sender, receiver = channel.sender, channel.receiver
            onward = sender.site != receiver.site or not channel.carried
            if onward and not nx.has_path(graph, receiver.name, sender.name):
                graph.add_edge(sender.name, receiver.name, weight=self.delays[channel.name])
        return nx.dag_longest_path_length(graph)

    def loops(self, axis: int | None = None) -> list[Chain]:
        """The chains that lead back to their start: in the same PE, or the next along an axis."""
        kept = [c for c in self.network.channels if c.carried and not any(c.offset)]
        if axis is None:
            return [chain for channel in kept for chain in self._chains(channel, channel)]
        found: list[Chain] = []
        links = [channel for channel in self.network.channels if channel.offset[axis]]
        # Where an axis has one PE, that PE is its own neighbour.
        for link in kept if self.network.array[axis] == 1 else links:
            found += (chain._replace(pace=0) for chain in self._chains(link, link))
            # A tile from the neighbour may wait for the next step before it is used.
            for channel in (channel for channel in kept if channel is not link):
                if any(self._chains(link, channel)):
                    after, wait = self._chains(channel, link), self.delays[channel.name]
                    found += [chain._replace(cycles=chain.cycles + wait) for chain in after]
        return found

    def is_ring(self, axis: int) -> bool:
        """Whether tiles come back from the last PE of an axis to the first."""
        onward = {c.offset[axis] > 0 for c in self.network.channels if c.offset[axis]}
        return len(onward) == 2 or self.network.array[axis] == 1

    def _chains(self, entry: Channel, exit: Channel) -> Iterator[Chain]:
        """Within one step, from the end of a channel to the end of another."""
        paths = nx.all_simple_edge_paths(self._local, entry.receiver.name, exit.sender.name)
        for path in itertools.islice(paths, _MOST_PATHS):
            inside = [self._local.edges[edge]["channel"] for edge in path]
            taken = [c for each in inside for c in (each.receiver.domain, each.receive)]
            cycles = sum(self.delays[each.name] for each in (*inside, exit))
            # The last PE of a ring waits for the whole round too, though it sends nothing on.
            sent = ALWAYS if any(exit.offset) else exit.send
            guards = entry.receiver.domain, *taken, sent
            pace = max(unit_timing(each.sender, self.machine).cycles for each in (*inside, exit))
            yield Chain(exit.sender.nest.name, guards, cycles, pace)

    def shortcuts(self, process: Process) -> Iterator[tuple[Channel, Channel, float]]:
        """Pairs of a short and a long way from one sender into one port, and the cycles lost.

        A tile that takes the short way waits for the one before it. That holds the sender up,
        as far as the queue cannot hide it, and so the long way runs empty.
        """
        for port in range(len(process.inputs)):
            local = filter(_is_local, self.network.incoming(process, port))
            for short, long in itertools.permutations(local, 2):
                others = nx.restricted_view(self._local, [process.name], [])
                ways = nx.all_simple_edge_paths(others, short.sender.name, long.sender.name)
                if way := next(ways, None):
                    inside = [self._local.edges[edge]["channel"] for edge in way]
                    late = sum(self.delays[channel.name] for channel in (*inside, long))
                    queue = passage(short, self.machine)
                    held = (
                        queue.depth * unit_timing(short.sender, self.machine).cycles / queue.beats
                    )
                    yield short, long, max(late + 1 - held, 0)

    def slowest(self, axis: int | None = None) -> float:
        return max((chain.cycles for chain in self.loops(axis)), default=0)


def _is_local(channel: Channel) -> bool:
    return not channel.carried and not any(channel.offset)


def _delay(channel: Channel, machine: Machine) -> float:
    """From the sender's start on a tile to the receiver's."""
    sender, way = unit_timing(channel.sender, machine), passage(channel, machine)
    if unit_timing(channel.receiver, machine).buffered or channel.buffer:
        return max(sender.cycles, way.cycles) + way.last
    # A solve gives its rows so slowly that whatever follows waits for the last of them.
    if isinstance(channel.sender.operation, Trsm):
        return sender.cycles + way.last - way.cycles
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
