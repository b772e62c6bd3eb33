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
from cosmotron.view.axis import Axis, Side
from cosmotron.view.flows import Flow, flows

Point = tuple[float, float]

INPUTS, EDGE = -2, -1
CHARACTER_WIDTH = 7.3
"""Of the picture's monospaced labels."""
LONGEST_LABEL = 10


class Cell(NamedTuple):
    row: int
    column: int | None
    """None for a bar as wide as the array."""


@dataclass(frozen=True)
class Box:
    cell: Cell
    kind: str
    """pe, feeder, shared or memory."""
    title: str
    processes: tuple[Process, ...]
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class Wire:
    flow: Flow
    kind: str
    """link (to a neighbour), wrap (to a distant PE) or bus (one to many, or many to one)."""
    points: tuple[Point, ...]
    sender: Cell
    receiver: Cell


class Layout:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.flows = flows(network)
        array = network.array
        self._across = 0 if array[-1] == 1 else len(array) - 1
        """The axis that runs from left to right. A line of PEs always does."""
        self._columns = array[self._across]
        self._rows = math.prod(array) // self._columns
        self._members: dict[Cell, list[Process]] = {}
        for process in network.processes:
            for place in network.places(process):
                self._members.setdefault(self.cell(process, place), []).append(process)
        for row in range(self._rows):
            for column in range(self._columns):
                self._members.setdefault(Cell(row, column), [])
        self._x, self._y = self._axes()
        self._route_all()  # Reserves lanes and tracks, which moves the boxes.
        self.wires = self._route_all()
        """The wire of each copy of a channel that leaves its box, by channel name and place."""
        cells = sorted(self._members, key=lambda cell: (cell.row, cell.column or 0))
        self.boxes = [self._box(cell) for cell in cells]
        self.width, self.height = self._x.length, self._y.length

    def cell(self, process: Process, place: Place) -> Cell:
        """The box that holds one copy of a process."""
        if isinstance(process.operation, Load):
            return Cell(INPUTS, None)
        if isinstance(process.operation, Store) and not process.site:
            return Cell(self._rows + 1, None)
        if not process.site and not self._feeds(process):
            return Cell(self._rows, None)
        at = dict(zip(process.site, place, strict=True))
        row = at.get(1 - self._across, EDGE) if len(self.network.array) > 1 else 0
        return Cell(row, at.get(self._across, EDGE))

    def place(self, cell: Cell) -> Place:
        """The coordinates of the PE in a cell."""
        assert cell.column is not None
        place = (cell.row, cell.column) if self._across else (cell.column, cell.row)
        return place[: len(self.network.array)]

    def _feeds(self, process: Process) -> bool:
        if not isinstance(process.operation, Forward):
            return False
        return all(isinstance(c.sender.operation, Load) for c in self.network.incoming(process, 0))

    def _axes(self) -> tuple[Axis, Axis]:
        longest = max((len(flow.name) for flow in self.flows), default=1)
        label = round(min(longest, LONGEST_LABEL) * CHARACTER_WIDTH)
        roomy = self._rows == 1 or self._rows * self._columns <= 4
        columns = {cell.column for cell in self._members if cell.column is not None}
        thin_rows = dict.fromkeys((INPUTS, EDGE, self._rows, self._rows + 1), 30)
        rows = {cell.row for cell in self._members}
        kept = sum(len(flow.name) * CHARACTER_WIDTH + 13 for flow in self.flows if flow.stays)
        width = min(max(116 if roomy else 96, math.ceil(kept) + 12), 170)
        return (
            Axis(columns, width, 38 + label, {EDGE: max(56, label + 20)}),
            Axis(rows, 96 if roomy else 72, 40 if roomy else 34, thin_rows),
        )

    def _box(self, cell: Cell) -> Box:
        row, column = cell
        if column is None:
            kind = title = "shared" if row == self._rows else "memory"
            left, right = self._x.start(self._first_column(cell)), self._x.edge(self._last, 1)
        else:
            kind, title = "feeder", "feeder"
            if EDGE not in cell:
                kind, title = "pe", "PE " + ",".join(map(str, self.place(cell)))
            left, right = self._x.start(column), self._x.edge(column, 1)
        top, height = self._y.start(row), self._y.size(row)
        return Box(cell, kind, title, tuple(self._members[cell]), left, top, right - left, height)

    @property
    def _last(self) -> int:
        return self._columns - 1

    def _first_column(self, bar: Cell) -> int:
        feeders = any(cell.column == EDGE for cell in self._members)
        return EDGE if feeders and bar.row == INPUTS else 0

    def _route_all(self) -> dict[tuple[str, Place], Wire]:
        wires = {}
        for flow in self.flows:
            for channel in flow.channels:
                links = list(self.network.links(channel))
                ends = [
                    (self.cell(channel.sender, at.sender), self.cell(channel.receiver, at.receiver))
                    for at in links
                ]
                # A channel's copies are all drawn alike, so that they read as one bus.
                direct = all(self._in_sight(*pair) for pair in ends)
                for link, (sender, receiver) in zip(links, ends, strict=True):
                    if sender != receiver:
                        kind, points = self._route(flow, link, sender, receiver, direct)
                        wire = Wire(flow, kind, tuple(points), sender, receiver)
                        wires[channel.name, link.place] = wire
        return wires

    def _in_sight(self, sender: Cell, receiver: Cell) -> bool:
        """Whether a straight wire joins two boxes without crossing a third."""
        columns = {sender.column, receiver.column} - {None}
        if sender.row == receiver.row:
            return abs((sender.column or 0) - (receiver.column or 0)) == 1
        low, high = sorted((sender.row, receiver.row))
        between = (cell for cell in self._members if low < cell.row < high)
        blocked = any(not columns or cell.column in {None, *columns} for cell in between)
        return len(columns) <= 1 and not blocked

    def _route(
        self, flow: Flow, link: Link, sender: Cell, receiver: Cell, direct: bool
    ) -> tuple[str, list[Point]]:
        channel = link.channel
        if sender.column is None or receiver.column is None:
            return "bus", self._to_or_from_bar(flow, sender, receiver, direct)
        x, y = self._x, self._y
        (row, column), (to_row, to_column) = (sender.row, sender.column), receiver
        assert to_column is not None
        across, down = _side(to_column - column), _side(to_row - row)
        # On an array two PEs wide the link that wraps round also joins neighbours.
        opposite = tuple(-far for far in channel.offset)
        wraps = min(channel.offset) < 0 and any(c.offset == opposite for c in flow.channels)
        wraps &= all(self.network.array[axis] == 2 for axis, far in enumerate(opposite) if far)
        if direct and not wraps and row == to_row:
            lane = y.lane(row, (flow.name, across))
            return "link", [
                (x.edge(column, across), lane),
                (x.edge(to_column, _flip(across)), lane),
            ]
        if direct and not wraps:
            lane = x.lane(column, (flow.name, down))
            return "link", [(lane, y.edge(row, down)), (lane, y.edge(to_row, _flip(down)))]
        if channel.sender.site != channel.receiver.site:
            return "bus", self._broadcast(flow, (row, column), (to_row, to_column))
        if abs(to_row - row) == abs(to_column - column) == 1 and not wraps:
            start = x.edge(column, across), y.edge(row, down)
            return "link", [start, (x.edge(to_column, _flip(across)), y.edge(to_row, _flip(down)))]
        key = flow.name, channel.offset
        if column == to_column:
            points = _around(y, x, (row, column), (to_row, to_column), (flow.name, 1), key)
            return "wrap", _swapped(points)
        return "wrap", _around(x, y, (column, row), (to_column, to_row), (flow.name, 1), key)

    def _broadcast(
        self, flow: Flow, sender: tuple[int, int], receiver: tuple[int, int]
    ) -> list[Point]:
        key = flow.name, "broadcast"
        if sender[1] == receiver[1]:
            return _swapped(_alongside(self._y, self._x, sender, receiver, key))
        return _alongside(self._x, self._y, sender[::-1], receiver[::-1], key)

    def _to_or_from_bar(
        self, flow: Flow, sender: Cell, receiver: Cell, direct: bool
    ) -> list[Point]:
        x, y = self._x, self._y
        bar, other = (sender, receiver) if sender.column is None else (receiver, sender)
        key = flow.name, "from" if bar is sender else "to", bar.row
        facing = _side(other.row - bar.row)
        column, shore = other.column, y.edge(bar.row, facing)
        if direct and column is None:
            middle = (x.start(0) + x.edge(self._last, 1)) / 2
            lane = middle + x.lane(0, key) - x.start(0) - x.size(0) / 2
            points = [(lane, shore), (lane, y.edge(other.row, _flip(facing)))]
        elif direct and column is not None:
            # A wire into a feeder lines up with the links that carry on from it.
            lane_key = (flow.name, 1) if other.row == EDGE else key
            lane = x.lane(column, lane_key)
            if column == EDGE:
                lane = self._edge_lane(flow, other)
            points = [(lane, shore), (lane, y.edge(other.row, _flip(facing)))]
        elif column is None or (bar.row > self._rows and Cell(self._rows, None) in self._members):
            # Round the right of whatever lies between.
            outside, near = x.track(self._last, 1, key), y.track(bar.row, facing, key)
            landing = x.lane(self._last, key)
            beyond = y.track(other.row, _flip(facing), key)
            lane = x.lane(self._last if column is None else column, key)
            points = [(landing, shore), (landing, near), (outside, near), (outside, beyond)]
            points += [(lane, beyond), (lane, y.edge(other.row, _flip(facing)))]
        else:
            side: Side = -1 if bar.row == INPUTS else 1
            track = x.track(column, side, key)
            lane = y.lane(other.row, (flow.name, 1) if column == EDGE else key)
            points = [(track, shore), (track, lane), (x.edge(column, side), lane)]
        return points if bar is sender else points[::-1]

    def _edge_lane(self, flow: Flow, feeder: Cell) -> float:
        held = self._members[feeder]
        names = [f.name for f in self.flows if any(c.receiver in held for c in f.channels)]
        share = (names.index(flow.name) + 1) / (len(names) + 1) if flow.name in names else 0.5
        return self._x.start(EDGE) + self._x.size(EDGE) * share


def _around(
    along: Axis,
    beside: Axis,
    sender: tuple[int, int],
    receiver: tuple[int, int],
    lane: object,
    track: object,
) -> list[Point]:
    """Out of the sender's far side, past the boxes between, and into the receiver's near side."""
    leaving, entering = beside.lane(sender[1], lane), beside.lane(receiver[1], lane)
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
    along: Axis, beside: Axis, sender: tuple[int, int], receiver: tuple[int, int], key: tuple
) -> list[Point]:
    """From a feeder onto a track that runs past a line of PEs, and off it into one of them."""
    leaving, out = beside.lane(sender[1], (key[0], 1)), along.track(sender[0], 1, key)
    passing, lane = beside.track(receiver[1], -1, key), along.lane(receiver[0], key)
    return [
        (along.edge(sender[0], 1), leaving),
        (out, leaving),
        (out, passing),
        (lane, passing),
        (lane, beside.edge(receiver[1], -1)),
    ]


def _swapped(points: list[Point]) -> list[Point]:
    return [(second, first) for first, second in points]


def _side(distance: int) -> Side:
    return 1 if distance > 0 else -1


def _flip(side: Side) -> Side:
    return _side(-side)
