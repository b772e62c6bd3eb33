"""Moves tiles of an MX tensor, whose elements and scales are two arrays in memory."""

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from cosmotron.formats.format import INT8, MX_BLOCK
from cosmotron.ops.operation import TileType
from cosmotron.ops.scales import in_scale_order
from cosmotron.ops.stream import Stream, power_of_two
from cosmotron.plan.dma import Dma
from cosmotron.rtl.beats import beat_layout, beat_stream
from cosmotron.rtl.dma.bus import read_port, write_port
from cosmotron.rtl.dma.datasheets import compound_datasheet
from cosmotron.rtl.dma.loader import Loader
from cosmotron.rtl.dma.pipeline import PipelineStage, fires, named
from cosmotron.rtl.dma.ports import tensor_members
from cosmotron.rtl.dma.slices import split
from cosmotron.rtl.dma.storer import Storer
from cosmotron.rtl.queues import Fifo
from cosmotron.rtl.units.base import BeatCounter
from cosmotron.rtl.units.tile_buffer import TileBuffer
from cosmotron.rtl.units.transpose import TransposeUnit
from cosmotron.rtl.verilog.datasheet import Datasheet
from cosmotron.rtl.verilog.library import shared

_BLOCK_BITS = exact_log2(MX_BLOCK)


def _attach(
    m: Module, owner: wiring.Component, elements: Loader | Storer, scales: Loader | Storer
) -> None:
    """Gives the two engines their arrays, their bus ports and their part of each command."""
    axis, command = owner.dma.blocked_axis, owner.command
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


def _tags(beat: data.View) -> Value:
    return Cat(beat.last_row, beat.last_col, beat.last)


class ScaledLoader(wiring.Component):
    """A `Loader` of MX tiles: it reads elements and scales apart, and joins them.

    Latency: a `Loader`'s, the beats of a tile's scales and 2. Throughput: one beat a cycle.
    """

    def __init__(self, dma: Dma) -> None:
        self.dma = dma
        bus = Out(read_port(dma.bus))
        ports = {"o": Out(beat_stream(dma.stream)), "idle": Out(1)}
        super().__init__(tensor_members(dma) | ports | {"port": bus, "scale_port": bus})

    @property
    def datasheet(self) -> Datasheet:
        work = "Reads the elements and the scales of a tile for each command, and joins them."
        return compound_datasheet("scaled_loader", "o", self.dma, work)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        dma, lanes = self.dma, self.dma.stream.lanes
        assert dma.scales
        m.submodules.elements = elements = shared(Loader, dma.elements)
        m.submodules.scales = scales = shared(Loader, dma.scales)
        _attach(m, self, elements, scales)

        along_rows = dma.blocked_axis == -1
        window = (dma.beat_blocks, 1) if along_rows else (1, lanes)
        m.submodules.held = held = shared(TileBuffer, dma.scales.stream, *window)
        wiring.connect(m, scales.o, held.i)
        place = BeatCounter(m, dma.stream, held.read)
        if along_rows:
            block = place.beat[exact_log2(max(MX_BLOCK // lanes, 1)) :]
            m.d.comb += held.row.eq(block), held.col.eq(place.row)
            lane_scales = [held.window[lane // MX_BLOCK][0] for lane in range(lanes)]
        else:
            m.d.comb += held.row.eq(place.row[_BLOCK_BITS:]), held.col.eq(place.beat)
            lane_scales = list(held.window[0])

        advance = named(m, "advance", ~self.o.valid | self.o.ready)
        out = PipelineStage(m, "out", advance, elements.o.valid & held.valid)
        codes = split(out.hold("codes", elements.o.p.data.as_value()), lanes)
        words = map(Cat, zip(codes, lane_scales, strict=True))
        m.d.comb += [
            elements.o.ready.eq(advance & held.valid),
            held.read.eq(fires(elements.o)),
            held.release.eq(held.read & place.tile_ends),
            self.o.valid.eq(out.valid),
            self.o.p.data.eq(Cat(words)),
            _tags(self.o.p).eq(out.hold("tags", _tags(elements.o.p))),
            self.idle.eq(elements.idle & scales.idle & ~out.valid),
        ]
        return m


class ScaledStorer(wiring.Component):
    """A `Storer` of MX tiles that hold whole blocks along their rows.

    Elements are written as a `Storer` writes them, one beat a cycle. A tile's scales follow its
    last beat, since memory holds them transposed.
    """

    def __init__(self, dma: Dma) -> None:
        self.dma = dma
        bus = Out(write_port(dma.bus))
        ports = {"i": In(beat_stream(dma.stream)), "idle": Out(1)}
        super().__init__(tensor_members(dma) | ports | {"port": bus, "scale_port": bus})

    @property
    def datasheet(self) -> Datasheet:
        work = "Writes the elements of a tile for each command, and then its scales."
        return compound_datasheet("scaled_storer", "i", self.dma, work)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        dma, tiles, given = self.dma, self.dma.stream, self.i.p
        assert dma.scales
        m.submodules.elements = elements = shared(Storer, dma.elements)
        m.submodules.scales = scales = shared(Storer, dma.scales)
        _attach(m, self, elements, scales)

        blocks, code_bits = dma.scales.stream.tile.rows, dma.elements.element_bits
        lanes = min(dma.beat_blocks, power_of_two(blocks))
        by_rows = Stream(TileType(tiles.tile.rows, blocks, INT8), lanes)
        m.submodules.turn = turn = shared(TransposeUnit, by_rows, dma.scales.stream)
        m.submodules.picked = picked = Fifo(beat_layout(by_rows), 2)
        wiring.connect(m, picked.o, turn.i0)
        wiring.connect(m, turn.o, scales.i)

        # A block's last beat may hold no valid element, but every word has the block's scale.
        place, closes = BeatCounter(m, tiles, fires(self.i)), Signal()
        within_block = place.beat[: exact_log2(max(MX_BLOCK // tiles.lanes, 1))]
        has_room = named(m, "has_room", picked.i.ready | ~closes)
        m.d.comb += [
            closes.eq(place.row_ends | within_block.all()),
            self.i.ready.eq(elements.i.ready & has_room),
            elements.i.valid.eq(self.i.valid & has_room),
            elements.i.p.data.eq(Cat(word[:code_bits] for word in given.data)),
            _tags(elements.i.p).eq(_tags(given)),
            picked.i.valid.eq(self.i.valid & closes & elements.i.ready),
            picked.i.p.data.eq(Cat(given.data[n * MX_BLOCK][code_bits:] for n in range(lanes))),
            picked.i.p.last_row.eq(given.last_row),
            picked.i.p.last_col.eq(given.last_col[_BLOCK_BITS:]),
            picked.i.p.last.eq(given.last),
            self.idle.eq(elements.idle & scales.idle),
        ]
        return m
