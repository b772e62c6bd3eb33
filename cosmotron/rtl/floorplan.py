"""Sorts the copies of each nest into classes that share one module."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from cosmotron.lang.system import affines
from cosmotron.ops.operation import Load, Parameter, Store
from cosmotron.schedule.network import Channel, Link, Nest, Network, Place, Process


@dataclass(frozen=True)
class End:
    """A link as one copy of a nest sees it."""

    channel: int
    """Its number in the network."""
    sending: bool
    peers: tuple[tuple[str, int], ...]
    """Given only where this end meets many copies of the channel."""
    inside: bool
    """Whether the other end is in the same copy."""


@dataclass(frozen=True, eq=False)
class Block:
    """Copies of a nest that differ only in their coordinates."""

    network: Network
    nest: Nest
    processes: tuple[Process, ...]
    ends: tuple[End, ...]

    def channel(self, end: End) -> Channel:
        return self.network.channels[end.channel]

    def holds(self, end: End) -> bool:
        """Whether the storage lies here: with the receiver, unless that gathers from many."""
        channel = self.channel(end)
        return end.sending == (len(channel.sender.site) > len(channel.receiver.site))

    def port_name(self, end: End) -> str:
        peers = "".join(f"_{at}" for _, at in end.peers)
        return f"{'tx' if end.sending else 'rx'}{end.channel}_{self.channel(end).name}{peers}"

    @cached_property
    def transfers(self) -> list[Process]:
        return [p for p in self.processes if isinstance(p.operation, Load | Store)]

    @cached_property
    def symbols(self) -> frozenset[str]:
        """The names that its expressions use."""
        used = {symbol for loop in self.nest.loops for symbol in loop.more.symbols}
        for process in self.processes:
            used |= process.domain.symbols
            used.update(*(value.symbols for value in affines(process.operation)))
            if isinstance(process.operation, Parameter):
                used.add(process.operation.name)
        for end in self.ends:
            channel = self.channel(end)
            used |= (channel.send if end.sending else channel.receive).symbols
            if buffer := channel.buffer:
                slot = buffer.write_slot if end.sending else buffer.read_slot
                used.update(*(when.symbols | value.symbols for when, value in slot.pieces))
                used |= set() if end.sending else buffer.release.symbols
        return frozenset(used)


Copy = tuple[str, Place]
"""A nest's name and a place."""


class Floorplan:
    def __init__(self, network: Network) -> None:
        processes: dict[Copy, list[int]] = defaultdict(list)
        for number, process in enumerate(network.processes):
            for place in network.places(process):
                processes[process.nest.name, place].append(number)

        ends: dict[Copy, list[End]] = defaultdict(list)
        self.wires: list[tuple[Copy, End, Copy, End]] = []
        """Each link between two copies: its sender, then its receiver."""
        for number, channel in enumerate(network.channels):
            for link in network.links(channel):
                sender = channel.sender.nest.name, link.sender
                receiver = channel.receiver.nest.name, link.receiver
                first, second = (_end(number, link, s, sender == receiver) for s in (True, False))
                ends[sender].append(first)
                ends[receiver].append(second)
                if sender != receiver:
                    self.wires.append((sender, first, receiver, second))

        classes: dict[tuple[tuple[int, ...], tuple[End, ...]], Block] = {}
        self.blocks: dict[Copy, Block] = {}
        for copy, numbers in processes.items():
            own = tuple(sorted(ends[copy], key=lambda end: (end.channel, end.sending, end.peers)))
            if (key := (tuple(numbers), own)) not in classes:
                members = tuple(network.processes[number] for number in numbers)
                classes[key] = Block(network, members[0].nest, members, own)
            self.blocks[copy] = classes[key]


def _end(number: int, link: Link, sending: bool, inside: bool) -> End:
    process = link.channel.sender if sending else link.channel.receiver
    meets_many = process.site != link.channel.site
    return End(number, sending, tuple(link.peers.items()) if meets_many else (), inside)
