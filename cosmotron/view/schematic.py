"""Where each box of the picture lies, and how each link is routed.

From top to bottom: the inputs in memory, the feeders of columns, the PEs (with the feeders of
rows on their left), what the whole array shares, and the outputs in memory.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from cosmotron.ir.network import Link, Network, Place, Process
from cosmotron.ops.operation import Forward, Load, Store
from cosmotron.view.contents import LINE_HEIGHT, TEXT_WIDTH, Contents, operators
from cosmotron.view.dataflows import Dataflow, dataflows, labels, tile_name
from cosmotron.view.labels import CHARACTER_WIDTH
from cosmotron.view.spacing import Side, Spacing

XY = tuple[float, float]

INPUTS, EDGE = -2, -1
"""The row of the inputs in memory, and the row or column of the feeders. PEs count from 0."""
TITLE_HEIGHT, STATUS_HEIGHT = 24, 2 * LINE_HEIGHT
"""Of a box's name, and of the lines in which the page writes what a PE is doing."""

_WIDEST_PE = 170
"""Beyond this a PE grows taller instead, unless a single label needs more."""


class GridSpot(NamedTuple):
    """Where a box lies among the picture's rows and columns."""

    row: int
    column: int | None
    """None for a bar as wide as the array."""


@dataclass(frozen=True)
class Box:
    spot: GridSpot
    kind: str
    """pe, feeder, shared or memory."""
    title: str
    contents: Contents
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class Wire:
    dataflow: Dataflow
    kind: str
    """link (to a neighbour), wrap (to a distant PE) or bus (one to many, or many to one)."""
    corners: tuple[XY, ...]
    sender: GridSpot
    receiver: GridSpot


def pe_name(place: Place) -> str:
    return "PE " + ",".join(map(str, place))


