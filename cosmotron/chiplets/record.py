"""What a simulation found."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from cosmotron.ir.network import Network, Place, Process
from cosmotron.ops.operation import Compute
from cosmotron.performance.timing import is_matrix_unit


class Span(NamedTuple):
    """One firing: from a tile's first beat to just after its last.

    Since its previous firing the process was `starved` of an operand, and then `blocked` by a
    full channel, for so many cycles. The channel is None where it did not wait.
    """

    process: str
    place: Place
    start: int
    end: int
    starved: int
    starved_on: str | None
    blocked: int
    blocked_on: str | None
    busy: int
    """The cycles of work. For the rest of the span, beats came or left more slowly."""


@dataclass(frozen=True)
class PeTime:
    """Cycles of a PE's matrix units or, where it has none, of its other operators.

    It is busy while any of them works, else blocked while any waits for room, else starved.
    After its last firing it is idle. The four add up to the run.
    """

    busy: int
    starved: int
    blocked: int
    idle: int


class MemoryBytes(NamedTuple):
    read: int
    written: int


@dataclass(frozen=True)
class LinkTraffic:
    """One copy of a channel between PEs, feeders, loaders and the drain."""

    channel: str
    sender: Place
    receiver: Place
    tiles: int
    bytes: int


@dataclass(frozen=True)
class Simulation:
    cycles: int
    spans: Sequence[Span]
    """In the order of their starts."""
    pes: Mapping[Place, PeTime]
    memory_bytes: MemoryBytes
    links: Sequence[LinkTraffic]
    outputs: Mapping[str, np.ndarray]
    """Empty in a run of timing only."""

    def summary(self) -> dict[str, Any]:
        """The figures as plain data."""
        return {
            "pe_cycles": [{"place": at, **asdict(time)} for at, time in self.pes.items()],
            "links": [asdict(link) for link in self.links],
        }


def working_units(network: Network) -> list[Process]:
    """The processes whose time counts as a PE's."""
    inside = [p for p in network.processes if len(p.site) == len(network.array)]
    units = [p for p in inside if is_matrix_unit(p)]
    return units or [p for p in inside if isinstance(p.operation, Compute)] or inside


def pe_times(network: Network, spans: Iterable[Span], cycles: int) -> dict[Place, PeTime]:
    names = {process.name for process in working_units(network)}
    firings: dict[Place, list[Span]] = {place: [] for place in np.ndindex(network.array)}
    for span in spans:
        if span.process in names:
            firings[span.place].append(span)
    times = {}
    for place, own in firings.items():
        working = [(span.start, span.start + span.busy) for span in own]
        waiting = [(s.start - s.blocked, s.end) for s in own if s.blocked_on]
        busy, held = _covered(working), _covered(working + waiting)
        end = max((span.end for span in own), default=0)
        times[place] = PeTime(busy, end - held, held - busy, cycles - end)
    return times


def _covered(intervals: Iterable[tuple[int, int]]) -> int:
    total = reached = 0
    for start, end in sorted(intervals):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return total
