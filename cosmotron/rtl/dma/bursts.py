"""Joins consecutive lines into bursts."""

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from cosmotron.plan.geometry import ADDRESS_BITS, PAGE_BYTES, Geometry
from cosmotron.rtl.dma.bus import BURST
from cosmotron.rtl.dma.pipeline import PipelineStage, fires, named
from cosmotron.rtl.queues import Fifo


def line_layout(geometry: Geometry) -> data.StructLayout:
    return data.StructLayout({"line": geometry.line_bits, "wanted": 1, "ends_row": 1})


class Bursts(wiring.Component):
    """Joins consecutive lines into bursts of at most `geometry.burst_lines`, within one page.

    A burst waits for more lines only in the middle of a row. A line that is not `wanted` is left
    out. Latency: 3 cycles after a burst's last line. Throughput: one line a cycle.
    """

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        line = line_layout(geometry)
        super().__init__(
            {"i": In(stream.Signature(line)), "o": Out(stream.Signature(BURST)), "idle": Out(1)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        geometry, line = self.geometry, self.i.p
        m.submodules.queue = queue = Fifo(BURST, 2)
        wiring.connect(m, queue.o, wiring.flipped(self.o))

        byte_bits = ADDRESS_BITS - geometry.line_bits
        following = Signal.like(line.line, name="following", reset_less=True)
        with m.If(fires(self.i)):
            m.d.sync += following.eq(line.line + 1)
        in_page = line.line[: (PAGE_BYTES - 1).bit_length() - byte_bits].any()
        compared = PipelineStage(m, "compared", queue.i.ready, self.i.valid)
        follows = compared.hold("follows", line.wanted & in_page & (line.line == following))
        number, wanted = compared.hold("line", line.line), compared.hold("wanted", line.wanted)
        ends_row = compared.hold("ends_row", line.ends_row)

        growing = Signal()
        has_room = Signal()
        first = Signal.like(number, name="first", reset_less=True)
        length = Signal(range(geometry.burst_lines), reset_less=True)
        row_ended = Signal(reset_less=True)
        joins = named(m, "joins", has_room & follows)
        m.d.comb += [
            self.i.ready.eq(queue.i.ready),
            queue.i.valid.eq(growing & Mux(compared.valid, ~joins, ~has_room | row_ended)),
            queue.i.p.address.eq(first << byte_bits),
            queue.i.p.length.eq(length),
            self.idle.eq(~compared.valid & ~growing & queue.empty),
        ]
        with m.If(compared.valid & queue.i.ready):
            m.d.sync += [growing.eq(wanted), row_ended.eq(ends_row)]
            with m.If(joins):
                m.d.sync += [length.eq(length + 1), has_room.eq(length != geometry.burst_lines - 2)]
            with m.Else():
                m.d.sync += [first.eq(number), length.eq(0), has_room.eq(wanted)]
        with m.Elif(fires(queue.i)):
            m.d.sync += [growing.eq(0), has_room.eq(0)]
        return m
