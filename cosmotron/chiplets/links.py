"""Channels, as the times at which each tile's first and last beats enter and leave them.

A method answers None while the time depends on an event that has not happened yet. The caller
then waits for `changed`.
"""

from __future__ import annotations

from bisect import bisect_right
from typing import Any

import simpy

from cosmotron.performance.extents import Extent
from cosmotron.performance.timing import ChannelTiming


class Watched:
    def __init__(self, env: simpy.Environment) -> None:
        self._env = env
        self._event: simpy.Event | None = None

    def changed(self) -> simpy.Event:
        self._event = self._event or self._env.event()
        return self._event

    def notify(self) -> None:
        if self._event:
            self._event.succeed()
            self._event = None


class Queue(Watched):
    """In order and bounded in beats. A beat enters once the one `depth` before it has left."""

    def __init__(
        self, env: simpy.Environment, name: str, timing: ChannelTiming, reader: float
    ) -> None:
        super().__init__(env)
        self.name, self.timing = name, timing
        self.tiles = 0
        self._beat_cycles = reader / timing.beats
        self._firsts: list[float] = []
        self._lasts: list[float] = []
        self._first_reads: list[float] = []
        self._last_reads: list[float] = []
        self._values: dict[int, Any] = {}
        self._extents: list[Extent] = []
        self._starts = [0]
        """The beats before each tile."""

    def _room(self, beat: int) -> float | None:
        starts = self._starts
        beat += starts[self.tiles] - self.timing.depth
        if beat < 0:
            return 0
        tile = bisect_right(starts, beat) - 1
        if tile >= len(self._first_reads):
            return None
        beat, beats = beat - starts[tile], starts[tile + 1] - starts[tile]
        first, release = self._first_reads[tile], self.timing.release
        if beat == 0 or tile == self.tiles:
            # The tile is longer than the queue, and leaves at its reader's pace as it enters.
            return first + beat * self._beat_cycles + release
        if tile >= len(self._last_reads):
            return None
        return first + (self._last_reads[tile] - first) * beat / (beats - 1) + release

    def first_room(self, slot: int) -> float | None:
        return self._room(0)

    def last_room(self, moved: float) -> float | None:
        return self._room(round(self.timing.beats * moved) - 1)

    def send_first(self, time: float, slot: int, extent: Extent) -> None:
        self._extents.append(extent)
        self._starts.append(self._starts[-1] + round(self.timing.beats * extent.moved))
        self._firsts.append(time + self.timing.first)
        self.notify()

    def send_last(self, time: float, slot: int, value: Any) -> None:
        self._lasts.append(time + self.timing.last)
        self._values[self.tiles] = value
        self.tiles += 1
        self.notify()

    def first_arrival(self, slot: int) -> float | None:
        tile = len(self._last_reads)
        return self._firsts[tile] if tile < len(self._firsts) else None

    def extent(self, slot: int) -> Extent:
        """That of the tile whose first beat has arrived."""
        return self._extents[len(self._last_reads)]

    def last_arrival(self) -> float | None:
        tile = len(self._last_reads)
        return self._lasts[tile] if tile < len(self._lasts) else None

    def take_first(self, time: float) -> None:
        self._first_reads.append(time)
        self.notify()

    def take_last(self, time: float, slot: int, release: bool) -> Any:
        self._last_reads.append(time)
        self.notify()
        return self._values.pop(len(self._last_reads) - 1)


class Slots(Watched):
    """Whole tiles. One can be read once its last beat is in, until a read releases it."""

    def __init__(self, env: simpy.Environment, name: str, timing: ChannelTiming) -> None:
        super().__init__(env)
        self.name, self.timing = name, timing
        self.tiles = 0
        self._free: dict[int, float] = {}
        self._full: dict[int, tuple[float, Any]] = {}
        self._extents: dict[int, Extent] = {}

    def first_room(self, slot: int) -> float | None:
        return None if slot in self._full else self._free.get(slot, 0)

    def last_room(self, moved: float) -> float:
        return 0

    def send_first(self, time: float, slot: int, extent: Extent) -> None:
        self._extents[slot] = extent

    def send_last(self, time: float, slot: int, value: Any) -> None:
        self._full[slot] = time + self.timing.last, value
        self.tiles += 1
        self.notify()

    def first_arrival(self, slot: int) -> float | None:
        return self._full[slot][0] if slot in self._full else None

    def extent(self, slot: int) -> Extent:
        return self._extents[slot]

    def last_arrival(self) -> float:
        return 0

    def take_first(self, time: float) -> None:
        """The slot stays full."""

    def take_last(self, time: float, slot: int, release: bool) -> Any:
        if not release:
            return self._full[slot][1]
        # The last beat left the slot before it reached the reader, and the next tile's first may
        # already be waiting at the slot, so the way there and onward takes none of its time.
        self._free[slot] = time + 2 - self.timing.last
        self.notify()
        return self._full.pop(slot)[1]


Link = Queue | Slots
