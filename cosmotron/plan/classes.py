"""Sorts the copies of each nest, and the rows of them, into classes that share one module.

A cell is one copy of a nest: a PE, a feeder, a loader or the drain. A link is one copy of a
channel.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from cosmotron.ir.network import Borrower, Channel, Link, Nest, Network, Place, Process, UnitKind
from cosmotron.ir.system import affines
from cosmotron.ops.operation import Load, Parameter, Store
from cosmotron.plan.lanes import lane_pools

_UNITS_OF_PROCESSES: tuple[UnitKind, ...] = ("multipliers", "lanes", "engine")


class LinkEnd(NamedTuple):
    """A link as the cell at one of its ends sees it."""

    channel: int
    """Its number in the network."""
    sending: bool
    peers: tuple[tuple[str, int], ...]
    """Given only where this end meets many copies of the channel."""
    inside: bool
    """Whether the other end is in the same copy."""
    columns: tuple[int, ...] = ()
    """Where it stands for the links to a whole row, the PEs there that it reaches."""


@dataclass(frozen=True, eq=False)
class CellClass:
    """Copies of a nest that differ only in their coordinates."""

    network: Network
    nest: Nest
    processes: tuple[Process, ...]
    ends: tuple[LinkEnd, ...]
    places: list[Place] = field(default_factory=list)

    def channel(self, end: LinkEnd) -> Channel:
        return self.network.channels[end.channel]

    def holds(self, end: LinkEnd) -> bool:
        """Whether a link's storage is here. The receiver has it, unless it has many senders."""
        channel = self.channel(end)
        return end.sending == (len(channel.sender.site) > len(channel.receiver.site))

    @cached_property
    def ports(self) -> list[LinkEnd]:
        return [end for end in self.ends if not end.inside]

    @cached_property
    def own_engines(self) -> list[Process]:
        """The loads and stores whose DMA engine is here."""
        transfers = (p for p in self.processes if isinstance(p.operation, Load | Store))
        return [p for p in transfers if Borrower("engine", p.name) not in self.borrowers]

    @property
    def is_loader(self) -> bool:
        """Whether it does nothing but read a tensor, and so can run ahead of the other cells."""
        return [type(process.operation) for process in self.processes] == [Load]

    @cached_property
    def borrowers(self) -> dict[Borrower, Process | Channel]:
        """Those here whose unit is in a pool of the PE, or outside the kernel."""
        network = self.network
        pooled = {Borrower("lanes", p.name) for pool in lane_pools(network) for p in pool}
        pooled |= {Borrower("multipliers", p.name) for p in self.processes if p.takes_turns}
        held = (self.channel(end) for end in self.ends if self.holds(end))
        here: dict[Borrower, Process | Channel] = {Borrower("ram", c.name): c for c in held}
        for process in self.processes:
            here |= {Borrower(unit, process.name): process for unit in _UNITS_OF_PROCESSES}
        return {key: item for key, item in here.items() if key in pooled | network.borrowers}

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

Pin = tuple[Copy, LinkEnd]
"""A cell and one of its link ends."""


@dataclass(frozen=True, eq=False)
class RowClass:
    """Rows of a two-dimensional array that differ only in their coordinate.

    A place here leaves that coordinate out.
    """

    network: Network
    cells: tuple[tuple[Copy, CellClass], ...]
    wires: tuple[tuple[Pin, Pin], ...]
    """Each link between two of its cells: the sender, then the receiver."""
    row_ports: tuple[tuple[RowPort, tuple[Pin, ...]], ...]
    numbers: list[int] = field(default_factory=list)
    """The rows of this class."""

    @cached_property
    def symbols(self) -> frozenset[str]:
        return frozenset().union(*(cell_class.symbols for _, cell_class in self.cells))


class RowPort(NamedTuple):
    """The links of one channel that leave a row, or that enter it."""

    channel: int
    sending: bool
    switched: bool
    """Whether they all meet one process, and so take turns on a single link."""


@dataclass
class Cable:
    """Links of one channel side by side. At each end they meet a row's port, or else cells."""

    senders: list[Pin] | tuple[int, RowPort]
    receivers: list[Pin] | tuple[int, RowPort]


