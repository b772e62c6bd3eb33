"""Cycles and memory traffic from a small sample of each loop, so that size costs no time.

Every PE, shared unit and direction of memory needs some time for its work. The run takes the
longest of these, with the time before that resource can start and after it has finished.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from cosmotron.chiplets import timing
from cosmotron.chiplets.machine import Machine
from cosmotron.chiplets.steps import Steps, first_steps, sample
from cosmotron.chiplets.traffic import Engine
from cosmotron.explore.footprint import Resources, resources
from cosmotron.explore.paths import Paths, carried_indices
from cosmotron.ops.operation import Load, Store
from cosmotron.schedule.network import Nest, Network, Process

_RECURRENCE = "recurrence latency"
_SAMPLES_A_PLACE = 3000
_PLACES_AN_AXIS = 4
_ROWS_IN_WINDOW = 1 << 15


@dataclass(frozen=True)
class Estimate:
    """A model's figures for one problem."""

    cycles: int
    bytes_read: int
    bytes_written: int
    bottleneck: str
    """The unit, recurrence or side of memory that takes longest."""
    resources: Resources

    def to_json(self) -> dict[str, Any]:
        return {"source": "model", **asdict(self)}


def estimate(
    network: Network, sizes: Mapping[str, int] | None = None, machine: Machine | None = None
) -> Estimate:
    """`sizes` replace the system's run-time sizes; derived ones must be given too."""
    model = _Model(network, network.system.symbol_values(sizes), machine or Machine())
    worst = max(model.bounds(), key=lambda bound: bound.cycles)
    return Estimate(
        cycles=round(worst.cycles + model.latency),
        bytes_read=round(sum(flow.bytes for flow in model.loads)),
        bytes_written=round(sum(flow.bytes for flow in model.stores)),
        bottleneck=worst.name,
        resources=resources(network),
    )


class _Bound(NamedTuple):
    name: str
    cycles: float


class _Flow(NamedTuple):
    """The totals of one loader or storer. All but the first two are cycles."""

    process: Process
    bytes: float
    bus: float
    requests: float
    engine: float
    latency: float
    burst: float
    """What a loader needs before every PE can start, or a storer for one block of results."""


