"""Rough costs of many mappings at once, without scheduling any. It only has to rank them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from cosmotron.ir.network import Channel, Nest, Process
from cosmotron.ir.system import affines
from cosmotron.lang.units import GROUPS
from cosmotron.ops.cost import factors_of
from cosmotron.ops.latency import elementwise_latency
from cosmotron.ops.operation import Compute, Elementwise, Load, Store, TileType
from cosmotron.ops.pairing import splits_to_pair
from cosmotron.performance import area
from cosmotron.performance.arithmetic_area import dots, lane
from cosmotron.plan.commands import PIPELINED_INTERVAL
from cosmotron.plan.dma import LINES_A_BURST_AT_FULL_RATE, MOST_BURST_WORDS, ROOM_ON_A_BUSY_BUS
from cosmotron.plan.geometry import BLOCK_RAM_DEPTH, CYCLES_ON_THE_WAY, FAR_MEMORY, REFERENCE_MEMORY
from cosmotron.plan.machine import Machine
from cosmotron.plan.panels import MOST_PANEL_ROWS
from cosmotron.poly.affine import Affine
from cosmotron.schedule.rate_match import CHEAP_HEADROOM
from cosmotron.tuning.probe import Probe
from cosmotron.tuning.rough_solves import RoughSolve, with_solves
from cosmotron.tuning.rough_windows import merged_row_cycles, strip_reads
from cosmotron.tuning.workload import Layer

Genes = Mapping[tuple[str, str], np.ndarray]
"""A value for each candidate, under keys such as ("tile", "M"), ("array", "i") and `WIDTH`."""

WIDTH = ("width", "")
"""The multipliers of each `@` or pool. In a spec without one, the lanes of each vector operator."""

PORTS, SHARE, GROUP = ("ports", ""), ("share", ""), ("group", "")

_USUAL_RUN_LINES = 4
_ENGINE_BYTES = 2000
"""Beside its RAM for lines."""
_A_WHOLE_ROW = 1 << 20
_STALL_A_TILE = 0.04
"""Cycles. Units that hand on a tile every few cycles hold each other up."""
_RESULTS_IN_A_POOL = 1.5


@dataclass(frozen=True)
class Costs:
    """Each array has an entry for each candidate."""

    cycles: np.ndarray
    multipliers: np.ndarray
    storage_bytes: np.ndarray
    luts: np.ndarray
    dsps: np.ndarray
    strip_reads: np.ndarray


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


def rough_costs(probe: Probe, genes: Genes, layers: Sequence[Layer], machine: Machine) -> Costs:
    """The costs of all candidates over all layers, for the space indices of one probe."""
    model = _RoughModel(probe, genes, machine)
    cycles = sum(layer.repeats * model.cycles(layer.sizes) for layer in layers)
    luts, dsps = model.logic()
    reads = model.strip_reads(layers[0].sizes)
    return Costs(np.asarray(cycles), model.multipliers, model.storage(), luts, dsps, reads)


def _product(factors: Iterable[Any]) -> Any:
    return math.prod(factors, start=1.0)


def _largest(values: Iterable[Any]) -> Any:
    return reduce(np.maximum, values, 1.0)


def _power_of_two(values: Any) -> Any:
    return 2 ** np.ceil(np.log2(np.maximum(values, 1)))


def _ring(rows: Any, run: Any, rate: Any, fastest: Any) -> Any:
    """The lines of a loader whose panel has these rows, or none. Its rates are in lines a cycle."""
    paced = (FAR_MEMORY.latency + CYCLES_ON_THE_WAY) * rate + rows * run * np.maximum(rate, 0.5)
    streaming = (REFERENCE_MEMORY.latency + CYCLES_ON_THE_WAY) * np.maximum(fastest, 0.5)
    streaming = streaming + rows * run * np.maximum(fastest, 0.5)
    least = rows * (run + 1) + np.maximum(paced, streaming) + 2 * np.maximum(run, _USUAL_RUN_LINES)
    return np.where(rows > 0, _power_of_two(least), least)


class _RoughModel:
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
        self.solves = [RoughSolve(p, self.regions[p.name], *self._shape(p)) for p in probe.solves]
        if self.products:
            self.step = _largest(each.built * self._load(each) for each in self.dots)
            each = sum(each.built * each.group * each.lanes for each in self.dots)
            self.multipliers = self.pes * each + sum(s.multipliers(self.array) for s in self.solves)
        else:
            self.step = _largest(self._beats(p, self.width) for p in inside)
            self.multipliers = self.pes * self.width
        # A vector operator takes at most a row in a cycle.
        self.step = _largest([self.step, *(self._shape(p)[0] for p in inside)])
        self.engines = self._engines()
        paths = probe.paths(machine)
        self.recurrence = paths.slowest()
        self.hops = [paths.slowest(axis) for axis in range(len(self.network.array))]

    def _length(self, size: str) -> Any:
        return self.lengths.get(size, self.system.sizes[size].tile)

    def _shape(self, process: Process) -> list[Any]:
        """The rows and columns of the tile that a process gives or stores."""
        tile = _tile(process)
        axes = zip(self.axes[process.name], (tile.rows, tile.cols), strict=True)
        return [self._length(min(sizes)) if sizes else length for sizes, length in axes]

    def _operand(self, process: Process, port: int) -> Process:
        return self.network.incoming(process, port)[0].sender

    def _bytes(self, process: Process) -> Any:
        return _product(self._shape(process)) * _tile(process).format.bits / 8

    def _beats(self, process: Process, lanes: Any) -> Any:
        rows, cols = self._shape(process)
        return rows * np.ceil(cols / lanes)

    def _terms(self, product: Process) -> Any:
        sizes, length = self.probe.contraction(product)
        return self._length(min(sizes)) if sizes else length

    def _dots(self, products: list[Process], built: Any) -> _Dots:
        """As `lang.units` shapes them."""
        terms, cols = _largest(map(self._terms, products)), [self._shape(p)[1] for p in products]
        group = np.minimum(np.minimum(_power_of_two(terms), self.width), self.longest_group)
        factors = factors_of(products[0].inputs)
        group = group / (1 + _product(splits_to_pair(factors, group, self.width, n) for n in cols))
        lanes = np.minimum(self.width / group, _power_of_two(_largest(cols)))
        return _Dots(products, group, lanes, built)

    def _turn(self, product: Process, dots: _Dots) -> Any:
        """The cycles of one tile."""
        beats, chunks = self._beats(product, dots.lanes), np.ceil(self._terms(product) / dots.group)
        return beats + (chunks - 1) * np.maximum(beats, elementwise_latency("add") + 2)

    def _load(self, dots: _Dots) -> Any:
        """The cycles that products take at a usual point. Those on a mere face do not count."""
        regions = {product: self.regions[product.name] for product in dots.products}
        rank = max(len(region.spans) for region in regions.values())
        usual = {p: r.density + 1e-9 for p, r in regions.items() if len(r.spans) == rank}
        total = sum(density * self._turn(product, dots) for product, density in usual.items())
        return total / max(usual.values()) / len({product.nest.name for product in usual})

    def cycles(self, sizes: Mapping[str, int]) -> Any:
        """The time for a problem of these sizes."""
        tiles = {i: np.ceil(sizes[s] / self._length(s)) for i, s in self.system.indices.items()}
        each = {index: np.ceil(count / self.array[index]) for index, count in tiles.items()}
        blocks = {index: np.ceil(count / self.block[index]) for index, count in each.items()}
        nests = {process.nest.name: process.nest for process in self.inside}
        computing = sum(self._nest_cycles(nest, sizes, tiles) for nest in nests.values())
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
        return busiest * (1 + _STALL_A_TILE / self.step) + edges + fill

    def strip_reads(self, sizes: Mapping[str, int]) -> Any:
        at_once = {index: self.array[index] * self.block[index] for index in self.probe.blockable}
        return strip_reads(self.network, sizes, self._length, at_once)

    def _nest_cycles(self, nest: Nest, sizes: Mapping[str, int], tiles: Mapping[str, Any]) -> Any:
        """The time of the busiest PE in one of its nests."""
        members = [p for p in self.inside if p.nest.name == nest.name]
        regions = list(dict.fromkeys(self.regions[p.name] for p in members))
        counts = {region: region.points(tiles, self.array) for region in regions}
        points = {p.name: counts[self.regions[p.name]] for p in members}
        each = {index: np.ceil(count / self.array[index]) for index, count in tiles.items()}
        loads = [
            dots.built
            * sum(points.get(p.name, 0) * self._turn(p, dots) for p in dots.products)
            * self._valid_share(sizes, each, dots)
            for dots in self.dots
        ]
        # A vector operator takes at most a row in a cycle.
        lanes = _A_WHOLE_ROW if self.products else self.width
        working = _largest([*loads, *(points[p.name] * self._beats(p, lanes) for p in members)])
        if self.solves and self.products:
            # What merges a variable's cases takes a whole step also where no product runs.
            working = np.maximum(working, _largest(counts.values()) * self.step)

        # Loops start at 0, so a sequencer also steps through the points where nothing runs.
        widest = max(regions, key=lambda region: (len(region.spans), region.density))
        looped = [loop.index for loop in nest.loops if loop.role == "outer"]
        steps = _product(each[index] for index in looped)
        if len(widest.spans) < len(looped):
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
        loading = _largest(self._shape(self._operand(p, 1))[0] for p in products) / self.step
        rate = np.where(is_fed_fast, self.system.mapping.operand_rate, 1)
        for size, index in {size: index for index, size in self.system.indices.items()}.items():
            length = self._length(size)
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

    def _uses(self, process: Process) -> set[str]:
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
        uses, region = self._uses(process), self.regions[process.name]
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
        (rows, cols), run = self._shape(process), self.engines[process.name].run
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
        return self.system.mapping.bus / _tile(process).format.stored_bits

    def _engines(self) -> dict[str, _Engine]:
        """As in `plan.dma`, loaders that take more of the bus get longer runs, while those fit."""
        rates = {}
        for process in (p for p in self.transfers if isinstance(p.operation, Load)):
            uses, lines = self._uses(process), _product(self._shape(process)) / self._line(process)
            taken = _product(self.array[i] if i in uses else 1 / self.block[i] for i in self.order)
            rates[process.name] = taken * lines / self.step
        busy = sum(rates.values()) / self.ports
        wanted = _power_of_two(busy * LINES_A_BURST_AT_FULL_RATE)
        room = BLOCK_RAM_DEPTH * np.where(busy >= 1, ROOM_ON_A_BUSY_BUS, 1)
        engines = {}
        for process in self.transfers:
            rows, beside = self._neighbours(process)
            cols, line = self._shape(process)[1], self._line(process)
            rows, lines, rate = _power_of_two(rows), _USUAL_RUN_LINES, rates.get(process.name)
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
        rows, uses = self._shape(process)[0], self._uses(process)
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

    def _waiting_tiles(self, channel: Channel) -> Any:
        """Those in a channel whose depth grows with a size, or None for another."""
        total: Any = 1.0
        grows = False
        for counter, count in channel.waiting:
            index = self.network.order[counter]
            size = self.system.indices[index]
            if counter.endswith(".inner"):
                total = total * self.block[index]
            elif counter.endswith(".pe"):
                total = total * self.array[index]
            elif size in self.network.limits and count > 2:
                span = self._length(size) * self.array[index] * self.block[index]
                total, grows = total * np.ceil(self.network.limits[size] / span), True
            else:
                total = total * count
        return total if grows else None

    def storage(self) -> Any:
        """The bytes on chip: in channels, operand buffers and DMA engines."""
        points, total = _product(self.block.values()), 0.0
        for channel in self.network.channels:
            pes = [self.array[index] for index in self.system.mapping.space]
            copies = _product(pes[axis] for axis in channel.site)
            size, tiles = self._bytes(channel.sender), channel.depth / channel.stream.beats
            if (waiting := self._waiting_tiles(channel)) is not None:
                copies = _product(pes[axis] for axis in channel.site if channel.offset[axis] >= 0)
                spare = 2 if channel.buffer or isinstance(channel.sender.operation, Load) else 1
                total = total + copies * size * (spare * waiting + 1)
                continue
            if isinstance(channel.sender.operation, Load):
                uses = self._uses(channel.sender)
                tiles = 2 * _product(self.block[i] for i in self.block if i in uses)
            elif any(channel.offset) and min(channel.offset) < 0:
                copies, tiles = copies / _largest(self.array.values()), points
            elif channel.carried and tiles > 2:
                tiles = points + 1
            elif channel.depth <= 2:
                continue
            total = total + copies * size * np.minimum(tiles, 2 * points)
        for process in self.products:
            operands = (self._operand(process, port) for port in (0, 1))
            result = _RESULTS_IN_A_POOL * self.shares * self._bytes(process)
            total = total + self.pes * (2 * sum(map(self._bytes, operands)) + result)
        line_bytes = self.system.mapping.bus / 8
        total = total + sum(_ENGINE_BYTES + e.lines * line_bytes for e in self.engines.values())
        return total + area.ENGINE_BYTES * (self.ports - 1) + 16 * self.multipliers

    def logic(self) -> tuple[Any, Any]:
        """The LUTs and the DSP blocks."""
        each = [(area.COMMANDS, 4 * len(self.units))]
        for products, group, lanes, built in self.dots:
            factors, sums = factors_of(products[0].inputs), _tile(products[0]).format
            has_chunks = _largest(map(self._terms, products)) > group
            own = dots(factors, group, lanes, self.device.dsp)
            own += area.operand_registers(factors, group, lanes, len(products))
            own.append((lane("add", sums, sums), lanes * has_chunks))
            each += [(part, built * count) for part, count in own]
        for process in self.units:
            if isinstance(process.operation, Elementwise):
                lanes = _power_of_two(_product(self._shape(process)) / self.step)
                formats = process.inputs[0].tile.format, _tile(process).format
                each.append((lane(process.operation.name, *formats), lanes))
        parts = [(part, self.pes * count) for part, count in each]
        parts.append((area.ENGINE, len(self.transfers) + self.ports - 1))
        family = self.device.family
        luts = sum(part.luts(family) * count for part, count in parts)
        return luts, sum(part.dsps(family) * count for part, count in parts)


def _tile(process: Process) -> TileType:
    return (process.output or process.inputs[0]).tile
