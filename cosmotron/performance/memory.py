"""The memories behind the ports, which loaders and storers share."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable

import numpy as np

from cosmotron.performance.traffic import BusTraffic, Engine
from cosmotron.plan.machine import Machine

_REQUESTS_QUEUED = 3
"""Those that can wait between a loader and memory while the loader goes on."""


class Memory:
    def __init__(self, machine: Machine) -> None:
        self._latency = machine.memory_latency
        self._buses: dict[tuple[int, bool], _Server] = defaultdict(_Server)
        """For each port and direction."""
        self._requests: dict[int, _Places] = defaultdict(
            lambda: _Places(machine.memory_requests, machine.memory_latency)
        )
        self.bytes_read = self.bytes_written = 0

    def port(
        self, engine: Engine, traffic: BusTraffic, shares: bool = True
    ) -> Callable[[int, float], tuple[float, float]]:
        """Counts an engine's bytes, and gives a function that books a tile from its start on.

        That answers when the engine may go on, and when memory has taken all of the tile.
        Without `shares` it books only the engine's own places, and leaves the rest to the caller.
        """
        moved = int(traffic.lines.sum()) * engine.line_bytes
        self.bytes_read += moved * engine.loads
        self.bytes_written += moved * (not engine.loads)
        room, ports = _Server(self._latency), deque(engine.ports)
        bus_cycles = np.asarray(engine.bus_cycles(traffic.lines)).tolist()
        room_cycles = traffic.window.tolist()
        requests = (traffic.requests * engine.loads).astype(int).tolist()

        def reserve(tile: int, start: float) -> tuple[float, float]:
            served = room.reserve(start, room_cycles[tile])
            queued = asked = start
            for turn, port in enumerate(ports if shares else ()):
                served = max(
                    served, self._buses[port, engine.loads].reserve(start, bus_cycles[tile])
                )
                count = len(range(turn, requests[tile], len(ports)))
                cycles = bus_cycles[tile] * len(ports) * count / max(requests[tile], 1)
                times = self._requests[port].reserve(start, count, cycles)
                queued, asked = max(queued, times[0]), max(asked, times[1])
            ports.rotate(-requests[tile])
            return max(served, queued), max(served, asked)

        return reserve


class _Server:
    """Serves its users in turns, so a tile starts at once and ends late.

    It takes `slack` cycles of work without making anyone wait: a limit on the lines in flight
    holds nobody up until it is reached.
    """

    def __init__(self, slack: float = 0) -> None:
        self._slack, self._free = slack, 0.0

    def reserve(self, start: float, cycles: float) -> float:
        if not cycles:
            return start
        self._free = max(self._free, start) + cycles
        return self._free - self._slack


class _Places:
    """The places for outstanding requests. A request holds one until its last line has come."""

    def __init__(self, count: int, latency: int) -> None:
        self._latency = latency
        self._made = deque([0.0] * (_REQUESTS_QUEUED + 1), _REQUESTS_QUEUED + 1)
        self._free = deque([0.0] * count, count)

    def reserve(self, start: float, requests: int, cycles: float) -> tuple[float, float]:
        """For requests whose lines take `cycles`: when the last is queued, and when it is made."""
        if not requests:
            return start, start
        time = max(self._made[-1], start)
        for _ in range(requests):
            time = max(time, self._free[0]) + cycles / requests
            self._free.append(time + self._latency)
            self._made.append(time)
        return self._made[0], time
