"""Latencies along the paths of a network, and round its cycles."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import networkx as nx

from cosmotron.ir.network import Channel, Network, Process
from cosmotron.ops.operation import Trsm
from cosmotron.performance.timing import channel_timing, unit_timing
from cosmotron.plan.machine import Machine
from cosmotron.poly.affine import ALWAYS, Condition
from cosmotron.schedule.acyclic import components, without_cycles

_MOST_PATHS = 64


class Chain(NamedTuple):
    """A path through the processes of one step, which is part of a cycle of dependences."""

    nest: str
    guards: tuple[Condition, ...]
    """All hold at the steps where a tile takes this way."""
    cycles: float
    """Its latency."""
    tile_cycles: float
    """Its slowest unit's cycles for each tile; 0 if only the next PE waits for the result."""


class Paths:
    """`delays` has each channel's cycles from the sender's start on a tile to the receiver's."""

    def __init__(self, network: Network, machine: Machine) -> None:
        self.network, self.machine = network, machine
        self.delays = {
            channel.name: _delay(network, channel, machine) for channel in network.channels
        }
        self._local: nx.DiGraph = nx.DiGraph()
        self._local.add_nodes_from(process.name for process in network.processes)
        for channel in network.channels:
            if _is_local(channel):
                self._local.add_edge(channel.sender.name, channel.receiver.name, channel=channel)
        self._component = components((c.sender.name, c.receiver.name) for c in network.channels)
        self.loops = cache(self._loops)
        self._leading_to = cache(self._ancestors)

    @property
    def through(self) -> float:
        """The longest latency from a loader through one PE to a storer."""
        onward = [
            channel
            for channel in self.network.channels
            if channel.sender.site != channel.receiver.site or not channel.carried
        ]
        delays = {(c.sender.name, c.receiver.name): self.delays[c.name] for c in onward}
        graph = without_cycles(self._local, list(delays))
        nx.set_edge_attributes(graph, delays, "weight")
        return nx.dag_longest_path_length(graph)

    def _loops(self, axis: int | None = None) -> list[Chain]:
        """The chains that lead back to their start: in the same PE, or the next along an axis."""
        circling = [c for c in self.network.channels if self._cycle_of(c) is not None]
        kept = [c for c in circling if c.carried and not any(c.offset)]
        if axis is None:
            return [chain for channel in kept for chain in self._chains(channel, channel)]
        found: list[Chain] = []
        links = [channel for channel in circling if channel.offset[axis]]
        kept_in: dict[int | None, list[Channel]] = defaultdict(list)
        for channel in kept:
            kept_in[self._cycle_of(channel)].append(channel)
        # Where an axis has one PE, that PE is its own neighbour.
        for link in kept if self.network.array[axis] == 1 else links:
            found += (chain._replace(tile_cycles=0) for chain in self._chains(link, link))
            # A tile from the neighbour may wait for the next step before it is used.
            for channel in kept_in[self._cycle_of(link)]:
                if channel is not link and any(self._chains(link, channel)):
                    after, wait = self._chains(channel, link), self.delays[channel.name]
                    found += [chain._replace(cycles=chain.cycles + wait) for chain in after]
        return found

    def round_trip(self, process: Process) -> float:
        """The least time from a process's start on a tile until the result is back, or 0."""
        graph: nx.MultiDiGraph = nx.MultiDiGraph()
        for channel in self.network.channels:
            receiver = "" if channel.receiver is process else channel.receiver.name
            graph.add_edge(channel.sender.name, receiver, weight=self.delays[channel.name])
        return nx.single_source_dijkstra_path_length(graph, process.name).get("", 0)

    def is_ring(self, axis: int) -> bool:
        """Whether tiles come back from the last PE of an axis to the first."""
        onward = {c.offset[axis] > 0 for c in self.network.channels if c.offset[axis]}
        return len(onward) == 2 or self.network.array[axis] == 1

    def _cycle_of(self, channel: Channel) -> int | None:
        """The number of the strongly connected component that holds both ends, if one does."""
        number = self._component[channel.sender.name]
        return number if number == self._component[channel.receiver.name] else None

    def _ancestors(self, end: str) -> set[str]:
        """The processes on cycles with this one that lead to it within a step, and itself."""
        component = self._component
        circle = nx.subgraph_view(self._local, filter_node=lambda n: component[n] == component[end])
        return nx.ancestors(circle, end) | {end}

    def _chains(self, entry: Channel, exit: Channel) -> Iterator[Chain]:
        """The paths within one step from where `entry` delivers to where `exit` delivers."""
        leading = self._leading_to(exit.sender.name)
        if entry.receiver.name not in leading:
            return
        # The search would otherwise try every way into a dead end.
        useful = nx.subgraph_view(self._local, filter_node=leading.__contains__)
        paths = nx.all_simple_edge_paths(useful, entry.receiver.name, exit.sender.name)
        for path in itertools.islice(paths, _MOST_PATHS):
            inside = [self._local.edges[edge]["channel"] for edge in path]
            in_pe = (each for each in inside if each.receiver.site == exit.sender.site)
            taken = [c for each in in_pe for c in (each.receiver.domain, each.receive)]
            cycles = sum(self.delays[each.name] for each in (*inside, exit))
            # The last PE of a ring waits for the whole rotation too, though it sends nothing on.
            sent = ALWAYS if any(exit.offset) else exit.send
            guards = entry.receiver.domain, *taken, sent
            slowest = max(unit_timing(each.sender, self.machine).cycles for each in (*inside, exit))
            yield Chain(exit.sender.nest.name, guards, cycles, slowest)

    def shortcuts(self, process: Process) -> Iterator[tuple[Channel, Channel, float]]:
        """Pairs of a short and a long path from one sender into one port, and the cycles lost.

        The port takes its tiles in order, so a tile on the short path waits for an earlier one on
        the long path. Once the short path's FIFO is full the sender stalls, and the long path runs
        empty.
        """
        others = nx.restricted_view(self._local, [process.name], [])
        for port in range(len(process.inputs)):
            local = list(filter(_is_local, self.network.incoming(process, port)))
            if len(local) < 2:
                continue
            for short in local:
                before = nx.dfs_predecessors(others, short.sender.name)
                queue = channel_timing(self.network, short, self.machine)
                held = queue.depth * unit_timing(short.sender, self.machine).cycles / queue.beats
                for long in (channel for channel in local if channel.sender.name in before):
                    way = [long]
                    while (name := way[-1].sender.name) in before:
                        way.append(self._local.edges[before[name], name]["channel"])
                    late = sum(self.delays[channel.name] for channel in reversed(way))
                    yield short, long, max(late + 1 - held, 0)

    def slowest(self, axis: int | None = None) -> float:
        """The latency of the longest recurrence within a PE, or from PE to PE along an axis."""
        return max((chain.cycles for chain in self.loops(axis)), default=0)


def _is_local(channel: Channel) -> bool:
    return not channel.carried and not any(channel.offset)


def _delay(network: Network, channel: Channel, machine: Machine) -> float:
    """From the sender's start on a tile to the receiver's."""
    sender, way = unit_timing(channel.sender, machine), channel_timing(network, channel, machine)
    if unit_timing(channel.receiver, machine).buffered or channel.buffer:
        return max(sender.cycles, way.cycles) + way.last
    # A solve gives its rows so slowly that whatever follows waits for the last of them.
    if isinstance(channel.sender.operation, Trsm):
        return sender.cycles + way.last - way.cycles
    return sender.lead + way.first