class Floorplan:
    """The rows and other cells of the top level, and the cables between them.

    With PEs grouped into rows, no module holds many more instances than a side of the array has.
    """

    def __init__(self, network: Network) -> None:
        self.network = network
        by_row = len(network.array) == 2
        self._in_rows = {nest.name for nest in network.nests if by_row and 0 in nest.site}
        self._ends: dict[Copy, list[LinkEnd]] = defaultdict(list)
        self._wires: dict[int, list[tuple[Pin, Pin]]] = defaultdict(list)
        self._row_ports: dict[int, dict[RowPort, list[Pin]]] = defaultdict(dict)
        self.cables: list[Cable] = []
        for number, channel in enumerate(network.channels):
            self._lay(number, channel)

        self.cells: dict[Copy, CellClass] = {}
        """The cells outside the rows."""
        members: dict[int, list[tuple[Copy, CellClass]]] = defaultdict(list)
        for (name, place), cell_class in self._classes():
            if name in self._in_rows:
                members[place[0]].append(((name, place[1:]), cell_class))
            else:
                self.cells[name, place] = cell_class

        self.rows: dict[int, RowClass] = {}
        row_classes: dict[Hashable, RowClass] = {}
        for row, cells in sorted(members.items()):
            row_ports = tuple(
                (row_port, tuple(pins)) for row_port, pins in self._row_ports[row].items()
            )
            key = tuple(cells), tuple(self._wires[row]), row_ports
            self.rows[row] = row_classes.setdefault(key, RowClass(network, *key))
            self.rows[row].numbers.append(row)

    def _classes(self) -> Iterator[tuple[Copy, CellClass]]:
        network = self.network
        processes: dict[Copy, list[int]] = defaultdict(list)
        for number, process in enumerate(network.processes):
            for place in network.places(process):
                processes[process.nest.name, place].append(number)
        classes: dict[Hashable, CellClass] = {}
        for copy, numbers in processes.items():
            own = tuple(sorted(self._ends[copy]))
            if (key := (tuple(numbers), own)) not in classes:
                members = tuple(network.processes[number] for number in numbers)
                classes[key] = CellClass(network, members[0].nest, members, own)
            classes[key].places.append(copy[1])
            yield copy, classes[key]

    def _lay(self, number: int, channel: Channel) -> None:
        """Sorts the links of a channel into those within a cell, within a row, and in cables."""
        groups: dict[tuple[int | None, int | None], list[tuple[Pin, Pin]]] = defaultdict(list)
        for link in self.network.links(channel):
            sender, receiver = pins = _pins(number, link)
            rows = self._row(sender), self._row(receiver)
            if sender[1].inside:
                self._add(*pins)
            elif rows[0] is not None and rows[0] == rows[1]:
                self._add(*pins)
                self._wires[rows[0]].append((_in_row(sender), _in_row(receiver)))
            else:
                groups[rows].append(pins)
        for rows, links in groups.items():
            meets_all = not channel.sender.site or not channel.receiver.site
            switched = meets_all and rows != (None, None) and len(links) > 1
            senders, receivers = ([pins[side] for pins in links] for side in (0, 1))
            ends = self._end(rows[0], senders, switched), self._end(rows[1], receivers, switched)
            self.cables.append(Cable(*ends))

    def _end(
        self, row: int | None, pins: list[Pin], switched: bool
    ) -> list[Pin] | tuple[int, RowPort]:
        copy, first = pins[0]
        if row is None and switched:
            columns = tuple(end.peers[1][1] for _, end in pins)
            pins = [(copy, first._replace(peers=first.peers[:1], columns=columns))]
        self._add(*pins)
        if row is None:
            return pins
        row_port = RowPort(first.channel, first.sending, switched)
        self._row_ports[row][row_port] = list(map(_in_row, pins))
        return row, row_port

    def _add(self, *pins: Pin) -> None:
        for copy, end in pins:
            self._ends[copy].append(end)

    def _row(self, pin: Pin) -> int | None:
        (name, place), _ = pin
        return place[0] if name in self._in_rows else None


def _in_row(pin: Pin) -> Pin:
    (name, place), end = pin
    return (name, place[1:]), end


def _pins(number: int, link: Link) -> tuple[Pin, Pin]:
    channel, peers = link.channel, tuple(link.peers.items())
    sender = channel.sender.nest.name, link.sender
    receiver = channel.receiver.nest.name, link.receiver
    inside, scatters = sender == receiver, len(link.sender) < len(link.receiver)
    return (
        (sender, LinkEnd(number, True, peers if scatters else (), inside)),
        (receiver, LinkEnd(number, False, () if scatters else peers, inside)),
    )
