"""Moves tiles of an MX tensor, whose elements and scales are two arrays of bytes in memory."""

from dataclasses import dataclass
from typing import Any

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Member, Out
from amaranth.utils import exact_log2

from cosmotron.formats.format import INT8, MX_BLOCK
from cosmotron.ops.operation import TileType
from cosmotron.ops.scales import in_scale_order
from cosmotron.ops.stream import Stream, power_of_two
from cosmotron.rtl.beats import beat_layout, beat_stream
from cosmotron.rtl.dma.bus import read_port, write_port
from cosmotron.rtl.dma.geometry import ADDRESS_BITS, STRIDE_BITS, Geometry
from cosmotron.rtl.dma.loader import Loader
from cosmotron.rtl.dma.pipeline import Stage, fires, named
from cosmotron.rtl.dma.storer import Storer
from cosmotron.rtl.queues import Fifo
from cosmotron.rtl.units.base import Sweep
from cosmotron.rtl.units.tile_buffer import TileBuffer
from cosmotron.rtl.units.transpose import TransposeUnit
from cosmotron.rtl.verilog.library import shared

_BLOCK_BITS = exact_log2(MX_BLOCK)


@dataclass(frozen=True)
class ScaledGeometry:
    stream: Stream
    """The tiles on chip, where each element has its scale beside it."""
    elements: Geometry
    scales: Geometry
    blocked_axis: int

    @property
    def bus(self) -> int:
        return self.elements.bus

    @property
    def beat_blocks(self) -> int:
        """The blocks that one beat touches, where they run along the rows."""
        return -(-self.stream.lanes // MX_BLOCK)

    def tensor_ports(self) -> dict[str, Member]:
        return self.elements.tensor_ports() | {
            "scale_address": In(ADDRESS_BITS),
            "scale_strides": In(STRIDE_BITS).array(self.elements.rank - 1),
        }


def _attach(m: Module, owner: Any, elements: Any, scales: Any) -> None:
    """Gives the two engines their arrays, their bus ports and their part of each command."""
    axis, command = owner.geometry.blocked_axis, owner.command
    starts = in_scale_order(list(command.p.start), axis, Const(0))
    extents = in_scale_order(list(owner.extents), axis, Const(1))
    starts[-2] = starts[-2].shift_right(_BLOCK_BITS)
    extents[-2] = (extents[-2] + (MX_BLOCK - 1)).shift_right(_BLOCK_BITS)
    pairs = [
        (elements.address, owner.address),
        *zip(elements.strides, owner.strides, strict=True),
        *zip(elements.extents, owner.extents, strict=True),
        (elements.command.payload, command.payload),
        (elements.command.valid, command.valid & scales.command.ready),
        (scales.address, owner.scale_address),
        *zip(scales.strides, list(owner.scale_strides) or [1], strict=True),
        *zip(scales.extents, extents, strict=True),
        *zip(scales.command.p.start, starts, strict=True),
        (scales.command.valid, command.valid & elements.command.ready),
        (command.ready, elements.command.ready & scales.command.ready),
    ]
    m.d.comb += [port.eq(value) for port, value in pairs]
    wiring.connect(m, elements.port, wiring.flipped(owner.port))
    wiring.connect(m, scales.port, wiring.flipped(owner.scale_port))


def _tags(beat: Any) -> Value:
    return Cat(beat.last_row, beat.last_col, beat.last)


class ScaledLoader(wiring.Component):
    """A `Loader` of MX tiles: it reads elements and scales apart, and joins them.

    Latency: a `Loader`'s, the beats of a tile's scales and 2. Throughput: one beat a cycle.
    """

    def __init__(self, geometry: ScaledGeometry) -> None:
        self.geometry = geometry
        bus = Out(read_port(geometry.bus))
        ports = {"o": Out(beat_stream(geometry.stream)), "idle": Out(1)}
        super().__init__(geometry.tensor_ports() | ports | {"port": bus, "scale_port": bus})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        geometry, lanes = self.geometry, self.geometry.stream.lanes
        m.submodules.elements = elements = shared(Loader, geometry.elements)
        m.submodules.scales = scales = shared(Loader, geometry.scales)
        _attach(m, self, elements, scales)

        along_rows = geometry.blocked_axis == -1
        window = (geometry.beat_blocks, 1) if along_rows else (1, lanes)
        m.submodules.held = held = shared(TileBuffer, geometry.scales.stream, *window)
        wiring.connect(m, scales.o, held.i)
        sweep = Sweep(m, geometry.stream, held.read)
        if along_rows:
            block = sweep.beat[exact_log2(max(MX_BLOCK // lanes, 1)) :]
            m.d.comb += held.row.eq(block), held.col.eq(sweep.row)
            lane_scales = [held.window[lane // MX_BLOCK][0] for lane in range(lanes)]
        else:
            m.d.comb += held.row.eq(sweep.row[_BLOCK_BITS:]), held.col.eq(sweep.beat)
            lane_scales = list(held.window[0])

        advance = named(m, "advance", ~self.o.valid | self.o.ready)
        out = Stage(m, "out", advance, elements.o.valid & held.valid)
        codes = out.hold("codes", elements.o.p.data.as_value())
        words = (Cat(codes[8 * n : 8 * (n + 1)], scale) for n, scale in enumerate(lane_scales))
        m.d.comb += [
            elements.o.ready.eq(advance & held.valid),
            held.read.eq(fires(elements.o)),
            held.release.eq(held.read & sweep.tile_ends),
            self.o.valid.eq(out.valid),
            self.o.p.data.eq(Cat(words)),
            _tags(self.o.p).eq(out.hold("tags", _tags(elements.o.p))),
            self.idle.eq(elements.idle & ~out.valid),
        ]
        return m


class ScaledStorer(wiring.Component):
    """A `Storer` of MX tiles that hold whole blocks along their rows.

    Elements are written as a `Storer` writes them, one beat a cycle. A tile's scales follow its
    last beat, since memory holds them transposed.
    """

    def __init__(self, geometry: ScaledGeometry) -> None:
        self.geometry = geometry
        bus = Out(write_port(geometry.bus))
        ports = {"i": In(beat_stream(geometry.stream)), "idle": Out(1)}
        super().__init__(geometry.tensor_ports() | ports | {"port": bus, "scale_port": bus})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        geometry, tiles, given = self.geometry, self.geometry.stream, self.i.p
        m.submodules.elements = elements = shared(Storer, geometry.elements)
        m.submodules.scales = scales = shared(Storer, geometry.scales)
        _attach(m, self, elements, scales)

        blocks = geometry.scales.stream.tile.rows
        lanes = min(geometry.beat_blocks, power_of_two(blocks))
        by_rows = Stream(TileType(tiles.tile.rows, blocks, INT8), lanes)
        m.submodules.turn = turn = shared(TransposeUnit, by_rows, geometry.scales.stream)
        m.submodules.picked = picked = Fifo(beat_layout(by_rows), 2)
        wiring.connect(m, picked.o, turn.i0)
        wiring.connect(m, turn.o, scales.i)

        # A block's last beat may hold no valid element, but every word has the block's scale.
        sweep, closes = Sweep(m, tiles, fires(self.i)), Signal()
        within_block = sweep.beat[: exact_log2(max(MX_BLOCK // tiles.lanes, 1))]
        has_room = named(m, "has_room", picked.i.ready | ~closes)
        m.d.comb += [
            closes.eq(sweep.row_ends | within_block.all()),
            self.i.ready.eq(elements.i.ready & has_room),
            elements.i.valid.eq(self.i.valid & has_room),
            elements.i.p.data.eq(Cat(word[:8] for word in given.data)),
            _tags(elements.i.p).eq(_tags(given)),
            picked.i.valid.eq(self.i.valid & closes & elements.i.ready),
            picked.i.p.data.eq(Cat(given.data[n * MX_BLOCK][8:] for n in range(lanes))),
            picked.i.p.last_row.eq(given.last_row),
            picked.i.p.last_col.eq(given.last_col[_BLOCK_BITS:]),
            picked.i.p.last.eq(given.last),
            self.idle.eq(elements.idle & scales.idle),
        ]
        return m
