"""Builds the actors and links of a `Network`, and runs them."""

from __future__ import annotations

import gc
import itertools
import math
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import simpy

from cosmotron.chiplets.actors import Actor, Firing, Sequencer, Work
from cosmotron.chiplets.dram import Dram, transfer
from cosmotron.chiplets.links import Link, Queue, Slots
from cosmotron.chiplets.record import LinkTraffic, MemoryBytes, Simulation, Span, pe_times
from cosmotron.chiplets.turns import Turns
from cosmotron.errors import CosmotronError
from cosmotron.evaluate.firing import Evaluator, NetworkError
from cosmotron.ir import network as net
from cosmotron.ir.network import Network, Place, Process
from cosmotron.ops.operation import Load, Source, Store
from cosmotron.performance import timing
from cosmotron.performance.extents import Extent, result_extent, source_counts
from cosmotron.performance.memory import Memory
from cosmotron.performance.steps import Steps, first_steps, sample
from cosmotron.performance.timing import ChannelTiming, Timing
from cosmotron.performance.traffic import BusTraffic, Engine
from cosmotron.plan.channels import crosses
from cosmotron.plan.commands import (
    plan_commands,
    sequencer_intervals,
    steers_inputs,
    steers_outputs,
)
from cosmotron.plan.dma import plan_dma
from cosmotron.plan.machine import Machine

MOST_FIRINGS = 10_000_000

_Ends = list[tuple[net.Link, Link]]


def simulate(
    network: Network,
    inputs: Mapping[str, np.ndarray] | None = None,
    machine: Machine | None = None,
    *,
    sizes: Mapping[str, int] | None = None,
) -> Simulation:
    """Times a run and, given inputs, computes its outputs bit for bit.

    `sizes` replace the system's run-time sizes.
    """
    thresholds = gc.get_threshold()
    # The record of every firing stays alive, so scanning it for garbage is wasted.
    gc.set_threshold(200_000)
    try:
        return _Builder(network, inputs, machine or Machine(), sizes or {}).run()
    finally:
        gc.set_threshold(*thresholds)


