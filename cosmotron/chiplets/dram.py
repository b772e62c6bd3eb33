"""The bus, the banks and the refresh of a DRAM, by the rules of `sim/memory_timing.h`."""

from collections import deque
from collections.abc import Generator, Iterator

import simpy

from cosmotron.performance.traffic import BusTraffic, Engine
from cosmotron.plan.machine import Machine


class Dram:
    """Serves bursts in the order in which they come.

    How those of different engines interleave decides the turns of the bus and the misses of rows,
    so each burst is an event of its own.
    """

    def __init__(self, env: simpy.Environment, machine: Machine) -> None:
        self._env, self._machine = env, machine
        self._places = [deque([0.0], machine.memory_requests) for _ in range(2)]
        """When each of the latest reads, and of the latest writes, is answered."""
        self._turns = [simpy.Resource(env) for _ in range(2)]
        """Engines that wait for a place take turns, as they do at the master."""
        self._bus_free = [0.0, 0.0]
        self._last_wrote = False
        self._banks: list[tuple[int | None, float]] = [(None, 0)] * machine.memory_banks
        """The open row of each, and when it may open another."""

    def serve(
        self, time: float, row: int, cycles: float, writes: bool
    ) -> Generator[simpy.Event, None, tuple[float, float]]:
        """Waits for a place for a burst. Gives when it got one, and when it has been served."""
        places = self._places[writes]
        with self._turns[writes].request() as turn:
            yield turn
            if len(places) == places.maxlen and (time := max(time, places[0])) > self._env.now:
                yield self._env.timeout(time - self._env.now)
            served = self._book(time, row, cycles, writes)
            places.append(served + (1 if writes else self._machine.memory_latency))
        return time, served

    def _book(self, time: float, row: int, cycles: float, writes: bool) -> float:
        """When a burst that comes at `time`, and takes the bus for `cycles`, has ended."""
        machine, banks = self._machine, self._banks
        bus = writes and machine.memory_turnaround is None
        turn = (machine.memory_turnaround or 0) * (writes != self._last_wrote)
        start = max(time, self._bus_free[bus] + turn)
        if banks and (bank := banks[row % len(banks)])[0] != row:
            opens = self._after_refresh(max(start, bank[1]))
            banks[row % len(banks)] = row, opens + machine.memory_row_cycle
            start = opens + machine.memory_row_miss
        end = self._after_refresh(start) + cycles
        self._bus_free[bus], self._last_wrote = end, writes
        return end

    def _after_refresh(self, time: float) -> float:
        left = self._machine.memory_refresh_interval - time % self._machine.memory_refresh_interval
        return time + left if left <= self._machine.memory_refresh else time


def transfer(
    env: simpy.Environment,
    drams: Iterator[Dram],
    engine: Engine,
    traffic: BusTraffic,
    tile: int,
    start: float,
    end: float,
) -> Generator[simpy.Event, None, tuple[float, float]]:
    """Makes a tile's requests of `drams` in turn, evenly from `start` to `end` unless held up.

    Gives when the last one is made, and when all have been served.
    """
    rows = traffic.dram_rows[tile]
    cycles = float(traffic.lines[tile]) * engine.line_bytes / engine.machine.memory_bandwidth
    time, last = start - 1, start
    for number, row in enumerate(rows):
        time = max(time + 1, start + number * (end + 1 - start) / len(rows))
        if time > env.now:
            yield env.timeout(time - env.now)
        time, served = yield from next(drams).serve(time, row, cycles / len(rows), not engine.loads)
        last = max(last, served)
    return time + 1, last
