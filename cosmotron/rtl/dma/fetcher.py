"""Reads the lines of each row ahead of their use, through an optional cache."""

from typing import Any

from amaranth import Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from cosmotron.rtl.dma.bursts import Bursts
from cosmotron.rtl.dma.bus import read_port
from cosmotron.rtl.dma.geometry import Geometry
from cosmotron.rtl.dma.pipeline import Stage, count, fires, named
from cosmotron.rtl.queues import Fifo

LOOKAHEAD = 64 + 20
"""Cycles to run ahead: the latency of memory, and that of the way there and back."""

REQUESTS = 32 + 8
"""Requests that memory takes at once, and those on the way there and back."""


def rows_ahead(geometry: Geometry) -> int:
    """The rows between request and use, at full rate."""
    return -(-(LOOKAHEAD + geometry.burst_lines) // geometry.stream.row_beats) + 2


def lines_ahead(geometry: Geometry) -> int:
    """The lines between request and use, at full rate."""
    lines = -(-LOOKAHEAD * geometry.row_lines // geometry.stream.row_beats)
    if geometry.stream.tile.cols < geometry.line_elements:
        lines = min(lines, REQUESTS)  # such rows seldom join into bursts
    return lines + 2 * geometry.burst_lines


class Fetcher(wiring.Component):
    """Gives the lines of each row in order: from `line` on, with `more` lines after it.

    The cache keeps the last line of a row in that row's slot. Tags are checked before the
    request and data is handled in the same order after the response, so a line that is still on
    its way already counts as a hit.

    Latency: that of memory and about 10 cycles. Throughput: one line a cycle.
    """

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        row = data.StructLayout(
            {
                "line": geometry.line_bits,
                "more": range(geometry.row_lines + 1),
                "slot": range(geometry.cache_lines),
            }
        )
        super().__init__(
            {
                "i": In(stream.Signature(row)),
                "o": Out(stream.Signature(geometry.bus)),
                "port": Out(read_port(geometry.bus)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.bursts = bursts = Bursts(self.geometry)
        arrived = self._request(m, bursts.o)

        advance = Signal()
        index = Signal.like(self.i.p.more, name="index")
        last = named(m, "last", index == self.i.p.more)
        with m.If(advance & self.i.valid):
            m.d.sync += index.eq(Mux(last, 0, index + 1))
        walked = Stage(m, "walked", advance, self.i.valid)
        line = walked.hold("line", self.i.p.line + index, self.geometry.line_bits)
        ends_row = walked.hold("ends_row", last)
        m.d.comb += self.i.ready.eq(advance & last)

        hit, has_room = Const(0), Const(1)
        if self.geometry.cache_lines:
            slot = walked.hold("slot", self.i.p.slot)
            hit = self._look_up(m, line, slot, keep=advance & walked.valid & ends_row)
            walked = Stage(m, "checked", advance, walked.valid)
            line, slot = walked.hold("line", line), walked.hold("slot", slot)
            hit, ends_row = walked.hold("hit", hit), walked.hold("ends_row", ends_row)
            plans = self._serve(m, arrived)
            has_room = plans.ready
            m.d.comb += [
                plans.valid.eq(walked.valid & bursts.i.ready),
                plans.p.hit.eq(hit),
                plans.p.keep.eq(ends_row),
                plans.p.slot.eq(slot),
            ]
        else:
            wiring.connect(m, arrived, wiring.flipped(self.o))

        m.d.comb += [
            advance.eq(~walked.valid | bursts.i.ready & has_room),
            bursts.i.valid.eq(walked.valid & has_room),
            bursts.i.p.line.eq(line),
            bursts.i.p.wanted.eq(~hit),
            bursts.i.p.ends_row.eq(ends_row),
        ]
        return m

    def _request(self, m: Module, bursts: stream.Interface) -> stream.Interface:
        """Asks for each burst once there is room for all of it, and gives the lines that come."""
        depth, request = lines_ahead(self.geometry), self.port.request
        m.submodules.lines = lines = Fifo(self.geometry.bus, depth)
        asked = Mux(fires(request), bursts.p.length + 1, 0)
        reserved = count(m, "reserved", depth, asked, fires(lines.o))
        fits = reserved <= depth - self.geometry.burst_lines
        m.d.comb += [
            request.valid.eq(bursts.valid & fits),
            request.payload.eq(bursts.payload),
            bursts.ready.eq(request.ready & fits),
            lines.i.valid.eq(self.port.line_valid),
            lines.i.payload.eq(self.port.line),
        ]
        return lines.o

    def _look_up(self, m: Module, line: Value, slot: Value, keep: Value) -> Value:
        """Whether the slot has this line. On `keep`, it has from now on."""
        slots = self.geometry.cache_lines
        m.submodules.tags = tags = Memory(shape=len(line), depth=slots, init=[])
        read, write = tags.read_port(domain="comb"), tags.write_port()
        filled = Signal(slots)
        m.d.comb += [read.addr.eq(slot), write.addr.eq(slot), write.data.eq(line)]
        with m.If(keep):
            m.d.comb += write.en.eq(1)
            m.d.sync += filled.eq(filled | 1 << slot)
        return (filled >> slot)[0] & (read.data == line)

    def _serve(self, m: Module, arrived: stream.Interface) -> stream.Interface:
        """Gives each line from memory or from the cache, as the returned stream of plans says."""
        geometry = self.geometry
        plan = data.StructLayout({"hit": 1, "keep": 1, "slot": range(geometry.cache_lines)})
        depth = max(rows_ahead(geometry) * geometry.row_lines, lines_ahead(geometry))
        m.submodules.plans = plans = Fifo(plan, depth)
        m.submodules.cache = cache = Memory(shape=geometry.bus, depth=geometry.cache_lines, init=[])
        read, write = cache.read_port(), cache.write_port()

        hit = plans.o.p.hit
        advance = named(m, "serve", ~self.o.valid | self.o.ready)
        served = Stage(m, "served", advance, plans.o.valid & (hit | arrived.valid))
        fetched = served.hold("line", arrived.payload)
        m.d.comb += [
            plans.o.ready.eq(advance & (hit | arrived.valid)),
            arrived.ready.eq(advance & plans.o.valid & ~hit),
            read.en.eq(advance & hit),
            read.addr.eq(plans.o.p.slot),
            write.en.eq(fires(arrived) & plans.o.p.keep),
            write.addr.eq(plans.o.p.slot),
            write.data.eq(arrived.payload),
            self.o.valid.eq(served.valid),
            self.o.payload.eq(Mux(served.hold("hit", hit), read.data, fetched)),
        ]
        return plans.i