class _Builder:
    def __init__(
        self,
        network: Network,
        inputs: Mapping[str, np.ndarray] | None,
        machine: Machine,
        sizes: Mapping[str, int],
    ) -> None:
        self.network, self.machine = network, machine
        self.symbols = network.system.symbol_values(sizes)
        arithmetic = network.system.arithmetic
        self.evaluator = None if inputs is None else Evaluator(network, inputs, arithmetic, sizes)
        self.env = simpy.Environment()
        self.memory, self.write_latency = Memory(machine), 0
        self.drams = [Dram(self.env, machine) for _ in range(network.system.mapping.port_count)]
        self.actors: list[Actor] = []
        self.spans: list[Span] = []
        self.sequencers: list[Sequencer] = []
        self.firings = 0
        self.links: _Ends = []
        self.sources: dict[tuple[str, Place, int], _Ends] = defaultdict(list)
        self.sinks: dict[tuple[str, Place], _Ends] = defaultdict(list)
        self.intervals = sequencer_intervals(network)
        self.timings = {p.name: timing.unit_timing(p, machine) for p in network.processes}
        self.works = {p.name: cache(partial(_work, p, machine)) for p in network.processes}
        self.turns: dict[tuple[str, Place], Callable[..., Any]] = {}
        for pool in network.shared_pools:
            self._pool(pool)
        for channel in network.channels:
            self._channel(channel)
        for nest in network.nests:
            copies = defaultdict(list)
            for process in network.processes:
                for place in network.places(process) if process.nest.name == nest.name else ():
                    copies[place].append(process)
            for place, processes in copies.items():
                self._cell(nest, place, processes)

    def run(self) -> Simulation:
        for sequencer in self.sequencers:
            self.env.process(sequencer.run())
        for actor in self.actors:
            self.env.process(actor.run(self.env))
        self.env.run()
        if stuck := [f"{s.name}{list(s.place)}" for s in self.actors if not s.finished]:
            raise NetworkError(f"deadlock: {', '.join(stuck[:8])} never finished")
        stored = max(max(actor.end, actor.served - 1) for actor in self.actors) + self.write_latency
        stepped = max(sequencer.times[-1] for sequencer in self.sequencers)
        cycles = math.ceil(max(stored, stepped)) + timing.FINISH_CYCLES
        self.spans.sort(key=lambda span: span.start)
        return Simulation(
            cycles=cycles,
            spans=self.spans,
            pes=pe_times(self.network, self.spans, cycles),
            memory_bytes=MemoryBytes(self.memory.bytes_read, self.memory.bytes_written),
            links=[_traffic(link, n.tiles) for link, n in self.links if crosses(link.channel)],
            outputs=self.evaluator.outputs() if self.evaluator else {},
        )

    def _pool(self, pool: net.Pool) -> None:
        for place in np.ndindex(self.network.array):
            arbiter = Turns(self.env, len(pool.products))
            for number, product in enumerate(pool.products):
                self.turns[product.name, place] = partial(arbiter.take, number)

    def _channel(self, channel: net.Channel) -> None:
        way = timing.channel_timing(self.network, channel, self.machine)
        reader = self.timings[channel.receiver.name]
        taking = channel.receiver.inputs[channel.port].beats if reader.buffered else reader.cycles
        for link in self.network.links(channel):
            store: Link = (
                Slots(self.env, channel.name, way)
                if channel.buffer
                else Queue(self.env, channel.name, way, taking)
            )
            self.links.append((link, store))
            self.sources[channel.receiver.name, link.receiver, channel.port].append((link, store))
            self.sinks[channel.sender.name, link.sender].append((link, store))

    def _cell(self, nest: net.Nest, place: Place, processes: Sequence[Process]) -> None:
        here = Steps.single(self.symbols | self.network.position(nest.site, place))
        self.firings += round(sample(nest, here, 4).weights.sum()) * len(processes)
        if self.firings > MOST_FIRINGS:
            raise CosmotronError(
                f"The run has over {MOST_FIRINGS:,} firings, too many to simulate.",
                self.network.system.position,
                "Use larger tiles or smaller sizes, or the estimate in the report of `gen`.",
            )
        steps = first_steps(nest, here, sys.maxsize)
        interval = self.intervals[nest.name]
        sequencer = Sequencer(self.env, len(steps), interval)
        self.sequencers.append(sequencer)
        for process in processes:
            fires = np.flatnonzero(steps.of(process.domain))
            unit, queues = (
                self.timings[process.name],
                plan_commands(self.network, process, interval),
            )
            first, last = self._process(process, place, steps[fires])
            if steers_outputs(self.network.outgoing(process)):
                last.commands = sequencer.queue(
                    fires, queues.results, unit.lead + unit.latency, unit.latency
                )
            if steers_inputs(self.network, process):
                queue, held = queues.operands, 0
                if isinstance(process.operation, Load | Store):
                    queue = queues.addresses
                    held = plan_dma(self.network, process).elements.address_stages
                # Where one actor has two queues, the one for its outputs is the first to fill.
                first.commands = first.commands or sequencer.queue(fires, queue, 0, 0, held)
                first.commands.needed = 0

    def _process(self, process: Process, place: Place, steps: Steps) -> tuple[Actor, Actor]:
        """Adds the actors of a process, and gives the first and the last that take commands."""
        unit = self.timings[process.name]
        ports = [self._port(process, place, n, steps, unit) for n in range(len(process.inputs))]
        actor = commanded = Actor(process.name, place, (), spans=self.spans)
        actor.turn = self.turns.get((process.name, place))
        cycles: Iterable[float] = itertools.repeat(unit.cycles)
        extents: Iterable[Extent] = itertools.repeat(Extent(1, 1))
        if isinstance(process.operation, Source):
            counts = source_counts(self.network, process, steps)
            extents = map(Extent, *(count.tolist() for count in counts))
        elif process.output:
            actor.work = self.works[process.name]
        taps = self._taps(process, place, steps)
        if isinstance(process.operation, Load | Store):
            engine = Engine(self.network, process, self.machine)
            traffic = engine.traffic(steps)
            cycles = traffic.cycles.tolist()
            mover = actor
            if engine.loads:
                mover, lines = self._fetcher(engine, place, traffic)
                commanded, ports = mover, [itertools.repeat((lines, 0, True))]
            else:
                self.write_latency = max(self.write_latency, engine.latency(traffic))
                if engine.dma.elements.panel and len(steps):
                    mover, lines = self._combiner(engine, place, traffic)
                    taps = [[(lines, 0)]] * len(steps)
            mover.reserve = self.memory.port(engine, traffic, shares=not self.machine.is_dram)
            if self.machine.is_dram:
                drams = itertools.cycle([self.drams[port] for port in engine.ports])
                mover.transfer = partial(transfer, self.env, drams, engine, traffic)
        if evaluator := self.evaluator:
            count = len(process.inputs)
            actor.result = lambda n, tiles: evaluator.fire(process, tiles[:count], steps.at(n))
        sources = zip(*ports, strict=False) if ports else itertools.repeat(())
        actor.firings = map(Firing, sources, taps, cycles, extents)
        self.actors.append(actor)
        return commanded, actor

    def _fetcher(self, engine: Engine, place: Place, traffic: BusTraffic) -> tuple[Actor, Link]:
        """Adds the half of a loader that runs ahead and asks memory. Gives it and its queue."""
        stream, delay, geometry = engine.stream, engine.latency(traffic), engine.dma.elements
        ahead = geometry.rows_ahead * stream.row_beats + 12
        lines = Queue(
            self.env, "memory", ChannelTiming(stream.beats, ahead, delay, delay, 0), stream.beats
        )
        # It takes a cycle for each line, so one more for a row that straddles two.
        straddles = traffic.cycles - stream.beats
        asking = min(stream.beats, stream.tile.rows * geometry.row_lines) + straddles
        if geometry.panel:  # the rows that hit are looked up meanwhile
            asking = np.maximum(traffic.lines, 1)
        firings = (Firing((), ((lines, 0),), each) for each in asking.tolist())
        self.actors.append(fetcher := Actor(engine.process.name, place, firings))
        return fetcher, lines

    def _combiner(self, engine: Engine, place: Place, traffic: BusTraffic) -> tuple[Actor, Link]:
        """Adds the half of a storer that writes the runs of its panel. Gives it and its queue."""
        geometry = engine.dma.elements
        spare = geometry.spare_runs * geometry.burst_lines
        tiles = math.ceil(spare * len(traffic.lines) / max(traffic.lines.sum(), 1))
        runs = Queue(self.env, "memory", ChannelTiming(1, tiles, 0, 0, 0), 1)
        firings = (Firing(((runs, 0, True),), (), each) for each in traffic.lines.tolist())
        self.actors.append(combiner := Actor(engine.process.name, place, firings))
        return combiner, runs

    def _port(
        self, process: Process, place: Place, port: int, steps: Steps, unit: Timing
    ) -> Iterator[tuple[Link, int, bool]]:
        """For each firing, where an operand comes from."""
        ends = self.sources[process.name, place, port]
        chosen, slots = np.zeros((2, len(steps)), np.int64)
        releases = np.ones(len(steps), bool)
        for number, (link, _) in enumerate(ends):
            used = steps.of(link.channel.receive, link.peers)
            chosen[used] = number
            if buffer := link.channel.buffer:
                slots[used] = steps.piecewise(buffer.read_slot)[used]
                releases[used] = steps.of(buffer.release)[used]
        stores = (ends[number][1] for number in chosen.tolist())
        sources = zip(stores, slots.tolist(), releases.tolist(), strict=True)
        if not unit.buffered:
            return sources
        beats = process.inputs[port].beats
        halves = Slots(self.env, "", ChannelTiming(beats, 2 * beats, 1, 1, beats))
        firings = (Firing((s,), ((halves, n % 2),), beats) for n, s in enumerate(sources))
        intake = cache(lambda taken: Work(taken[0], round(beats * taken[0].moved), 0))
        self.actors.append(Actor(process.name, place, firings, intake, renames=True))
        return ((halves, n % 2, True) for n in itertools.count())

    def _taps(self, process: Process, place: Place, steps: Steps) -> list[list[tuple[Link, int]]]:
        """For each firing, where the result goes. Firings that agree share one list."""
        ends = self.sinks[process.name, place]
        if not ends or not len(steps):
            return [[]] * len(steps)
        table = np.zeros((len(steps), len(ends)), np.int32)
        for number, (link, _) in enumerate(ends):
            buffer = link.channel.buffer
            slots = steps.piecewise(buffer.write_slot) if buffer else 0
            table[:, number] = np.where(steps.of(link.channel.send, link.peers), slots, -1)
        shared: dict[tuple[int, ...], list[tuple[Link, int]]] = {}
        rows = list(map(tuple, table.tolist()))
        for row in dict.fromkeys(rows):
            shared[row] = [(end[1], slot) for end, slot in zip(ends, row, strict=True) if slot >= 0]
        return [shared[row] for row in rows]


def _work(process: Process, machine: Machine, operands: tuple[Extent, ...]) -> Work:
    unit = timing.unit_timing(process, machine, operands)
    return Work(result_extent(process, operands), unit.cycles, unit.lead)


def _traffic(link: net.Link, tiles: int) -> LinkTraffic:
    size = tiles * timing.tile_bytes(link.channel.stream)
    return LinkTraffic(link.channel.name, link.sender, link.receiver, tiles, size)
