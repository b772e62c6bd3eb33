"""Writes tiles of a tensor to memory."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from cosmotron.rtl.beats import beat_stream
from cosmotron.rtl.dma.bursts import Bursts
from cosmotron.rtl.dma.bus import WRITES_IN_FLIGHT, write_port, written_line
from cosmotron.rtl.dma.geometry import Geometry
from cosmotron.rtl.dma.pipeline import Stage, count, fires, named
from cosmotron.rtl.dma.rows import Rows
from cosmotron.rtl.dma.slices import slice_row
from cosmotron.rtl.queues import Fifo


class Storer(wiring.Component):
    """Writes one tile for each command, as `ops.operation.Store` defines it.

    A tile's beats are taken from 5 cycles after its command. A burst is requested only when all
    its data is here. Latency: about 10 cycles from a burst's last beat to the bus. Throughput: one
    beat a cycle, across rows and tiles. A row whose last beat lies in two lines takes one cycle
    more. `idle` is high when memory has answered every write of every commanded tile.
    """

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        super().__init__(
            {
                **geometry.tensor_ports(),
                "i": In(beat_stream(geometry.stream)),
                "idle": Out(1),
                "port": Out(write_port(geometry.bus)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        geometry = self.geometry
        m.submodules.rows = rows = Rows(geometry)
        m.submodules.bursts = bursts = Bursts(geometry)
        m.submodules.lines = lines = Fifo(written_line(geometry.bus), 2 * geometry.burst_lines + 4)
        rows.attach(m, self)
        wiring.connect(m, bursts.o, wiring.flipped(self.port.request))
        wiring.connect(m, lines.o, wiring.flipped(self.port.lines))

        emit, has_room = Signal(), named(m, "has_room", lines.i.ready & bursts.i.ready)
        m.d.comb += [
            lines.i.valid.eq(emit & bursts.i.ready),
            bursts.i.valid.eq(emit & lines.i.ready),
            bursts.i.p.wanted.eq(1),
        ]
        tile_done = self._pack(m, rows.o, emit, has_room, lines.i.p, bursts.i.p)

        tiles = count(m, "tiles", 2 * Rows.latency, fires(self.command), tile_done)
        asked = fires(self.port.request)
        unanswered = count(m, "unanswered", 2 * WRITES_IN_FLIGHT, asked, self.port.written)
        m.d.comb += self.idle.eq((tiles == 0) & bursts.idle & (unanswered == 0))
        return m

    def _pack(
        self,
        m: Module,
        rows: stream.Interface,
        emit: Signal,
        has_room: Value,
        line: data.View,
        place: data.View,
    ) -> Value:
        """Gathers beats into lines. The result is high as a tile's last beat is finished."""
        geometry, row, tile = self.geometry, rows.p, self.i.p
        size, bits = geometry.line_elements, geometry.element_bits
        advance = Signal()

        sliced = Stage(m, "sliced", advance, rows.valid & self.i.valid)
        stop = Mux(row.span.stop > tile.last_col, tile.last_col + 1, row.span.stop)
        stop = named(m, "stop", Mux(row.index <= tile.last_row, stop, 0))
        beat, row_ends = slice_row(m, geometry, sliced, fires(self.i), row.span, stop)
        m.d.comb += self.i.ready.eq(advance & rows.valid)
        m.d.comb += rows.ready.eq(advance & self.i.valid & row_ends)
        lanes = sliced.hold("data", tile.data.as_value())
        first_line = sliced.hold("first_line", row.line)
        last = sliced.hold("last", row.span.last & row_ends)

        turned = Stage(m, "turned", advance, sliced.valid)
        elements = turned.hold("data", self._rotate(m, lanes, beat.phase))
        masks = turned.hold("masks", beat.mask << beat.phase, 2 * size)
        closes = turned.hold("closes", beat.closes)
        spills = turned.hold("spills", beat.in_high)
        fills = beat.phase >= size - geometry.stream.lanes
        ends_low = turned.hold("ends_low", beat.in_low & (fills | beat.closes))
        last = turned.hold("last", last)

        # `gathered` is the line that earlier beats began; `used` marks their elements in it.
        gathered = Signal(geometry.bus, reset_less=True)
        used = Signal(size)
        number = Signal(geometry.line_bits, reset_less=True)
        flushing = Signal()
        needs_flush = named(m, "needs_flush", closes & spills & ~flushing)
        step = named(m, "step", turned.valid & has_room)
        present = named(m, "present", used | Mux(flushing, 0, masks[:size]))
        spans = [slice(n * bits, (n + 1) * bits) for n in range(size)]
        merged = Cat(Mux(used[n], gathered[at], elements[at]) for n, at in enumerate(spans))
        m.d.comb += [
            advance.eq(~turned.valid | has_room & ~needs_flush),
            emit.eq(turned.valid & (ends_low | flushing)),
            line.data.eq(merged),
            line.strobes.eq(Cat(bit.replicate(bits // 8) for bit in present)),
            place.line.eq(number),
            place.ends_row.eq(closes & ~needs_flush),
        ]
        with m.If(step):
            m.d.sync += flushing.eq(needs_flush)
            m.d.sync += used.eq(Mux(flushing, 0, Mux(ends_low, 0, present) | masks[size:]))
            for n, at in enumerate(spans):
                with m.If(~used[n] | ends_low):
                    m.d.sync += gathered[at].eq(elements[at])
        with m.If(advance & sliced.valid & beat.opens):
            m.d.sync += number.eq(first_line)
        with m.Elif(emit & has_room):
            m.d.sync += number.eq(number + 1)
        return advance & turned.valid & last

    def _rotate(self, m: Module, lanes: Value, phase: Value) -> Value:
        """A line with lane 0 at `phase`, wrapping round. Copies of the beat fill the rest."""
        geometry = self.geometry
        for level in range((geometry.stream.lanes - 1).bit_length()):
            moved = lanes.rotate_left(geometry.element_bits << level)
            lanes = named(m, f"rotated{level}", Mux(phase[level], moved, lanes))
        return lanes.replicate(geometry.line_elements // geometry.stream.lanes)
