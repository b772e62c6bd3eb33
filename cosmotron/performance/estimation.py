"""Estimates cycles and memory traffic from a sample of each loop, in a time independent of size.

Every PE, shared unit and direction of memory needs some time for its work. The run takes the
longest of these, with the time before that resource can start and after it has finished.

A trip is one run of a loop's body. A block step is a trip of the innermost outer loop: in it a PE
works once on each of the tiles that it interleaves.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from cosmotron.ir.network import Nest, Network, Process
from cosmotron.ops.operation import Load, Solve, Source, Store
from cosmotron.performance import timing
from cosmotron.performance.area import Resources, resources
from cosmotron.performance.extents import Extent, operand_extents, result_extent, source_counts
from cosmotron.performance.memory_totals import (
    Flow,
    busiest_port,
    flow_of,
    transfer_cycles,
    trips_kept,
)
from cosmotron.performance.paths import Chain, Paths
from cosmotron.performance.steps import Steps, sample
from cosmotron.performance.traffic import Engine
from cosmotron.plan.commands import sequencer_intervals
from cosmotron.plan.machine import Machine

_RECURRENCE = "recurrence latency"
_PLACES_PER_AXIS = 4


@dataclass(frozen=True)
class Estimate:
    """A model's figures for one problem."""

    cycles: int
    bytes_read: int
    bytes_written: int
    bottleneck: str
    """The unit, recurrence or side of memory that takes longest."""
    network: Network = field(repr=False, compare=False)

    @property
    def resources(self) -> Resources:
        return resources(self.network)

    def to_json(self) -> dict[str, Any]:
        figures = {name: value for name, value in vars(self).items() if name != "network"}
        return {"source": "model", **figures, "resources": asdict(self.resources)}


def estimate(
    network: Network, sizes: Mapping[str, int] | None = None, machine: Machine | None = None
) -> Estimate:
    """`sizes` replace the system's run-time sizes; derived ones must be given too."""
    model = _Model(network, network.system.symbol_values(sizes), machine or Machine())
    bounds = list(model.bounds())
    return Estimate(
        cycles=round(max(bound.cycles + bound.stalls for bound in bounds) + model.latency),
        bytes_read=round(sum(flow.bytes for flow in model.loads)),
        bytes_written=round(sum(flow.bytes for flow in model.stores)),
        bottleneck=max(bounds, key=lambda bound: bound.cycles).name,
        network=network,
    )


def in_passes(times: Sequence[Any], trips: Any) -> Any:
    """The time for passes that take these `times` alone, in a loop of so many `trips`.

    They overlap as far as the double buffers between them allow. Takes arrays too.
    """
    steady = reduce(np.maximum, times, sum(times) / 2)
    return steady + (sum(times) - steady) / trips


class _Bound(NamedTuple):
    """The cycles that one resource needs. The run cannot be shorter."""

    name: str
    cycles: float
    stalls: float = 0
    """Further cycles, in which others hold it up."""


