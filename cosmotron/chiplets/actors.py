"""The SimPy processes: actors that move tiles, and the sequencers that command them."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import simpy

from cosmotron.chiplets.links import Link, Watched
from cosmotron.chiplets.record import Span
from cosmotron.ir.network import Place
from cosmotron.performance.extents import Extent
from cosmotron.performance.timing import START_CYCLES
from cosmotron.plan.commands import CommandQueue

Events = Generator[simpy.Event, None, None]


class Firing(NamedTuple):
    sources: Sequence[tuple[Link, int, bool]]
    """Each with the slot to read, and whether to release it."""
    sinks: Sequence[tuple[Link, int]]
    cycles: float
    extent: Extent = Extent(1, 1)
    """That of a tile that it makes or loads."""


class Work(NamedTuple):
    """What a unit makes of operands of some extents, with the `Timing` that they give it."""

    extent: Extent
    cycles: float
    lead: float


@dataclass
class Commands:
    """A process's queue of commands."""

    sequencer: Sequencer
    steps: list[int]
    """The step of the nest at which each is issued."""
    depth: int
    latency: int
    needed: float
    """How long after a firing's start its command must be there."""
    kept: float
    """How long after a firing's end its command leaves the queue."""
    left: list[float]


class Sequencer(Watched):
    """Takes one step of a nest every `interval` cycles, while no queue of commands is full."""

    def __init__(self, env: simpy.Environment, steps: int, interval: int) -> None:
        super().__init__(env)
        self.times: list[float] = [START_CYCLES + interval - 1]
        self._steps, self._interval = steps, interval
        self._queues: list[Commands] = []
        self.taken = Watched(env)

    def queue(
        self, steps: np.ndarray, plan: CommandQueue, needed: float, kept: float, held: int = 0
    ) -> Commands:
        """Adds a queue with a command for each of `steps`. Its reader takes in `held` more."""
        depth = plan.capacity + held
        self._queues.append(Commands(self, steps.tolist(), depth, plan.latency, needed, kept, []))
        return self._queues[-1]

    def run(self) -> Events:
        full = sorted(
            (step, number, oldest)
            for number, queue in enumerate(self._queues)
            for oldest, step in enumerate(queue.steps[queue.depth - 1 :])
        )
        earliest = 0.0
        for step, number, oldest in full:
            if step >= len(self.times):
                self._advance(step + 1, earliest)
            left = self._queues[number].left
            while oldest >= len(left):
                yield self.taken.changed()
            earliest = max(earliest, left[oldest] + 1 + (self._interval > 1))
        self._advance(self._steps, earliest)

    def _advance(self, steps: int, earliest: float) -> None:
        first = max(self.times[-1] + self._interval, earliest)
        self.times += [first + count * self._interval for count in range(steps - len(self.times))]
        self.notify()


@dataclass
class Actor:
    """Simulates one copy of a process, or a part of it: an operand buffer, fetcher or combiner.

    In each firing it takes a tile from each source and gives one to each sink. Only the times of
    a tile's first and last beats are worked out.
    """

    name: str
    place: Place
    firings: Iterable[Firing]
    work: Callable[[tuple[Extent, ...]], Work] | None = None
    """Replaces the cycles and the extent of each firing, by those of its operands."""
    commands: Commands | None = None
    spans: list[Span] | None = None
    result: Callable[[int, list[Any]], Any] | None = None
    """Gives the value of a firing from its operands. By default it is the first of them."""
    reserve: Callable[[int, float], tuple[float, float]] | None = None
    """Books a firing's share of memory from a time on: see `Memory.port`."""
    transfer: (
        Callable[[int, float, float], Generator[simpy.Event, None, tuple[float, float]]] | None
    ) = None
    """Moves a firing's tile to or from a DRAM between two times: see `dram.transfer`."""
    turn: Callable[[float, float], Generator[simpy.Event, None, float]] | None = None
    """Waits for a pool of multipliers: see `Turns.take`."""
    renames: bool = False
    """Whether the sink takes the source's name, as an operand's buffer does."""
    end: float = -1
    served: float = 0
    """When memory has taken all of the last tile."""
    finished: bool = False

    def run(self, env: simpy.Environment) -> Events:
        commands = self.commands
        for number, (sources, sinks, cycles, extent) in enumerate(self.firings):
            free = ready = self.end + 1
            starved_on = blocked_on = None
            if commands:
                step, times = commands.steps[number], commands.sequencer.times
                while step >= len(times):
                    yield commands.sequencer.changed()
                if (given := times[step] + commands.latency - commands.needed) > ready:
                    ready, starved_on = given, "commands"
            for link, slot, _ in sources:
                while (time := link.first_arrival(slot)) is None:
                    yield link.changed()
                if time > ready:
                    ready, starved_on = time, link.name
            start, lead = ready, 0.0
            if self.work:
                extents = tuple([link.extent(slot) for link, slot, _ in sources])
                extent, cycles, lead = self.work(extents)
            for link, slot in sinks:
                while (time := link.first_room(slot)) is None:
                    yield link.changed()
                if time - lead > start:
                    start, blocked_on = time - lead, link.name
            for link, _ in sinks if self.turn else ():
                while (time := link.last_room(1)) is None:
                    yield link.changed()
                if time > start:
                    start, blocked_on = time, link.name

            if start > env.now:
                yield env.timeout(start - env.now)
            if self.turn and (granted := (yield from self.turn(start, cycles))) > start:
                if not blocked_on:
                    ready, starved_on = granted, "multipliers"
                start = granted
            end = start + cycles - 1
            for link, _, _ in sources:
                link.take_first(start)
            for link, slot in sinks:
                link.send_first(start + lead, slot, extent)
                end = max(end, start + link.timing.cycles * extent.moved - 1)
            released, served = self.reserve(number, start) if self.reserve else (start, start)
            end = max(end, released - 1)
            for link, _, _ in sources:
                while (time := link.last_arrival()) is None:
                    yield link.changed()
                if time > end:
                    end = time
            for link, _ in sinks:
                while (time := link.last_room(extent.moved)) is None:
                    yield link.changed()
                if time > end:
                    end, blocked_on = time, link.name
            if self.transfer:
                asked, moved = yield from self.transfer(number, start, end)
                end, served = max(end, asked - 1), max(served, moved)
            self.served = served

            # The last beat's time is announced as soon as it is certain.
            operands = [link.take_last(end, slot, release) for link, slot, release in sources]
            value = self.result(number, operands) if self.result else operands and operands[0]
            for link, slot in sinks:
                link.send_last(max(end, served - 1), slot, value)
                if self.renames:
                    link.name = sources[0][0].name
            if commands:
                commands.left.append(end + commands.kept)
                commands.sequencer.taken.notify()
            if self.spans is not None:
                first, after = int(start), int(end) + 1
                starved, blocked = int(ready) - int(free), first - int(ready)
                waits = starved, starved_on, blocked, blocked_on
                busy = min(int(cycles), after - first)
                self.spans.append(Span(self.name, self.place, first, after, *waits, busy))
            self.end = end
        self.finished = True
