"""Plans the DMA engine of each process that reads or writes memory."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cosmotron.formats.format import INT8, MX_BLOCK, integer_format
from cosmotron.formats.packing import to_bits
from cosmotron.ir.network import Network, Process
from cosmotron.ir.system import System
from cosmotron.ops import cost
from cosmotron.ops.operation import Load, Solve, Store, TileType, Window
from cosmotron.ops.scales import scale_windows
from cosmotron.ops.stream import Stream, power_of_two
from cosmotron.plan.addressing import paging_of
from cosmotron.plan.geometry import (
    BLOCK_RAM_DEPTH,
    FAR_MEMORY,
    LEAST_BURST_LINES,
    Geometry,
    MemoryTiming,
)
from cosmotron.plan.merged import Merged, piece_windows, plan_merged
from cosmotron.plan.panels import Panel, line_buffers, panels
from cosmotron.plan.ports import line_words, ports_of
from cosmotron.poly.affine import Affine

MOST_BURST_WORDS = 16

_LEAST_BURST_BYTES = 256
"""Less than this leaves a DRAM opening rows for most of its time."""

LINES_A_BURST_AT_FULL_RATE = FAR_MEMORY.latency / FAR_MEMORY.bursts / 0.75
"""Bursts grow until loaders need no more than three quarters of memory's outstanding requests."""

ROOM_ON_A_BUSY_BUS = 2
"""Where loads fill the bus, the lines that two runs share cost time, so panels may be wider."""

_PANEL_BYTES_A_MULTIPLIER = 128
"""A panel's RAM may take this much, or the depth of a block RAM if that is more."""

ROOM_IN_STRIPS = 2
"""A line buffer may take so many times that, where nothing else gives its loader any reuse."""

SPREADER_CYCLES = 6
"""What a spreader adds to the way, beside the time for a line's words."""

_CYCLES_IN_A_LOADER = 14
"""What the stages around its queue of rows add to the time from a command to its tile."""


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