class Schematic:
    """The boxes and wires that show a network, with their coordinates in pixels."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.dataflows = dataflows(network)
        self.labels = labels(network)
        array = network.array
        self._across = 0 if array[-1] == 1 else len(array) - 1
        """The axis that runs from left to right. A line of PEs always does."""
        self._columns = array[self._across]
        self._rows = math.prod(array) // self._columns
        self._members: dict[GridSpot, list[Process]] = {}
        for process in network.processes:
            for place in network.places(process):
                self._members.setdefault(self.spot(process, place), []).append(process)
        for row in range(self._rows):
            for column in range(self._columns):
                self._members.setdefault(GridSpot(row, column), [])
        self._contents = {spot: self._contents_of(spot) for spot in self._members}
        self._x, self._y = self._spacings()
        self._route_all()  # Reserves pins and tracks, which moves the boxes.
        self.wires = self._route_all()
        """The wire of each copy of a channel that leaves its box, by channel name and place."""
        spots = sorted(self._members, key=lambda spot: (spot.row, spot.column or 0))
        self.boxes = [self._box(spot) for spot in spots]
        self.width, self.height = self._x.length, self._y.length

    def spot(self, process: Process, place: Place) -> GridSpot:
        """The box that holds one copy of a process."""
        if isinstance(process.operation, Load):
            return GridSpot(INPUTS, None)
        if isinstance(process.operation, Store) and not process.site:
            return GridSpot(self._rows + 1, None)
        if not process.site and not self._feeds(process):
            return GridSpot(self._rows, None)
        at = dict(zip(process.site, place, strict=True))
        row = at.get(1 - self._across, EDGE) if len(self.network.array) > 1 else 0
        return GridSpot(row, at.get(self._across, EDGE))

    def place(self, spot: GridSpot) -> Place:
        """The coordinates of the PE in a spot."""
        assert spot.column is not None
        place = (spot.row, spot.column) if self._across else (spot.column, spot.row)
        return place[: len(self.network.array)]

    def _feeds(self, process: Process) -> bool:
        if not isinstance(process.operation, Forward):
            return False
        return all(isinstance(c.sender.operation, Load) for c in self.network.incoming(process, 0))

    def _kind(self, spot: GridSpot) -> str:
        if spot.column is None:
            return "shared" if spot.row == self._rows else "memory"
        return "feeder" if EDGE in spot else "pe"

    def _contents_of(self, spot: GridSpot) -> Contents:
        kind, processes = self._kind(spot), self._members[spot]
        if kind == "pe":
            return Contents(operators(processes), tuple(d for d in self.dataflows if d.stays))
        names = dict.fromkeys(tile_name(self.network, process) for process in processes)
        if kind == "feeder":
            return Contents(tags=tuple(d for d in self.dataflows if d.name in names))
        moves = (p.operation for p in processes if isinstance(p.operation, Load | Store))
        names = dict.fromkeys(move.tensor for move in moves) or names
        first, *rest = operators(processes) or [self.labels[name] for name in names]
        return Contents((f"{kind}: {first}", *rest))

    def _spacings(self) -> tuple[Spacing, Spacing]:
        """Makes each column as wide, and each row as tall, as the contents of its boxes need."""
        moving = (d for d in self.dataflows if any(any(c.offset) for c in d.channels))
        gap = 38 + round(max((len(d.label) for d in moving), default=1) * CHARACTER_WIDTH)
        roomy = self._rows == 1 or self._rows * self._columns <= 4
        # A stalled PE names the tiles that it waits for.
        longest_status = max(map(len, self.labels.values())) * TEXT_WIDTH + 10
        pe_width, feeder_width = math.ceil(max(116 if roomy else 96, longest_status)), 56
        for spot, contents in self._contents.items():
            if spot.column == EDGE:
                feeder_width = max(feeder_width, math.ceil(contents.width(96)))
            elif spot.column is not None or self._columns == 1:
                pe_width = max(pe_width, math.ceil(contents.width(_WIDEST_PE)))
        widths = {EDGE: feeder_width, None: self._columns * (pe_width + gap) - gap}
        pe_height, other_heights = 72, dict[int, int]()
        for spot, contents in self._contents.items():
            height = contents.height(widths.get(spot.column, pe_width))
            if 0 <= spot.row < self._rows:
                status = 0 if spot.column == EDGE else STATUS_HEIGHT
                pe_height = max(pe_height, TITLE_HEIGHT + height + status + 8)
            else:
                other_heights[spot.row] = max(other_heights.get(spot.row, 30), height + 11)
        columns = {spot.column for spot in self._members if spot.column is not None}
        rows = {spot.row for spot in self._members}
        return (
            Spacing(columns, pe_width, gap, {EDGE: feeder_width}),
            Spacing(rows, pe_height, 40 if roomy else 34, other_heights),
        )

    def _box(self, spot: GridSpot) -> Box:
        row, column = spot
        kind = self._kind(spot)
        if column is None:
            left, right = self._x.start(self._first_column(spot)), self._x.edge(self._last, 1)
        else:
            left, right = self._x.start(column), self._x.edge(column, 1)
        top, height = self._y.start(row), self._y.size(row)
        title = pe_name(self.place(spot)) if kind == "pe" else kind
        return Box(spot, kind, title, self._contents[spot], left, top, right - left, height)

    @property
    def _last(self) -> int:
        return self._columns - 1

    def _first_column(self, bar: GridSpot) -> int:
        feeders = any(spot.column == EDGE for spot in self._members)
        return EDGE if feeders and bar.row == INPUTS else 0

    def _route_all(self) -> dict[tuple[str, Place], Wire]:
        wires = {}
        for dataflow in self.dataflows:
            for channel in dataflow.channels:
                links = list(self.network.links(channel))
                ends = [
                    (self.spot(channel.sender, at.sender), self.spot(channel.receiver, at.receiver))
                    for at in links
                ]
                # A channel's copies are all drawn alike, so that they read as one bus.
                direct = all(self._has_straight_path(*pair) for pair in ends)
                for link, (sender, receiver) in zip(links, ends, strict=True):
                    if sender != receiver:
                        kind, corners = self._route(dataflow, link, sender, receiver, direct)
                        wire = Wire(dataflow, kind, tuple(corners), sender, receiver)
                        wires[channel.name, link.place] = wire
        return wires

    def _has_straight_path(self, sender: GridSpot, receiver: GridSpot) -> bool:
        """Whether a straight wire joins two boxes without crossing a third."""
        columns = {sender.column, receiver.column} - {None}
        if sender.row == receiver.row:
            return abs((sender.column or 0) - (receiver.column or 0)) == 1
        low, high = sorted((sender.row, receiver.row))
        between = (spot for spot in self._members if low < spot.row < high)
        blocked = any(not columns or spot.column in {None, *columns} for spot in between)
        return len(columns) <= 1 and not blocked

    def _route(
        self, dataflow: Dataflow, link: Link, sender: GridSpot, receiver: GridSpot, direct: bool
    ) -> tuple[str, list[XY]]:
        channel = link.channel
        if sender.column is None or receiver.column is None:
            return "bus", self._to_or_from_bar(dataflow, sender, receiver, direct)
        x, y = self._x, self._y
        (row, column), (to_row, to_column) = (sender.row, sender.column), receiver
        assert to_column is not None
        across, down = _side(to_column - column), _side(to_row - row)
        # On an array two PEs wide the link that wraps round also joins neighbours.
        opposite = tuple(-far for far in channel.offset)
        wraps = min(channel.offset) < 0 and any(c.offset == opposite for c in dataflow.channels)
        wraps &= all(self.network.array[axis] == 2 for axis, far in enumerate(opposite) if far)
        if direct and not wraps and row == to_row:
            pin = y.pin(row, (dataflow.name, across))
            return "link", [
                (x.edge(column, across), pin),
                (x.edge(to_column, _flip(across)), pin),
            ]
        if direct and not wraps:
            pin = x.pin(column, (dataflow.name, down))
            return "link", [(pin, y.edge(row, down)), (pin, y.edge(to_row, _flip(down)))]
        if channel.sender.site != channel.receiver.site:
            return "bus", self._broadcast(dataflow, (row, column), (to_row, to_column))
        if abs(to_row - row) == abs(to_column - column) == 1 and not wraps:
            start = x.edge(column, across), y.edge(row, down)
            return "link", [start, (x.edge(to_column, _flip(across)), y.edge(to_row, _flip(down)))]
        key = dataflow.name, channel.offset
        if column == to_column:
            corners = _around(y, x, (row, column), (to_row, to_column), (dataflow.name, 1), key)
            return "wrap", _swapped(corners)
        return "wrap", _around(x, y, (column, row), (to_column, to_row), (dataflow.name, 1), key)

    def _broadcast(
        self, dataflow: Dataflow, sender: tuple[int, int], receiver: tuple[int, int]
    ) -> list[XY]:
        key = dataflow.name, "broadcast"
        if sender[1] == receiver[1]:
            return _swapped(_alongside(self._y, self._x, sender, receiver, key))
        return _alongside(self._x, self._y, sender[::-1], receiver[::-1], key)

    def _to_or_from_bar(
        self, dataflow: Dataflow, sender: GridSpot, receiver: GridSpot, direct: bool
    ) -> list[XY]:
        x, y = self._x, self._y
        bar, other = (sender, receiver) if sender.column is None else (receiver, sender)
        key = dataflow.name, "from" if bar is sender else "to", bar.row
        facing = _side(other.row - bar.row)
        column, bar_edge = other.column, y.edge(bar.row, facing)
        if direct and column is None:
            middle = (x.start(0) + x.edge(self._last, 1)) / 2
            pin = middle + x.pin(0, key) - x.start(0) - x.size(0) / 2
            corners = [(pin, bar_edge), (pin, y.edge(other.row, _flip(facing)))]
        elif direct and column is not None:
            # A wire into a feeder lines up with the links that carry on from it.
            pin_key = (dataflow.name, 1) if other.row == EDGE else key
            pin = x.pin(column, pin_key)
            if column == EDGE:
                pin = self._edge_pin(dataflow, other)
            corners = [(pin, bar_edge), (pin, y.edge(other.row, _flip(facing)))]
        elif column is None or (
            bar.row > self._rows and GridSpot(self._rows, None) in self._members
        ):
            # Round the right of whatever lies between.
            outside, near = x.track(self._last, 1, key), y.track(bar.row, facing, key)
            landing = x.pin(self._last, key)
            beyond = y.track(other.row, _flip(facing), key)
            pin = x.pin(self._last if column is None else column, key)
            corners = [(landing, bar_edge), (landing, near), (outside, near), (outside, beyond)]
            corners += [(pin, beyond), (pin, y.edge(other.row, _flip(facing)))]
        else:
            side: Side = -1 if bar.row == INPUTS else 1
            track = x.track(column, side, key)
            pin = y.pin(other.row, (dataflow.name, 1) if column == EDGE else key)
            corners = [(track, bar_edge), (track, pin), (x.edge(column, side), pin)]
        return corners if bar is sender else corners[::-1]

    def _edge_pin(self, dataflow: Dataflow, feeder: GridSpot) -> float:
        held = self._members[feeder]
        names = [f.name for f in self.dataflows if any(c.receiver in held for c in f.channels)]
        share = 0.5
        if dataflow.name in names:
            share = (names.index(dataflow.name) + 1) / (len(names) + 1)
        return self._x.start(EDGE) + self._x.size(EDGE) * share


def _around(
    along: Spacing,
    beside: Spacing,
    sender: tuple[int, int],
    receiver: tuple[int, int],
    pin: object,
    track: object,
) -> list[XY]:
    """Out of the sender's far side, past the boxes between, and into the receiver's near side."""
    leaving, entering = beside.pin(sender[1], pin), beside.pin(receiver[1], pin)
    out, back = along.track(sender[0], 1, track), along.track(receiver[0], -1, track)
    passing = beside.track(receiver[1], -1, track)
    return [
        (along.edge(sender[0], 1), leaving),
        (out, leaving),
        (out, passing),
        (back, passing),
        (back, entering),
        (along.edge(receiver[0], -1), entering),
    ]


def _alongside(
    along: Spacing, beside: Spacing, sender: tuple[int, int], receiver: tuple[int, int], key: tuple
) -> list[XY]:
    """From a feeder onto a track that runs past a line of PEs, and off it into one of them."""
    leaving, out = beside.pin(sender[1], (key[0], 1)), along.track(sender[0], 1, key)
    passing, pin = beside.track(receiver[1], -1, key), along.pin(receiver[0], key)
    return [
        (along.edge(sender[0], 1), leaving),
        (out, leaving),
        (out, passing),
        (pin, passing),
        (pin, beside.edge(receiver[1], -1)),
    ]


def _swapped(corners: list[XY]) -> list[XY]:
    return [(second, first) for first, second in corners]


def _side(distance: int) -> Side:
    return 1 if distance > 0 else -1


def _flip(side: Side) -> Side:
    return _side(-side)
