"""Joins consecutive lines into bursts."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from cosmotron.rtl.dma.bus import BURST, PAGE_BYTES
from cosmotron.rtl.dma.geometry import ADDRESS_BITS, Geometry
from cosmotron.rtl.dma.pipeline import fires, named
from cosmotron.rtl.queues import Fifo


class Bursts(wiring.Component):
    """Joins consecutive lines into bursts of at most `geometry.burst_lines`, within one page.

    A burst waits for more lines only in the middle of a row. A line that is not `wanted` is left
    out. Latency: 2 cycles after a burst's last line. Throughput: one line a cycle.
    """

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        line = data.StructLayout({"line": geometry.line_bits, "wanted": 1, "ends_row": 1})
        super().__init__(
            {"i": In(stream.Signature(line)), "o": Out(stream.Signature(BURST)), "idle": Out(1)}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        geometry, line = self.geometry, self.i.p
        m.submodules.queue = queue = Fifo(BURST, 2)
        wiring.connect(m, queue.o, wiring.flipped(self.o))

        growing = Signal()
        first = Signal.like(line.line, name="first", reset_less=True)
        following = Signal.like(first, name="following", reset_less=True)
        length = Signal(range(geometry.burst_lines), reset_less=True)
        row_ended = Signal(reset_less=True)

        byte_bits = ADDRESS_BITS - geometry.line_bits
        page_ends = following[: (PAGE_BYTES - 1).bit_length() - byte_bits] == 0
        full = named(m, "full", page_ends | (length == geometry.burst_lines - 1))
        joins = named(m, "joins", growing & ~full & line.wanted & (line.line == following))
        m.d.comb += [
            self.i.ready.eq(queue.i.ready),
            queue.i.valid.eq(
                growing & (self.i.valid & ~joins | ~self.i.valid & (full | row_ended))
            ),
            queue.i.p.address.eq(first << byte_bits),
            queue.i.p.length.eq(length),
            self.idle.eq(~growing & queue.empty),
        ]
        with m.If(fires(self.i)):
            m.d.sync += [growing.eq(line.wanted), row_ended.eq(line.ends_row)]
            m.d.sync += following.eq(line.line + 1)
            with m.If(joins):
                m.d.sync += length.eq(length + 1)
            with m.Else():
                m.d.sync += [first.eq(line.line), length.eq(0)]
        with m.Elif(fires(queue.i)):
            m.d.sync += growing.eq(0)
        return m