class Kept(NamedTuple):
    """What is left of a loader's tiles where their windows skip elements."""

    stream: Stream
    row_step: int
    col_step: int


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
    kept: Kept | None = None
    """For windows with a step. All else describes the tiles without gaps that are read."""
    merged: Merged | None = None
    """For windows with taps. All else describes one piece of a tile."""

    @property
    def tiles(self) -> Stream:
        """Those that its process gives or takes."""
        wrapper = self.merged or self.kept
        return wrapper.stream if wrapper else self.stream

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
        cycles = max(self.elements.tile_cycles * rows // length, 1)
        elements = replace(self.elements, stream=strips, windows=tuple(windows), tile_cycles=cycles)
        return replace(self, stream=strips, elements=elements, pages=None)

    @property
    def beat_blocks(self) -> int:
        """The MX blocks that one beat touches, where they run along the rows."""
        return -(-self.stream.lanes // MX_BLOCK)


def plan_dma(network: Network, process: Process) -> Dma:
    system, dma, pace = network.system, _engine(network, process), _block_cycles(network)
    ports, words = len(ports_of(network, process)), line_words(system, process)
    busy = _bus_load(network, pace) if dma.loads else 0
    burst = max(_wanted_words(system.mapping.bus, busy) // words, LEAST_BURST_LINES)
    memory = FAR_MEMORY
    if ports > 1:
        latency = memory.latency + SPREADER_CYCLES + burst * words
        memory = MemoryTiming(latency, memory.bursts * ports)
    longest = max(MOST_BURST_WORDS // words, LEAST_BURST_LINES)
    share = 8 * _PANEL_BYTES_A_MULTIPLIER * network.multipliers // dma.bus
    room = max(BLOCK_RAM_DEPTH // words, share)
    pieces = dma.merged.pieces if dma.merged else 1
    sliding = network.sliding if dma.loads else {}
    buffer_room = room * (ROOM_IN_STRIPS if network.strips else 1)
    if busy >= 1:
        room = max(ROOM_ON_A_BUSY_BUS * BLOCK_RAM_DEPTH // words, share)
    if system.mapping.panel_lines:
        room = system.mapping.panel_lines // words

    def sized(geometry: Geometry, windows: tuple[Window, ...]) -> Geometry:
        """With the largest line buffer, or else the widest panel, whose RAM fits the `room`."""
        geometry = replace(
            geometry,
            burst_lines=max(burst, min(geometry.row_lines, longest)),
            memory=memory,
            tile_cycles=max(_tile_cycles(process, pace) // pieces, 1),
            block_tiles=_block_tiles(process) * pieces,
        )
        if dma.merged:
            return replace(geometry, panel=dma.merged.panel)
        buffers = [*line_buffers(process.nest, windows, sliding, longest * geometry.line_elements)]
        others = panels(process.nest, windows, geometry.line_elements, burst, dma.loads)
        for panel in (*reversed(buffers), *others):
            run = -(-panel.cols // geometry.line_elements)
            wide = replace(geometry, panel=panel, burst_lines=max(min(run + dma.loads, longest), 2))
            lines = wide.loader_lines if dma.loads else wide.storer_runs * run
            fits = lines <= (buffer_room if panel in buffers else room)
            # Tiles that share lines keep their panel at any price, or would read each line often.
            if (fits or (dma.loads and run == 1)) and _within_a_page(panel, dma.pages):
                return wide
        return geometry

    windows = _windows(system, process, dma.merged)
    dma = replace(dma, elements=sized(dma.elements, windows))
    if dma.scales:
        windows = scale_windows(windows, dma.blocked_axis)
        scales = sized(dma.scales, windows)
        if dma.loads and not scales.panel and windows[-1].length == 1:
            # The scales of a vector lie side by side, so successive tiles share their lines.
            scales = replace(
                scales, panel=Panel(tuple(power_of_two(w.length) for w in windows[:-1]), 1)
            )
        return replace(dma, scales=scales)
    return replace(dma, spread=_spread(dma.elements, ports, words)) if ports > 1 else dma


def tiles_in_flight(network: Network, process: Process) -> int:
    """The tiles that a loader has asked for and not yet delivered."""
    if not (process.output and isinstance(process.operation, Load)):
        return 0
    dma = plan_dma(network, process)
    tiles, pieces = (dma.merged.piece, dma.merged.pieces) if dma.merged else (process.output, 1)
    beats = dma.elements.rows_ahead * tiles.row_beats
    return -(-(beats + _CYCLES_IN_A_LOADER) // (tiles.beats * pieces))


def _windows(system: System, process: Process, merged: Merged | None) -> tuple[Window, ...]:
    """Those of a process's tiles, after one for the page's number if its view is paged."""
    assert isinstance(process.operation, Load | Store)
    windows = tuple(
        window.without_gaps() for window in piece_windows(process.operation.windows, merged)
    )
    return (
        (Window(Affine(), 1), *windows) if paging_of(system, process.operation.tensor) else windows
    )


def _engine(network: Network, process: Process) -> Dma:
    """A process's engine, not yet sized for its memory."""
    operation, system = process.operation, network.system
    assert isinstance(operation, Load | Store)
    bus = line_words(system, process) * system.mapping.bus
    stream, loads = process.output or process.inputs[0], isinstance(operation, Load)
    if merged := plan_merged(operation.windows, stream):
        stream = merged.piece
    tensor, windows = system.tensors[operation.tensor], _windows(system, process, merged)
    paging = paging_of(system, operation.tensor)
    pages, kept = Pages(paging.axis, paging.length) if paging else None, None
    *_, down, across = Window(Affine(), 1), *piece_windows(operation.windows, merged)
    if down.step > 1 or across.step > 1:
        kept = Kept(stream, down.step, across.step)
        stream = replace(stream, tile=replace(stream.tile, rows=down.reach, cols=across.reach))

    def geometry(tiles: Stream, cut: tuple[Window, ...], pad: int = 0) -> Geometry:
        return Geometry(tiles, tuple((w.length, w.fill) for w in cut), pad, bus)

    if not tensor.format.is_scaled:
        pad = int(to_bits(np.array([tensor.pad or 0.0]), tensor.format)[0])
        return Dma(
            loads, stream, geometry(stream, windows, pad), pages=pages, kept=kept, merged=merged
        )
    codes = replace(stream.tile, format=integer_format(tensor.format.stored_bits))
    elements = geometry(replace(stream, tile=codes), windows)
    windows = scale_windows(windows, tensor.blocked_axis)
    rows, cols = windows[-2].length, windows[-1].length
    tiles = Stream(TileType(rows, cols, INT8), min(stream.lanes, power_of_two(cols), bus // 8))
    scales = geometry(tiles, windows)
    return Dma(loads, stream, elements, scales, tensor.blocked_axis, pages, kept=kept)


def _block_cycles(network: Network) -> int:
    """The least time in which the PEs make one step on all the tiles of a block.

    Solves and factorizations do not count: they lie on a diagonal, not at every step.
    """
    in_pes = (p for p in network.processes if len(p.site) == len(network.array))
    steady = (p for p in in_pes if not isinstance(p.operation, Solve))
    step = max((cost.cycles(p.operation, p.inputs, p.output) for p in steady), default=1)
    return step * math.prod(network.block.values())


def _block_tiles(process: Process) -> int:
    return math.prod(n.maximum + 1 for n in process.nest.loops if n.role in ("inner", "pe"))


def _tile_cycles(process: Process, block_cycles: int) -> int:
    return max(block_cycles // _block_tiles(process), 1)


def _bus_load(network: Network, block_cycles: int) -> float:
    """The bus words a cycle that all loaders would take of each port, at the PEs' full speed."""
    mapping, bits = network.system.mapping, 0.0
    for process in network.processes:
        if process.output and isinstance(process.operation, Load):
            tile, cycles = process.output.tile, _tile_cycles(process, block_cycles)
            bits += tile.rows * tile.cols * tile.format.stored_bits / cycles
    return bits / mapping.bus / mapping.port_count


def _wanted_words(bus: int, load: float) -> int:
    """The bus words of a burst: enough for a DRAM, and for the far memory to feed all loaders."""
    needed = load * LINES_A_BURST_AT_FULL_RATE
    wanted = power_of_two(math.ceil(max(needed, 8 * _LEAST_BURST_BYTES / bus)))
    return min(wanted, MOST_BURST_WORDS)


def _within_a_page(panel: Panel, pages: Pages | None) -> bool:
    """Rows are numbered within their page, so those of several pages would share slots."""
    return not pages or not pages.length % (*panel.lengths, 1)[1 + pages.axis]


def _spread(geometry: Geometry, ports: int, words: int) -> Spread:
    ahead, burst = geometry.lines_ahead, geometry.burst_lines
    return Spread(geometry.bus // words, ports, words, burst, ahead, -(-ahead // ports) + burst)
