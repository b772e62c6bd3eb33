"""Sizes the DMA engine of each process that reads or writes memory.

A line is one aligned word of the memory bus, or several for a loader that is spread over ports. A
loader asks for lines ahead of their use, joined into bursts, and cuts them into beats. A storer
gathers beats into lines.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cosmotron.formats.format import INT8, MX_BLOCK
from cosmotron.formats.packing import to_bits
from cosmotron.ir.network import Nest, Network, Process
from cosmotron.ir.system import MAX_SIZE
from cosmotron.ops.operation import Load, Store, TileType, Window
from cosmotron.ops.scales import scale_windows
from cosmotron.ops.stream import Stream, power_of_two
from cosmotron.plan.addressing import paging_of
from cosmotron.plan.machine import REFERENCE
from cosmotron.plan.ports import line_words, ports_of
from cosmotron.poly.affine import Affine

ADDRESS_BITS = 64
STRIDE_BITS = 32
START_BITS = 32
EXTENT_BITS = MAX_SIZE.bit_length()

MOST_CACHE_LINES = 256

LEVELS_A_STAGE = 4
"""How many two-way multiplexers in series fit into a clock cycle."""

_CYCLES_ON_THE_WAY, _BURSTS_ON_THE_WAY = 20, 8
"""What the way from a loader to memory and back adds to a `MemoryTiming`."""

SPREADER_CYCLES = 6
"""What a spreader adds to the way, beside the time for a line's words."""

_CYCLES_IN_A_LOADER = 40
"""What a loader that runs as far ahead as it can adds to memory's latency, from command to tile."""


class MemoryTiming(NamedTuple):
    """The memory that a loader is sized for."""

    latency: int
    """Cycles from a request to its first line."""
    bursts: int
    """How many may be unanswered at once."""


REFERENCE_MEMORY = MemoryTiming(REFERENCE.memory_latency, REFERENCE.memory_requests)