class _Model:
    def __init__(self, network: Network, symbols: Mapping[str, int], machine: Machine) -> None:
        self.network, self.symbols, self.machine = network, symbols, machine
        self.paths, self.intervals = Paths(network, machine), sequencer_intervals(network)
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
        self.block_cycles = self.block_step_cycles = 0.0

    def bounds(self) -> Iterator[_Bound]:
        """The time that each resource needs, with the pipeline's fill before and drain after."""
        fill = sum(flow.burst for flow in self.loads)
        drain = sum(flow.burst for flow in self.stores)
        array = self._array()
        # The last results leave while the PEs finish the other tiles of their last block step.
        after_first = self.block_step_cycles * (1 - 1 / math.prod(self.network.block.values()))
        tail = max(drain - after_first, 0)
        if self.network.system.mapping.buffers == 1:
            # With no spare buffer, a tile is loaded only after the one before it was used.
            fill += max((flow.engine for flow in self.loads), default=0)
        yield _Bound(array.name, fill + array.cycles + tail, array.stalls)
        for nest in self.network.nests:
            if len(nest.site) < len(self.network.array):
                steps = sample(nest, self._places(nest, 1), trips_kept(nest))
                work = steps.weights @ self._work(nest, steps)
                yield _Bound(self._names(nest)[work.argmax()], work.max() + tail)
                yield from self._chains_of_solves(nest, steps, array.cycles + array.stalls)
        for side, flows, extra in (
            ("reads", self.loads, self.block_step_cycles + tail),
            ("writes", self.stores, fill + max(self.block_cycles - self.block_step_cycles, 0)),
        ):
            yield _Bound(f"memory {side}", busiest_port(flows, lambda f: f.bus), extra)
            yield _Bound("memory requests", busiest_port(flows, lambda f: f.requests), extra)
            yield from (_Bound(f"unit {flow.process.name}", flow.engine, extra) for flow in flows)
        if self.machine.memory_turnaround is not None:
            both = busiest_port([*self.loads, *self.stores], lambda f: f.bus)
            yield _Bound("memory reads and writes", both + self.block_step_cycles)

    def _chains_of_solves(self, nest: Nest, steps: Steps, working: float) -> Iterator[_Bound]:
        """A solve that serves all PEs lies on the main diagonal, where each one needs the last.

        Near the diagonal's ends the PEs have too little work to hide that, even if they have more
        in all.
        """
        for solve in (p for p in self.members[nest.name] if isinstance(p.operation, Solve)):
            chain = steps.weights @ steps.of(solve.domain) * self.paths.round_trip(solve)
            yield _Bound(_RECURRENCE, chain, (chain**4 + working**4) ** (1 / 4) - chain)

    def _places(self, nest: Nest, most: int) -> Steps:
        """A sample of about `most` of a nest's copies along each axis."""
        places = Steps.single(self.symbols)
        for axis in nest.site:
            count = np.full(len(places), self.network.array[axis] if most > 1 else 1)
            places = places.repeated(self.network.coordinates[axis], count, max(most, 3))
        return places

    def _names(self, nest: Nest) -> list[str]:
        return [
            *(f"multipliers of {', '.join(p.name for p in own)}" for own in self._sharing(nest)),
            *(f"unit {p.name}" for p in self._matrix_units_first(nest)),
            f"sequencer {nest.name}",
        ]

    def _sharing(self, nest: Nest) -> list[list[Process]]:
        """For each shared pool that a nest uses, its products there."""
        pools = self.network.shared_pools
        users = ([p for p in pool.products if p.nest.name == nest.name] for pool in pools)
        return [own for own in users if own]

    def _matrix_units_first(self, nest: Nest) -> list[Process]:
        """A nest's processes, so ordered that a tie names a matrix unit and not a router."""
        return sorted(self.members[nest.name], key=lambda p: not timing.is_matrix_unit(p))

    def _work(self, nest: Nest, steps: Steps) -> np.ndarray:
        """The cycles of each shared pool, each process and the sequencer, at each step."""
        kinds, which = self._edges(steps)

        def at_steps(cycles: Callable[..., float], process: Process) -> np.ndarray:
            operands = [kind[process.name] for kind in kinds]
            distinct = {each: cycles(process, each) for each in set(operands)}
            return np.array([distinct[each] for each in operands])[which]

        columns = [
            sum(steps.of(p.domain & p.present) * at_steps(self._unit_cycles, p) for p in own)
            for own in self._sharing(nest)
        ]
        columns += [
            steps.of(p.domain & p.present) * (at_steps(self._cycles, p) + self._stalls(p, steps))
            for p in self._matrix_units_first(nest)
        ]
        return np.column_stack([*columns, np.full(len(steps), self.intervals[nest.name])])

    def _edges(self, steps: Steps) -> tuple[list[dict[str, tuple[Extent, ...]]], np.ndarray]:
        """Each way in which the operands are ragged at these steps, and which one each step has."""
        network = self.network
        sources = [p for p in network.processes if isinstance(p.operation, Source)]
        at = Steps(dict.fromkeys(network.order, 0) | dict(steps.values), steps.weights)
        counts = np.array([source_counts(network, p, at) for p in sources]).T
        distinct, which = np.unique(counts, axis=0, return_inverse=True)
        names = [p.name for p in sources]
        given = (dict(zip(names, map(Extent, *each), strict=True)) for each in distinct.tolist())
        return [operand_extents(network, extents) for extents in given], which.ravel()

    def _stalls(self, process: Process, steps: Steps) -> np.ndarray | float:
        """The cycles that a process loses at each step by `Paths.shortcuts`.

        That happens where a block takes the long path after the one before it took the short.
        """
        lost: np.ndarray | float = 0
        loops = process.nest.loops
        inner = [steps.values[loop.counter] == 0 for loop in loops if loop.role == "inner"]
        for short, long, cycles in self.paths.shortcuts(process):
            opens = np.all([steps.of(long.receive), *inner], axis=0)
            for loop in (loop for loop in reversed(loops) if loop.role != "inner"):
                trip = steps.values[loop.counter]
                before = steps.of(short.receive & process.domain, {loop.counter: trip - 1})
                lost = np.maximum(lost, np.all([opens, before, trip > 0], axis=0) * cycles)
                # Where this loop has one trip, the step before belongs to the next loop out.
                opens = np.all([opens, trip == 0, np.logical_not(steps.of(loop.more))], axis=0)
                if not opens.any():
                    break
        return lost

    def _cycles(self, process: Process, operands: Sequence[Extent] = ()) -> float:
        """The time that a process, or its slowest outgoing channel, takes for one tile."""
        outgoing = self.network.outgoing(process)
        links = (timing.channel_timing(self.network, c, self.machine).cycles for c in outgoing)
        moved = result_extent(process, operands).moved if operands else 1
        return max([self._unit_cycles(process, operands), *(moved * link for link in links)])

    def _unit_cycles(self, process: Process, operands: Sequence[Extent]) -> float:
        return timing.unit_timing(process, self.machine, operands).cycles

    def _array(self) -> _Bound:
        """The time until the last PE is done."""
        network = self.network
        nests = [nest for nest in network.nests if len(nest.site) == len(network.array)]
        if not nests:
            return _Bound("latency", 0)
        places = self._places(nests[0], _PLACES_PER_AXIS)
        times, owns, names = zip(*(self._pe(nest, places) for nest in nests), strict=True)
        first, trips = places[:1], 1
        for loop in (loop for loop in nests[0].loops if loop.counter in network.around_passes):
            trips *= int(first.trips(loop)[0])
            first = first.repeated(loop.counter, np.ones(1, int))
        total, own = in_passes(times, trips), in_passes(owns, trips)
        name = names[int(np.argmax(np.max(times, axis=1)))]
        for axis, coordinate in enumerate(network.coordinates):
            total += (total > 0) * places.values[coordinate] * self.paths.slowest(axis)
        return _Bound(name, own, total.max() - own)

    def _pe(self, nest: Nest, places: Steps) -> tuple[np.ndarray, float, str]:
        """The time of each sampled PE in a nest, and the time and name of the busiest resource.

        Times are summed from the innermost loop outward. Within a block a PE's units overlap, so
        the busiest counts. Each trip of an outer loop takes as long as its slowest unit, recurrence
        or transfer, except that the others go on during a slow unit's last tile.
        """
        most, levels, parents = trips_kept(nest), [places], []
        for loop in nest.loops:
            trips = levels[-1].trips(loop)
            parents.append(np.repeat(np.arange(len(trips)), np.minimum(trips, most)))
            levels.append(levels[-1].repeated(loop.counter, trips, most))
        work, floors = self._work(nest, levels[-1]), self._recurrence_bounds(nest, levels[-1])
        name = self._names(nest)[_first_longest(levels[-1].weights @ work)]
        live, time, waits = work[:, :-1].any(axis=1), work.max(axis=1), np.zeros(len(work))
        overlap = max(self._cycles(process) for process in self.members[nest.name])
        stored = {loop.counter for flow in self.stores for loop in flow.process.nest.loops}
        block_step_cycles = block_cycles = 0.0
        for level, loop in reversed(list(enumerate(nest.loops))):
            counter, steps = loop.counter, levels[level + 1]
            share = steps.weights / levels[level].weights[parents[level]]
            firsts = np.flatnonzero(np.diff(parents[level], prepend=-1))
            # A trip waits for what the one before it carries over.
            least = floors.pop(counter, np.zeros(len(steps)))
            least = np.maximum(least, np.roll(least, 1)) * (steps.values[counter] > 0)
            waits, bound = np.maximum(waits, least), np.maximum(time, least)
            if loop.role != "inner":
                block_step_cycles = block_step_cycles or bound[0]
                block_cycles = block_cycles or bound[0] * (counter in stored)
                bound = np.maximum(bound, self._transfers(nest, level + 1, steps))
            work = np.add.reduceat(work * share[:, None], firsts)
            time, bound, waits = (np.add.reduceat(t * share, firsts) for t in (time, bound, waits))
            if loop.role == "inner":
                time = np.maximum(work.max(axis=1), waits)
            else:
                time = np.maximum(bound - np.minimum(time - work.max(axis=1), overlap), waits)
                overlap = 0
            live = np.logical_or.reduceat(live, firsts)
            floors = {key: np.maximum.reduceat(least, firsts) for key, least in floors.items()}
        self.block_step_cycles = max(self.block_step_cycles, block_step_cycles)
        self.block_cycles = max(self.block_cycles, block_cycles or time[0])
        own = max(waits.max(), work.max())
        return time * live, own, _RECURRENCE if waits.max() > work.max() else name

    def _transfers(self, nest: Nest, depth: int, trips: Steps) -> np.ndarray:
        """The time for the tiles of each trip. Memory is shared, so only the first PE bears it."""
        first = np.all([trips.values[axis] == 0 for axis in self.network.coordinates], axis=0)
        cycles = np.zeros(len(trips))
        cycles[first] = transfer_cycles([*self.loads, *self.stores], nest, depth, trips[first])
        return cycles

    def _recurrence_bounds(self, nest: Nest, steps: Steps) -> dict[str, np.ndarray]:
        """For each loop that carries a recurrence, the least time of the trip at each step."""
        system = self.network.system
        floors: dict[str, np.ndarray] = {}
        tiles = np.prod([steps.trips(n) for n in nest.loops if n.role == "inner"], axis=0)
        spread = [i for i, n in zip(system.mapping.space, self.network.array, strict=True) if n > 1]
        for index in dict.fromkeys([*self.network.carried, *spread]):
            axis = system.mapping.space.index(index) if index in system.mapping.space else None
            if axis is not None and not self.paths.is_ring(axis):
                continue
            least = np.zeros(len(steps))
            for chain in self.paths.loops(axis):
                if chain.nest == nest.name:
                    taken = np.all([steps.of(guard) for guard in chain.guards], axis=0)
                    cycles = (
                        chain.cycles if axis is None else self._rotation_cycles(chain, axis, tiles)
                    )
                    least = np.maximum(least, taken * cycles)
            floors |= {loop.counter: least for loop in nest.loops if loop.index == index}
        return floors

    def _rotation_cycles(self, chain: Chain, axis: int, tiles: np.ndarray) -> np.ndarray:
        """The time for a value to go once round a ring of PEs that each interleave `tiles`.

        A PE turns to its neighbour's block only after it has finished that of the PE before.
        """
        pes, late = self.network.array[axis], (tiles - 1) * chain.tile_cycles - chain.cycles
        return pes * chain.cycles + (pes > 2) * (pes // 2) * np.maximum(late, 0)

    def _flow(self, process: Process) -> Flow:
        engine, nest = Engine(self.network, process, self.machine), process.nest
        slowest = max(map(self._cycles, self.members[nest.name]))
        return flow_of(engine, self._places(nest, _PLACES_PER_AXIS), slowest)


def _first_longest(cycles: np.ndarray) -> int:
    """The position of the first entry that is within 2% of the largest."""
    return int(np.argmax(cycles >= 0.98 * cycles.max()))
