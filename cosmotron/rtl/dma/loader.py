"""Reads tiles of a tensor from memory."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import Out
from amaranth.utils import exact_log2

from cosmotron.rtl.beats import beat_stream
from cosmotron.rtl.dma.bus import read_port
from cosmotron.rtl.dma.fetcher import Fetcher, rows_ahead
from cosmotron.rtl.dma.geometry import Geometry
from cosmotron.rtl.dma.pipeline import Stage, count, fires, named
from cosmotron.rtl.dma.rows import Rows, span_layout
from cosmotron.rtl.dma.slices import slice_row
from cosmotron.rtl.queues import Fifo


class Loader(wiring.Component):
    """Reads one tile for each command, as `ops.operation.Load` defines it.

    Latency: that of memory and about 20 cycles, hidden where commands come that far ahead.
    Throughput: one beat a cycle, across rows and tiles. A row whose first beat lies in two lines
    takes one cycle more. `idle` is high when every commanded tile has been delivered.
    """

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        super().__init__(
            {
                **geometry.tensor_ports(),
                "o": Out(beat_stream(geometry.stream)),
                "idle": Out(1),
                "port": Out(read_port(geometry.bus)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        geometry = self.geometry
        m.submodules.rows = rows = Rows(geometry)
        m.submodules.fetcher = fetcher = Fetcher(geometry)
        m.submodules.wanted = wanted = Fifo(fetcher.i.payload.shape(), 2)
        m.submodules.spans = spans = Fifo(span_layout(geometry), rows_ahead(geometry))
        rows.attach(m, self)
        wiring.connect(m, wanted.o, fetcher.i)
        wiring.connect(m, fetcher.port, wiring.flipped(self.port))

        row = rows.o.p
        last_element = row.offset + row.span.stop - row.span.skip - 1
        m.d.comb += [
            rows.o.ready.eq(spans.i.ready & wanted.i.ready),
            spans.i.valid.eq(rows.o.valid & wanted.i.ready),
            spans.i.payload.eq(row.span),
            wanted.i.valid.eq(rows.o.valid & spans.i.ready & (row.span.stop != 0)),
            wanted.i.p.line.eq(row.line),
            wanted.i.p.more.eq(last_element >> exact_log2(geometry.line_elements)),
            wanted.i.p.slot.eq(row.slot),
        ]
        self._unpack(m, spans.o, fetcher.o)

        most = rows_ahead(geometry) + 2 * Rows.latency
        tiles = count(m, "tiles", most, fires(self.command), fires(self.o) & self.o.p.last)
        m.d.comb += self.idle.eq(tiles == 0)
        return m

    def _unpack(self, m: Module, spans: stream.Interface, lines: stream.Interface) -> None:
        """Cuts beats from a window that holds the newest line and the end of the one before."""
        geometry, span = self.geometry, spans.p
        lanes, bits = geometry.stream.lanes, geometry.element_bits
        plan = Signal()
        deliver = named(m, "deliver", ~self.o.valid | self.o.ready)

        sliced = Stage(m, "sliced", plan, spans.valid)
        beat, row_ends = slice_row(m, geometry, sliced, plan & spans.valid, span, span.stop)
        m.d.comb += spans.ready.eq(plan & row_ends)
        tags = sliced.hold("tags", Cat(span.last_row, span.last_col, span.last & row_ends))

        planned = Stage(m, "planned", plan, sliced.valid)
        new_low = beat.in_low & (beat.opens | (beat.phase == 0))
        needs_one = planned.hold("needs_one", new_low | beat.in_high)
        needs_two = planned.hold("needs_two", new_low & beat.in_high)
        place = beat.phase + (lanes - 1) - Mux(beat.in_high, geometry.line_elements, 0)
        shift = planned.hold("shift", place, range(geometry.line_elements + lanes - 1))
        mask, tags = planned.hold("mask", beat.mask), planned.hold("tags", tags)

        window = Signal((lanes - 1) * bits + geometry.bus, reset_less=True)
        has_first = Signal()
        complete = named(m, "complete", ~needs_one | lines.valid & (~needs_two | has_first))
        m.d.comb += lines.ready.eq(deliver & planned.valid & needs_one)
        m.d.comb += plan.eq(~planned.valid | deliver & complete)
        with m.If(fires(lines)):
            m.d.sync += window.eq(Cat(window[geometry.bus :], lines.payload))
            m.d.sync += has_first.eq(~complete)

        filled = Stage(m, "filled", deliver, planned.valid & complete)
        shift, mask = filled.hold("shift", shift), filled.hold("mask", mask)
        tags = filled.hold("tags", tags)

        out = Stage(m, "out", deliver, filled.valid)
        elements = self._select(m, window, shift)
        padded = Cat(
            Mux(mask[lane], elements[lane * bits : (lane + 1) * bits], geometry.pad_bits)[:bits]
            for lane in range(lanes)
        )
        m.d.comb += [
            self.o.valid.eq(out.valid),
            self.o.p.data.eq(out.hold("data", padded)),
            Cat(self.o.p.last_row, self.o.p.last_col, self.o.p.last).eq(out.hold("tags", tags)),
        ]

    def _select(self, m: Module, window: Value, shift: Value) -> Value:
        """One beat, from element `shift` on. Long shifts come first, so later ones are narrow."""
        lanes, bits = self.geometry.stream.lanes, self.geometry.element_bits
        for level in reversed(range(len(shift))):
            moved = Mux(shift[level], window[bits << level :], window)
            window = named(m, f"shifted{level}", moved, (lanes + (1 << level) - 1) * bits)
        return window
