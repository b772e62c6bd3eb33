"""The totals of each loader and storer, from a sample of its tiles."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cosmotron.ir.network import Nest, Process
from cosmotron.performance.steps import Steps, first_steps, sample
from cosmotron.performance.traffic import BusTraffic, Engine

_SAMPLES_PER_PLACE = 3000
_ROWS_IN_WINDOW = 1 << 15
_TRIPS_IN_A_BLOCK_STEP = 4


class Flow(NamedTuple):
    """The totals of one loader or storer over a run. From `bus` on, all are cycles."""

    process: Process
    ports: tuple[int, ...] = ()
    tiles: float = 0
    """The tiles that one copy moves."""
    bytes: float = 0
    bus: float = 0
    """The time that memory's bandwidth needs for the bytes, at each of the ports."""
    requests: float = 0
    """The time that memory's latency and its limit on open requests need."""
    engine: float = 0
    """The time that one copy of the DMA engine is busy."""
    latency: float = 0
    burst: float = 0
    """What a loader needs before every PE can start, or a storer for one block of results."""


def trips_kept(nest: Nest) -> int:
    """How many trips of each loop to sample, so that a nest's sample stays small."""
    long = sum(loop.maximum > 3 for loop in nest.loops)
    return min(max(round(_SAMPLES_PER_PLACE ** (1 / max(long, 1))), 4), 32)


def flow_of(engine: Engine, places: Steps, slowest_unit: float) -> Flow:
    """Scales the exact traffic of the first tiles to all of them.

    `slowest_unit` is the time for a tile of the slowest process in the engine's nest.
    """
    process, nest = engine.process, engine.process.nest
    steps = sample(nest, places, trips_kept(nest))
    steps = steps[steps.of(process.domain & process.present)]
    window = first_steps(nest, places[:1], max(_ROWS_IN_WINDOW // engine.stream.tile.rows, 64))
    window = window[window.of(process.domain)]
    window = window if len(window) else steps[:64]
    if not len(window):
        return Flow(process)
    traffic = engine.traffic(window)
    scale = steps.weights @ engine.elements(steps) / max(engine.elements(window).sum(), 1)
    lines, requests = traffic.lines.sum() * scale, traffic.requests.sum() * scale
    limits = engine.bus_cycles(traffic.lines), engine.request_cycles(traffic.requests)
    each = np.array([*limits, np.maximum(traffic.cycles, slowest_unit)])
    together = ("pe",) if engine.loads else ("pe", "inner")
    inner = [loop for loop in nest.loops if loop.role in together]
    outer = (window.values[loop.counter] for loop in nest.loops if loop not in inner)
    burst = np.all([values == values[0] for values in outer] or [each[0] >= 0], axis=0)
    bus, asking = float(engine.bus_cycles(lines)), float(engine.request_cycles(requests))
    moving = max(traffic.cycles.mean() * steps.weights.sum(), traffic.window.sum() * scale)
    at_once = each[:, burst].sum(axis=1).max() - each[-1, 0]
    if (geometry := engine.dma.elements).panel and not engine.loads:
        stretch = max(_bunching(engine, traffic), 1)
        moving, bus = stretch * moving, stretch * bus
        at_once = max(at_once, engine.bus_cycles(min(lines, geometry.first_lines)))
    return Flow(
        process,
        engine.ports,
        tiles=steps.weights.sum() / places.weights.sum(),
        bytes=lines * engine.line_bytes,
        bus=bus,
        requests=asking,
        engine=moving / places.weights.sum(),
        latency=engine.latency(traffic),
        burst=at_once,
    )


def _bunching(engine: Engine, traffic: BusTraffic) -> float:
    """The factor by which a panel slows a storer, from a replay of its first tiles.

    The bus idles until runs close, and then the storer waits for the bus.
    """
    geometry, writing = engine.dma.elements, np.asarray(engine.bus_cycles(traffic.lines))
    slack = float(engine.bus_cycles(geometry.spare_runs * geometry.burst_lines))
    gathered = written = 0.0
    for cycles, bus in zip(traffic.cycles.tolist(), writing.tolist(), strict=True):
        gathered = max(gathered + cycles, written - slack)
        written = max(written, gathered) + bus
    return gathered / max(writing.sum(), traffic.cycles.sum())


def busiest_port(flows: Sequence[Flow], cycles: Callable[[Flow], float]) -> float:
    """The most that the flows of any one port add up to."""
    ports = {port for flow in flows for port in flow.ports}
    return max((sum(cycles(f) for f in flows if port in f.ports) for port in ports), default=0)


def transfer_cycles(flows: Sequence[Flow], nest: Nest, depth: int, trips: Steps) -> np.ndarray:
    """The least time of each trip of `nest`'s first `depth` loops, for the tiles that it moves.

    A flow counts at the deepest loop outside the blocks that it shares with `nest`.
    """
    trips = Steps({**trips.values, "trip.number": np.arange(len(trips))}, np.ones(len(trips)))
    engine = np.zeros(len(trips))
    shared: dict[tuple[int, str], np.ndarray] = defaultdict(lambda: np.zeros(len(trips)))
    for flow in flows:
        if not flow.tiles or _shared_loops(flow.process.nest, nest) != depth:
            continue
        tiles = trips
        for loop in flow.process.nest.loops[depth:]:
            tiles = tiles.repeated(loop.counter, tiles.trips(loop), _TRIPS_IN_A_BLOCK_STEP)
        moved = tiles.weights * tiles.of(flow.process.domain) / flow.tiles
        share = np.bincount(tiles.values["trip.number"], moved, len(trips))
        for port in flow.ports:
            shared[port, "reads" if flow.process.output else "writes"] += share * flow.bus
            shared[port, "requests"] += share * flow.requests
        np.maximum(engine, share * flow.engine, out=engine)
    return np.max([engine, *shared.values()], axis=0)


def _shared_loops(one: Nest, other: Nest) -> int:
    """How many loops, from the outermost down to the block, two nests have in common."""
    pairs = zip(one.loops, other.loops, strict=False)
    same = [a.counter == b.counter and a.role != "inner" for a, b in pairs]
    return [*same, False].index(False)
