"""Rough cycles of many mappings at once, without scheduling any. It only has to rank them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from cosmotron.ir.network import Nest, Process
from cosmotron.ir.system import affines
from cosmotron.lang.units import GROUPS
from cosmotron.ops.cost import factors_of
from cosmotron.ops.latency import elementwise_latency
from cosmotron.ops.operation import Compute, Forward, Load, Store, TileType
from cosmotron.ops.pairing import splits_to_pair
from cosmotron.performance.estimation import in_passes
from cosmotron.plan.commands import PIPELINED_INTERVAL
from cosmotron.plan.dma import LINES_A_BURST_AT_FULL_RATE, MOST_BURST_WORDS, ROOM_ON_A_BUSY_BUS
from cosmotron.plan.geometry import BLOCK_RAM_DEPTH, CYCLES_ON_THE_WAY, FAR_MEMORY, REFERENCE_MEMORY
from cosmotron.plan.machine import Machine
from cosmotron.plan.panels import MOST_PANEL_ROWS
from cosmotron.poly.affine import Affine
from cosmotron.schedule.rate_match import CHEAP_HEADROOM, MOST_HASTE
from cosmotron.tuning.probe import Probe
from cosmotron.tuning.rough_solves import RoughSolve, with_solves
from cosmotron.tuning.rough_windows import merged_row_cycles, strip_reads

Genes = Mapping[tuple[str, str], np.ndarray]
"""A value for each candidate, under keys such as ("tile", "M"), ("array", "i") and `WIDTH`."""

WIDTH = ("width", "")
"""The multipliers of each `@` or pool. In a spec without one, the lanes of each vector operator."""

PORTS, SHARE, GROUP = ("ports", ""), ("share", ""), ("group", "")

_USUAL_RUN_LINES = 4
_STALL_A_TILE, _STALL_ON_A_SLANT = 0.04, 0.5
"""Cycles. Units that hand on a tile every few cycles hold each other up, and more so where a slant
leaves blocks half empty."""


class _Dots(NamedTuple):
    """Multipliers in each PE, the products on them, and the candidates that have them."""

    products: list[Process]
    group: Any
    lanes: Any
    built: Any


class _Engine(NamedTuple):
    run: Any
    """The elements of a row that it moves at once."""
    lines: Any
    """Of its RAM."""


def _product(factors: Iterable[Any]) -> Any:
    return math.prod(factors, start=1.0)


def largest(values: Iterable[Any]) -> Any:
    return reduce(np.maximum, values, 1.0)


def powers_of_two(values: Any) -> Any:
    return 2 ** np.ceil(np.log2(np.maximum(values, 1)))


def _ring(rows: Any, run: Any, rate: Any, fastest: Any) -> Any:
    """The lines of a loader whose panel has these rows, or none. Its rates are in lines a cycle."""
    paced = (FAR_MEMORY.latency + CYCLES_ON_THE_WAY) * rate + rows * run * np.maximum(rate, 0.5)
    streaming = (REFERENCE_MEMORY.latency + CYCLES_ON_THE_WAY) * np.maximum(fastest, 0.5)
    streaming = streaming + rows * run * np.maximum(fastest, 0.5)
    least = rows * (run + 1) + np.maximum(paced, streaming) + 2 * np.maximum(run, _USUAL_RUN_LINES)
    return np.where(rows > 0, powers_of_two(least), least)


class RoughModel:
    """Scales a probe's network to each candidate's tiles, array, block and width.

    Whatever is typed `Any` is a number, or an array with an entry for each candidate.
    """

    def __init__(self, probe: Probe, genes: Genes, machine: Machine) -> None:
        self.network, self.system, self.machine = probe.network, probe.network.system, machine
        self.probe, self.axes = probe, probe.axes
        self.lengths = {size: genes["tile", size] for size in probe.tunable}
        """The tile along each size that is tunable, or that has to match one that is."""
        for sizes in {sizes for axes in probe.axes.values() for sizes in axes}:
            for tunable in sizes.intersection(probe.tunable):
                self.lengths = dict.fromkeys(sizes, self.lengths[tunable]) | self.lengths
        self.width, self.device = genes[WIDTH], probe.device
        self.ports = genes.get(PORTS, self.system.mapping.port_count)
        self.array = {i: genes.get(("array", i), 1) for i in self.system.indices}
        self.block = {i: genes.get(("block", i), 1) for i in self.system.indices}
        self.pes = _product(self.array.values())
        self.order, self.regions = probe.order, probe.regions

        inside = [p for p in self.network.processes if len(p.site) == len(self.network.array)]
        self.inside = inside
        self.units = [p for p in inside if isinstance(p.operation, Compute)]
        self.products = [product for kind in probe.kinds for product in kind]
        self.longest_group = genes.get(
            GROUP, self.system.document["mapping"].get("group") or GROUPS[0]
        )
        self.shares = genes.get(SHARE, 0)
        self.dots = [self._dots([product], 1 - self.shares) for product in self.products]
        self.dots += [self._dots(kind, self.shares) for kind in probe.kinds if SHARE in genes]
        self.transfers = [
            p for p in self.network.processes if isinstance(p.operation, Load | Store)
        ]
        self.solves = [RoughSolve(p, self.regions[p.name], *self.shape(p)) for p in probe.solves]
        if self.products:
            self.step = largest(each.built * self._pace(each) for each in self.dots)
            each = sum(each.built * each.group * each.lanes for each in self.dots)
            self.multipliers = self.pes * each + sum(s.multipliers(self.array) for s in self.solves)
        else:
            self.step = largest(self.beats(p, self.width) for p in inside)
            self.multipliers = self.pes * self.width
        # A vector operator takes at most a row in a cycle.
        self.step = largest([self.step, *(self.shape(p)[0] for p in inside)])
        self.lanes = {p.name: self._lanes(p) for p in self.network.processes}
        self.engines = self._engines()
        paths = probe.paths(machine)
        self.recurrence = paths.slowest()
        self.hops = [paths.slowest(axis) for axis in range(len(self.network.array))]

    def length(self, size: str) -> Any:
        return self.lengths.get(size, self.system.sizes[size].tile)

    def shape(self, process: Process) -> list[Any]:
        """The rows and columns of the tile that a process gives or stores."""
        tile = tile_of(process)
        axes = zip(self.axes[process.name], (tile.rows, tile.cols), strict=True)
        return [self.length(min(sizes)) if sizes else length for sizes, length in axes]

    def operand(self, process: Process, port: int) -> Process:
        return self.network.incoming(process, port)[0].sender

    def beats(self, process: Process, lanes: Any) -> Any:
        rows, cols = self.shape(process)
        return rows * np.ceil(cols / lanes)

    def terms(self, product: Process) -> Any:
        sizes, length = self.probe.contraction(product)
        return self.length(min(sizes)) if sizes else length

    def _dots(self, products: list[Process], built: Any) -> _Dots:
        """As `lang.units` shapes them."""
        terms, cols = largest(map(self.terms, products)), [self.shape(p)[1] for p in products]
        group = np.minimum(np.minimum(powers_of_two(terms), self.width), self.longest_group)
        factors = factors_of(products[0].inputs)
        group = group / (1 + _product(splits_to_pair(factors, group, self.width, n) for n in cols))
        lanes = np.minimum(self.width / group, powers_of_two(largest(cols)))
        return _Dots(products, group, lanes, built)

    def _lanes(self, process: Process) -> Any:
        """As `schedule.rate_match` sets them."""
        rows, cols = self.shape(process)
        if process in self.products:
            return largest(d.built * d.lanes for d in self.dots if process in d.products)
        if isinstance(process.operation, Load | Store):
            wanted: Any = self.system.mapping.bus / tile_of(process).format.stored_bits
        elif not self.products:
            wanted = self.width
        else:
            rate = self.system.mapping.operand_rate if self._is_operand(process) else 1
            wanted = cols / np.maximum(self.step // rate // rows, 1)
        return powers_of_two(np.minimum(wanted, cols))

    def _is_operand(self, process: Process) -> bool:
        """Whether it only passes on what was loaded."""
        senders = (c.sender for c in self.network.incoming(process, 0) if c.sender is not process)
        return isinstance(process.operation, Forward) and all(
            isinstance(sender.operation, Load) or len(sender.site) < len(process.site)
            for sender in senders
        )

    def _turn(self, product: Process, dots: _Dots) -> Any:
        """The cycles of one tile."""
        beats, chunks = self.beats(product, dots.lanes), np.ceil(self.terms(product) / dots.group)
        return beats + (chunks - 1) * np.maximum(beats, elementwise_latency("add") + 2)

    def _pace(self, dots: _Dots) -> Any:
        """The cycles that products take at the points where their load is lightest."""
        regions = {product: self.regions[product.name] for product in dots.products}
        turns = {product: self._turn(product, dots) for product in dots.products}
        rank = max(len(region.spans) for region in regions.values())
        loads = [
            sum(turns[p] for p in turns if p.nest is one.nest and regions[p].covers(region))
            for one, region in regions.items()
            if len(region.spans) == rank
        ]
        return np.maximum(reduce(np.minimum, loads), largest(loads) // MOST_HASTE)

    def cycles(self, sizes: Mapping[str, int]) -> Any:
        """The time for a problem of these sizes."""
        tiles = {i: np.ceil(sizes[s] / self.length(s)) for i, s in self.system.indices.items()}
        each = {index: np.ceil(count / self.array[index]) for index, count in tiles.items()}
        blocks = {index: np.ceil(count / self.block[index]) for index, count in each.items()}
        nests = {process.nest.name: process.nest for process in self.inside}
        passes = [self._nest_cycles(nest, sizes, tiles) for nest in nests.values()]
        around = {self.network.order[counter] for counter in self.network.around_passes}
        trips = np.where(self.shares, 1, _product(blocks[i] for i in self.order if i in around))
        computing = in_passes(passes, trips)
        if self.solves:
            computing = with_solves(computing, self.solves, self.step, tiles, self.array)

        nothing: Any = np.zeros(len(self.width))
        reads = writes = slowest = edges = nothing
        for process in self.transfers:
            moved, at_once = self._tiles_moved(process, tiles, blocks)
            alone, memory = self._tile_cycles(process, sizes)
            slowest = np.maximum(slowest, moved * alone)
            edges = edges + at_once * alone
            if isinstance(process.operation, Load):
                reads = reads + moved * memory
            else:
                writes = writes + moved * memory
        if self.machine.memory_turnaround is not None:
            reads = reads + writes
        # Bursts collide, so a resource that is nearly as busy as the busiest costs time too.
        busiest = sum(
            time**8 for time in (computing, reads / self.ports, writes / self.ports, slowest)
        ) ** (1 / 8)
        fill = self.step * sum(self.array.values()) / 2
        is_slanted = any(self.regions[product.name].slanted for product in self.products)
        stall = _STALL_ON_A_SLANT if is_slanted and not self.solves else _STALL_A_TILE
        return busiest * (1 + stall / self.step) + edges + fill

    def strip_reads(self, sizes: Mapping[str, int]) -> Any:
        at_once = {index: self.array[index] * self.block[index] for index in self.probe.blockable}
        return strip_reads(self.network, sizes, self.length, at_once)

    def _nest_cycles(self, nest: Nest, sizes: Mapping[str, int], tiles: Mapping[str, Any]) -> Any:
        """The time of the busiest PE in one of its nests."""
        members = [p for p in self.inside if p.nest.name == nest.name]
        regions = list(dict.fromkeys(self.regions[p.name] for p in members))
        counts = {region: region.points(tiles, self.array) for region in regions}
        points = {p.name: counts[self.regions[p.name]] for p in members}
        each = {index: np.ceil(count / self.array[index]) for index, count in tiles.items()}
        valid = [dots.built * self._valid_share(sizes, each, dots) for dots in self.dots]
        loads = (
            share * sum(points.get(p.name, 0) * self._turn(p, dots) for p in dots.products)
            for dots, share in zip(self.dots, valid, strict=True)
        )
        others = largest(points[p.name] * self.beats(p, self.lanes[p.name]) for p in members)
        working = largest([*loads, others * reduce(np.maximum, valid or [1])])

        # Loops start at 0, so a sequencer also steps through points where nothing runs.
        widest = max(regions, key=lambda region: (len(region.spans), region.density))
        looped = [loop.index for loop in nest.loops if loop.role == "outer"]
        steps = _product(each[index] for index in looped) * self.probe.visited[nest.name]
        interval = np.where(self.step < 2 * PIPELINED_INTERVAL, 1, PIPELINED_INTERVAL)
        working = working + np.maximum(steps - counts[widest], 0) * interval
        interleaved = _product(each[i] / np.ceil(each[i] / self.block[i]) for i in looped)
        waiting = counts[widest] / interleaved * self._block_step_latency(each)
        return np.maximum(working, waiting)

    def _valid_share(self, sizes: Mapping[str, int], each: Mapping[str, Any], dots: _Dots) -> Any:
        """The share of the busiest PE's time that remains once products skip their padding.

        A tile gets no faster than its other operand comes, or than its accumulator takes it.
        """
        products, share = dots.products, 1.0
        is_fed_fast = (len(self.products) == 1) | (dots.group * dots.lanes >= CHEAP_HEADROOM)
        loading = largest(self.shape(self.operand(p, 1))[0] for p in products) / self.step
        rate = np.where(is_fed_fast, self.system.mapping.operand_rate, 1)
        for size, index in {size: index for index, size in self.system.indices.items()}.items():
            length = self.length(size)
            left = sizes[size] - (each[index] - 1) * self.array[index] * length
            if all(size in self.axes[p.name][0] for p in products):
                least = np.maximum(1 / rate, loading)
            elif all(size in self.probe.contraction(p)[0] for p in products):
                left = np.ceil(left / dots.group) * dots.group
                least = np.where(length >= CHEAP_HEADROOM, 0.5, 1)
            else:
                continue
            share = share * (each[index] - 1 + np.clip(left / length, least, 1)) / each[index]
        return share

    def _block_step_latency(self, each: Mapping[str, Any]) -> Any:
        """The least time that recurrences allow for one step on all tiles of a block.

        `each` has the number of tiles that one PE gets along each index.
        """
        latency: Any = self.recurrence
        for axis, index in enumerate(self.system.mapping.space):
            if index in self.network.carried and self.order[-1] == index:
                around = self.hops[axis] * self.array[index]
                latency = np.maximum(latency, np.where(each[index] > 1, around, 0))
        return latency

    def uses(self, process: Process) -> set[str]:
        """The indices in the subscripts of a load or a store."""
        return self._indices_in(*affines(process.operation))

    def _indices_in(self, *values: Affine) -> set[str]:
        counters = self.network.order
        return {counters[s] for value in values for s in value.symbols if s in counters}

    def _tiles_moved(
        self, process: Process, tiles: Mapping[str, Any], blocks: Mapping[str, Any]
    ) -> tuple[Any, Any]:
        """The tiles that a load or a store moves in all, and those that no computing hides.

        The latter move before the first PEs start, or after the last have finished.
        """
        uses, region = self.uses(process), self.regions[process.name]
        loops = {loop.index for loop in process.nest.loops if loop.role == "outer"}
        moved = region.share(blocks) if region.slanted <= uses | loops else 1
        for span in region.spans:
            if used := uses.intersection(span):
                moved = moved * tiles[min(used)]
            elif again := loops.intersection(span):
                moved = moved * blocks[min(again)]
        block = self.block if isinstance(process.operation, Store) else dict.fromkeys(uses, 1)
        at_once = (np.minimum(self.array[i] * block[i], tiles[i]) for i in tiles if i in uses)
        return moved, _product(at_once)

    def _tile_cycles(self, process: Process, sizes: Mapping[str, int]) -> tuple[Any, Any]:
        """The least cycles from one tile of a DMA engine to the next, and those of one memory.

        A run of a row starts at a multiple of some grain, and so may reach into one more line.
        """
        assert isinstance(process.operation, Load | Store)
        machine, bus, line = self.machine, self.system.mapping.bus, self._line(process)
        (rows, cols), run = self.shape(process), self.engines[process.name].run
        pitch = sizes[self.system.tensors[process.operation.tensor].shape[-1]]
        if isinstance(load := process.operation, Load) and load.windows[-1].taps:
            return rows * merged_row_cycles(load, rows, line), rows * cols / line

        def grain(length: Any) -> Any:
            return np.gcd(np.asarray(length, int), math.gcd(pitch, int(line)))

        beats = np.ceil(cols / line) + (np.minimum(cols, line) - grain(cols)) / line
        runs, across = np.ceil(pitch / run), np.ceil(pitch / cols)
        lines = (pitch / line + runs * (1 - grain(np.minimum(run, pitch)) / line)) / across
        memory = rows * lines * max(bus / 8, 64) / machine.sustained_bandwidth
        ports: Any = 1
        if isinstance(process.operation, Load):
            # Whole rows that end with a line join into one burst.
            joined = (cols >= pitch) & (pitch % line == 0)
            bursts = np.where(joined, np.minimum(lines / _USUAL_RUN_LINES, 1), runs / across)
            waiting = rows * bursts * machine.memory_latency / machine.memory_requests
            memory = np.maximum(memory, waiting)
            ports = self.ports if self.system.can_spread(process.operation.tensor) else 1
        return np.maximum(rows * np.maximum(beats / ports, 1), memory / ports), memory

    def _line(self, process: Process) -> float:
        """The elements of a bus word."""
        return self.system.mapping.bus / tile_of(process).format.stored_bits

    def _engines(self) -> dict[str, _Engine]:
        """As in `plan.dma`, loaders that take more of the bus get longer runs, while those fit."""
        rates = {}
        for process in (p for p in self.transfers if isinstance(p.operation, Load)):
            uses, lines = self.uses(process), _product(self.shape(process)) / self._line(process)
            taken = _product(self.array[i] if i in uses else 1 / self.block[i] for i in self.order)
            rates[process.name] = taken * lines / self.step
        busy = sum(rates.values()) / self.ports
        wanted = powers_of_two(busy * LINES_A_BURST_AT_FULL_RATE)
        room = BLOCK_RAM_DEPTH * np.where(busy >= 1, ROOM_ON_A_BUSY_BUS, 1)
        engines = {}
        for process in self.transfers:
            rows, beside = self._neighbours(process)
            cols, line = self.shape(process)[1], self._line(process)
            rows, lines, rate = powers_of_two(rows), _USUAL_RUN_LINES, rates.get(process.name)
            if rate is not None:
                rate, fastest = np.minimum(rate, 1), np.minimum(cols / line, 1)
                lines = np.clip(wanted, lines, MOST_BURST_WORDS)
                for _ in range(MOST_BURST_WORDS.bit_length() - 1):
                    fits = _ring(rows, lines, rate, fastest) <= room
                    lines = np.where(fits, lines, np.maximum(lines / 2, 1))
            run = cols * np.clip(lines * line // cols, 1, beside)
            rows, lines = rows * (run > cols), np.ceil(run / line)
            held = 2 * rows * lines
            if rate is not None:
                held = _ring(rows, np.minimum(lines, MOST_BURST_WORDS), rate, fastest)
            engines[process.name] = _Engine(run, held)
        return engines

    def _neighbours(self, process: Process) -> tuple[Any, Any]:
        """The rows that an engine moves before it returns to one, and how many tiles abreast."""
        assert isinstance(process.operation, Load | Store)
        rows, uses = self.shape(process)[0], self.uses(process)
        across = self._indices_in(process.operation.windows[-1].start)
        beside, down = (
            _product(self.array[i] * self.block[i] for i in indices)
            for indices in (across, uses - across)
        )
        loops = [i for i in self.order if i in uses or isinstance(process.operation, Load)]
        if across.intersection(loops[-1:]):
            goes_on = rows * down <= MOST_PANEL_ROWS
            beside, rows = np.where(goes_on, np.inf, beside), np.where(goes_on, rows * down, rows)
        return rows, beside


def tile_of(process: Process) -> TileType:
    return (process.output or process.inputs[0]).tile