class _Model:
    def __init__(self, network: Network, symbols: Mapping[str, int], machine: Machine) -> None:
        self.network, self.symbols, self.machine = network, symbols, machine
        self.paths = Paths(network, machine)
        self.members = {
            nest.name: [p for p in network.processes if p.nest.name == nest.name]
            for nest in network.nests
        }
        self.loads, self.stores = (
            [self._flow(p) for p in network.processes if isinstance(p.operation, kind)]
            for kind in (Load, Store)
        )
        memory = (max((f.latency for f in side), default=0) for side in (self.loads, self.stores))
        self.latency = timing.START_CYCLES + sum(memory) + self.paths.through + timing.FINISH_CYCLES
        self.block_cycles = self.round_cycles = 0.0

    def bounds(self) -> Iterator[_Bound]:
        fill = sum(flow.burst for flow in self.loads)
        drain = sum(flow.burst for flow in self.stores)
        array = self._array()
        # The last results leave while the PEs work on their last round.
        tail = max(drain - self.round_cycles, 0)
        if self.network.system.mapping.buffers == 1:
            # With no spare buffer, a tile is loaded only after the one before it was used.
            fill += max((flow.engine for flow in self.loads), default=0)
        yield _Bound(array.name, fill + array.cycles + tail)
        for nest in self.network.nests:
            if len(nest.site) < len(self.network.array):
                steps = sample(nest, self._places(nest, 1), _trips_kept(nest))
                work = steps.weights @ self._work(nest, steps)
                yield _Bound(self._names(nest)[work.argmax()], work.max() + tail)
        for side, flows, extra in (
            ("reads", self.loads, self.round_cycles + tail),
            ("writes", self.stores, fill + max(self.block_cycles - self.round_cycles, 0)),
        ):
            yield _Bound(f"memory {side}", sum(flow.bus for flow in flows) + extra)
            yield _Bound("memory requests", sum(flow.requests for flow in flows) + extra)
            yield from (_Bound(f"unit {flow.process.name}", flow.engine + extra) for flow in flows)

    def _places(self, nest: Nest, most: int) -> Steps:
        places = Steps.single(self.symbols)
        for axis in nest.site:
            count = np.full(len(places), self.network.array[axis] if most > 1 else 1)
            places = places.repeated(self.network.coordinates[axis], count, max(most, 3))
        return places

    def _names(self, nest: Nest) -> list[str]:
        return [*(f"unit {p.name}" for p in self._by_interest(nest)), f"sequencer {nest.name}"]

    def _by_interest(self, nest: Nest) -> list[Process]:
        """Operators first, so that they and not routers are named in a tie."""
        return sorted(self.members[nest.name], key=lambda p: not timing.is_matrix_unit(p))

    def _work(self, nest: Nest, steps: Steps) -> np.ndarray:
        """The cycles of each process, and of the sequencer, at each step."""
        columns = [
            steps.of(p.domain & p.present) * self._cycles(p) for p in self._by_interest(nest)
        ]
        return np.column_stack([*columns, np.full(len(steps), self.network.interval(nest))])

    def _cycles(self, process: Process) -> float:
        links = (timing.passage(c, self.machine).cycles for c in self.network.outgoing(process))
        return max([timing.unit_timing(process, self.machine).cycles, *links])

    def _array(self) -> _Bound:
        """The time until the last PE is done. A PE's nests run one after another."""
        network = self.network
        nests = [nest for nest in network.nests if len(nest.site) == len(network.array)]
        if not nests:
            return _Bound("latency", 0)
        places = self._places(nests[0], _PLACES_AN_AXIS)
        times, names = zip(*(self._pe(nest, places) for nest in nests), strict=True)
        total, name = np.sum(times, axis=0), names[int(np.argmax(np.max(times, axis=1)))]
        if name != _RECURRENCE:
            for axis, coordinate in enumerate(network.coordinates):
                total += (total > 0) * places.values[coordinate] * self.paths.slowest(axis)
        return _Bound(name, total.max())

    def _pe(self, nest: Nest, places: Steps) -> tuple[np.ndarray, str]:
        """Sums each sampled PE's loops from the inside out, and names what takes longest.

        A PE's units overlap within a block. Across blocks they overlap as far as their queues of
        commands let them, which is taken as halfway between freely and not at all, or as not at
        all where they mostly wait for one another.
        """
        most, levels, parents = _trips_kept(nest), [places], []
        for loop in nest.loops:
            trips = levels[-1].trips(loop)
            parents.append(np.repeat(np.arange(len(trips)), np.minimum(trips, most)))
            levels.append(levels[-1].repeated(loop.counter, trips, most))
        work, floors = self._work(nest, levels[-1]), self._floors(nest, levels[-1])
        name = self._names(nest)[(levels[-1].weights @ work).argmax()]
        live, in_step, waits = work[:, :-1].any(axis=1), work.max(axis=1), np.zeros(len(work))
        stored = {loop.counter for flow in self.stores for loop in flow.process.nest.loops}
        round_cycles = block_cycles = 0.0
        for level in reversed(range(len(nest.loops))):
            counter = nest.loops[level].counter
            if counter in floors:
                least = floors.pop(counter)
                in_step, waits = np.maximum(in_step, least), np.maximum(waits, least)
            in_block = counter.endswith(".inner")
            if not in_block:
                round_cycles = round_cycles or in_step[0]
                block_cycles = block_cycles or in_step[0] * (counter in stored)
            share = levels[level + 1].weights / levels[level].weights[parents[level]]
            firsts = np.flatnonzero(np.diff(parents[level], prepend=-1))
            work = np.add.reduceat(work * share[:, None], firsts)
            in_step = work.max(axis=1) if in_block else np.add.reduceat(in_step * share, firsts)
            waits, live = (
                np.add.reduceat(waits * share, firsts),
                np.logical_or.reduceat(live, firsts),
            )
            floors = {key: np.maximum.reduceat(least, firsts) for key, least in floors.items()}
        self.round_cycles = max(self.round_cycles, round_cycles)
        self.block_cycles = max(self.block_cycles, block_cycles or in_step[0])
        busiest = work.max(axis=1)
        waiting = waits.max() > busiest.max()
        time = in_step if waiting else (in_step + busiest) / 2
        return time * live, _RECURRENCE if waiting else name

    def _floors(self, nest: Nest, steps: Steps) -> dict[str, np.ndarray]:
        """For each loop that carries a recurrence, the least time of the trip at each step."""
        system, floors = self.network.system, {}
        for index in dict.fromkeys([*carried_indices(system), *system.mapping.space]):
            counters = [n.counter for n in nest.loops if n.counter in (index, f"{index}.outer")]
            axis = system.mapping.space.index(index) if index in system.mapping.space else None
            least = np.zeros(len(steps))
            for chain in self.paths.loops(axis):
                if chain.nest == nest.name:
                    taken = np.all([steps.of(guard) for guard in chain.guards], axis=0)
                    least = np.maximum(least, taken * chain.cycles)
            if counters:
                floors[counters[0]] = least * (1 if axis is None else self.network.array[axis])
        return floors

    def _flow(self, process: Process) -> _Flow:
        """Scales the exact traffic of the first tiles to all of them."""
        engine, nest = Engine(self.network, process, self.machine), process.nest
        places = self._places(nest, _PLACES_AN_AXIS)
        steps = sample(nest, places, _trips_kept(nest))
        steps = steps[steps.of(process.domain & process.present)]
        window = first_steps(nest, places[:1], max(_ROWS_IN_WINDOW // engine.stream.tile.rows, 64))
        window = window[window.of(process.domain)]
        window = window if len(window) else steps[:64]
        if not len(window):
            return _Flow(process, 0, 0, 0, 0, 0, 0)
        traffic = engine.traffic(window)
        scale = steps.weights @ engine.elements(steps) / max(engine.elements(window).sum(), 1)
        words, requests = traffic.words.sum() * scale, traffic.requests.sum() * scale
        each = np.maximum(engine.bus_cycles(traffic.words), engine.request_cycles(traffic.requests))
        each = np.maximum(each, traffic.cycles)
        together = ".pe" if engine.loads else (".pe", ".inner")
        inner = [loop for loop in nest.loops if loop.counter.endswith(together)]
        outer = (window.values[loop.counter] for loop in nest.loops if loop not in inner)
        burst = np.all([values == values[0] for values in outer] or [each >= 0], axis=0)
        moving = traffic.cycles.mean() * steps.weights.sum()
        return _Flow(
            process,
            bytes=words * engine.word_bytes,
            bus=float(engine.bus_cycles(words)),
            requests=float(engine.request_cycles(requests)),
            engine=max(moving, traffic.window.sum() * scale) / places.weights.sum(),
            latency=engine.latency,
            burst=each[burst].sum() - each[0],
        )


def _trips_kept(nest: Nest) -> int:
    long = sum(loop.maximum > 3 for loop in nest.loops)
    return min(max(round(_SAMPLES_A_PLACE ** (1 / max(long, 1))), 4), 32)