@dataclass(frozen=True)
class Geometry:
    """The tiles that a loader or storer cuts from one array in memory, and the sizes it needs."""

    stream: Stream
    windows: tuple[tuple[int, bool], ...]
    """The `length` and `fill` of each axis's `Window`."""
    pad_bits: int
    """The bit pattern of an element outside the tensor."""
    bus: int
    cache_lines: int = 0
    """Lines that a loader keeps, because the next tile along a row begins in the same line."""
    memory: MemoryTiming = REFERENCE_MEMORY

    def __post_init__(self) -> None:
        tile = self.stream.tile
        lengths = [1, *(length for length, _ in self.windows)]
        if lengths[-2:] != [tile.rows, tile.cols] or any(n != 1 for n in lengths[:-2]):
            raise ValueError(f"windows of lengths {lengths[1:]} do not cut a {tile} tile")
        if self.stream.lanes > self.line_elements:
            raise ValueError(f"a beat of {self.stream} is wider than the {self.bus}-bit bus")
        if self.cache_lines and self.cache_lines != power_of_two(self.cache_lines):
            raise ValueError(f"cache_lines must be a power of two, not {self.cache_lines}")

    @property
    def rank(self) -> int:
        return len(self.windows)

    @property
    def element_bits(self) -> int:
        return self.stream.tile.format.bits

    @property
    def line_elements(self) -> int:
        return self.bus // self.element_bits

    @property
    def line_beats(self) -> int:
        return self.line_elements // self.stream.lanes

    @property
    def line_bits(self) -> int:
        """The width of a line's number: its address without the bytes inside it."""
        return ADDRESS_BITS - (self.bus // 8 - 1).bit_length()

    @property
    def row_lines(self) -> int:
        """The lines in one aligned row of a tile."""
        return -(-self.stream.tile.cols // self.line_elements)

    @property
    def burst_lines(self) -> int:
        """The longest burst: a row where that is short, since buffers must hold whole bursts."""
        return max(4, min(self.row_lines, 16, 4096 // self.bus))

    @property
    def rows_ahead(self) -> int:
        """The rows that a loader at full rate has asked for and not yet delivered."""
        cycles = self.memory.latency + _CYCLES_ON_THE_WAY + self.burst_lines
        return -(-cycles // self.stream.row_beats) + 2

    @property
    def lines_ahead(self) -> int:
        """The lines that a loader at full rate has asked for and not yet used."""
        cycles = self.memory.latency + _CYCLES_ON_THE_WAY
        lines = -(-cycles * self.row_lines // self.stream.row_beats)
        if self.stream.tile.cols < self.line_elements:  # such rows seldom join into bursts
            lines = min(lines, self.memory.bursts + _BURSTS_ON_THE_WAY)
        return lines + 2 * self.burst_lines

    @property
    def loader_lines(self) -> int:
        """The depth of a loader's RAM, which holds both the waiting lines and the cache."""
        return self.lines_ahead + self.cache_lines

    @property
    def storer_lines(self) -> int:
        """The depth of the RAM in which a storer gathers bursts."""
        return power_of_two(2 * self.burst_lines + 8)

    @property
    def pending_misses(self) -> int:
        """Lines that missed the cache and have not arrived.

        Beside those asked for, two whole bursts, one that grows and a line wait to be.
        """
        return self.lines_ahead + 3 * self.burst_lines + 1

    @property
    def pending_lookups(self) -> int:
        """Lines, hits or misses, that were looked up in the cache and are not yet used."""
        return max(self.rows_ahead * self.row_lines, self.lines_ahead)

    @property
    def copies_corner(self) -> bool:
        """Whether a further register holds a tile's address while its rows are listed."""
        return self.stream.beats > 1

    @property
    def address_stages(self) -> int:
        """Cycles from a command to the address of its first row. A tree adds up the strides."""
        return 5 + max(self.rank - 2, 0).bit_length() + self.copies_corner

    @property
    def rotation_levels(self) -> list[int]:
        """How a loader spreads the levels of the rotation that aligns a beat.

        The first number is for the multiplexer that picks the beat from its line, the second for
        the rest of that cycle, and each further one for a pipeline stage of its own.
        """
        left = self.stream.lanes.bit_length() - 1
        levels = [left % 2 if self.line_beats == 1 else 0]
        # Picking the beat takes up levels too, in whole four-way multiplexers.
        picking = self.line_beats.bit_length()
        levels.append(min(max(LEVELS_A_STAGE - picking - picking % 2, 0), left - levels[0]))
        while sum(levels) < left:
            levels.append(min(LEVELS_A_STAGE, left - sum(levels)))
        return levels

    @property
    def loader_stages(self) -> int:
        """The pipeline stages that vary among loaders: for addresses, cache and alignment."""
        return self.address_stages + bool(self.cache_lines) + len(self.rotation_levels) - 2


class Pages(NamedTuple):
    axis: int
    """The view's paged axis. Its extent is that of all its pages together."""
    length: int


class Spread(NamedTuple):
    """The sizes of a spreader, which deals a loader's bursts to several masters."""

    bus: int
    ports: int
    words: int
    """In a line of the loader."""
    burst_lines: int
    open_bursts: int
    port_lines: int
    """The lines that can wait at each port."""


@dataclass(frozen=True)
class Dma:
    """The engine of one process: a loader or storer for each array that makes up its tensor."""

    loads: bool
    stream: Stream
    """The tiles on chip. In an MX format each element has its scale beside it."""
    elements: Geometry
    scales: Geometry | None = None
    blocked_axis: int = -1
    """The axis along which the elements of an MX tensor share a scale."""
    pages: Pages | None = None
    """For a paged view. The geometries then have the page's number as a first axis."""
    spread: Spread | None = None

    @property
    def arrays(self) -> list[Geometry]:
        return [self.elements, self.scales] if self.scales else [self.elements]

    @property
    def bus(self) -> int:
        return self.elements.bus

    @property
    def command_rank(self) -> int:
        """A command gives a start along this many axes."""
        return self.elements.rank - bool(self.pages)

    @property
    def in_page(self) -> Dma:
        """The engine that reads inside one page: whole tiles, or strips where they cross pages."""
        assert self.pages
        windows = list(self.elements.windows)
        length, fill = windows[1 + self.pages.axis]
        if not self.pages.length % length:
            return replace(self, pages=None)
        rows = math.gcd(length, self.pages.length)
        windows[1 + self.pages.axis] = rows, fill
        strips = replace(self.stream, tile=replace(self.stream.tile, rows=rows))
        elements = replace(self.elements, stream=strips, windows=tuple(windows))
        return replace(self, stream=strips, elements=elements, pages=None)

    @property
    def beat_blocks(self) -> int:
        """The MX blocks that one beat touches, where they run along the rows."""
        return -(-self.stream.lanes // MX_BLOCK)


def plan_dma(network: Network, process: Process) -> Dma:
    operation, system = process.operation, network.system
    assert isinstance(operation, Load | Store)
    tensor, words = system.tensors[operation.tensor], line_words(system, process)
    bus = words * system.mapping.bus
    stream, loads = process.output or process.inputs[0], isinstance(operation, Load)
    windows, pages = operation.windows, None
    if paging := paging_of(system, operation.tensor):
        windows, pages = (Window(Affine(), 1), *windows), Pages(paging.axis, paging.length)

    def geometry(tiles: Stream, cut: tuple[Window, ...], pad: int = 0, cached: int = 0) -> Geometry:
        cached = max(cached, _cache_lines(process.nest, cut, bus // tiles.tile.format.bits))
        return Geometry(tiles, tuple((w.length, w.fill) for w in cut), pad, bus, cached * loads)

    if not tensor.format.is_scaled:
        pad = int(to_bits(np.array([tensor.pad or 0.0]), tensor.format)[0])
        dma = Dma(loads, stream, geometry(stream, windows, pad), pages=pages)
        ports = len(ports_of(network, process))
        return _spread(dma, ports, words) if ports > 1 else dma
    elements = geometry(replace(stream, tile=replace(stream.tile, format=INT8)), windows)
    windows = scale_windows(windows, tensor.blocked_axis)
    rows, cols = windows[-2].length, windows[-1].length
    tiles = Stream(TileType(rows, cols, INT8), min(stream.lanes, power_of_two(cols)))
    # Successive tiles of one MX block find their scales in the cache.
    scales = geometry(tiles, windows, cached=power_of_two(rows + 1))
    return Dma(loads, stream, elements, scales, tensor.blocked_axis, pages)


def _spread(dma: Dma, ports: int, words: int) -> Dma:
    """Sizes a loader for the memory that it sees through a spreader, and then the spreader."""
    memory, burst = dma.elements.memory, dma.elements.burst_lines
    seen = MemoryTiming(memory.latency + SPREADER_CYCLES + burst * words, memory.bursts * ports)
    elements = replace(dma.elements, memory=seen)
    ahead = elements.lines_ahead
    spread = Spread(dma.bus // words, ports, words, burst, ahead, -(-ahead // ports) + burst)
    return replace(dma, elements=elements, spread=spread)


def tiles_in_flight(process: Process) -> int:
    """The tiles that a loader has asked for and not yet delivered, at full rate."""
    if not (process.output and isinstance(process.operation, Load)):
        return 0
    return -(-(REFERENCE_MEMORY.latency + _CYCLES_IN_A_LOADER) // process.output.beats)


def _cache_lines(nest: Nest, windows: tuple[Window, ...], line_elements: int) -> int:
    """A line for each row that is read before a loop moves along the rows by less than a line."""
    *outer, columns = windows
    loops, strides = nest.loops, dict(columns.start.terms)
    down = {symbol for window in outer for symbol in window.start.symbols}
    rows = math.prod(window.length for window in outer)
    counts = (
        rows * math.prod(inner.maximum + 1 for inner in loops[level + 1 :] if inner.counter in down)
        for level, loop in enumerate(loops)
        if 0 < abs(strides.get(loop.counter, 0)) < line_elements
    )
    return max((power_of_two(count) for count in counts if count <= MOST_CACHE_LINES), default=0)
