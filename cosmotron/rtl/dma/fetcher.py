"""Reads the lines of each row ahead of their use."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from cosmotron.plan.geometry import Geometry
from cosmotron.rtl.dma.bursts import Bursts
from cosmotron.rtl.dma.bus import read_port
from cosmotron.rtl.dma.cache import Cache, lines_layout
from cosmotron.rtl.dma.pipeline import fires, named, walk
from cosmotron.rtl.indexing import counter
from cosmotron.rtl.queues import Fifo


class Fetcher(wiring.Component):
    """Gives the lines of each row in order: from `line` on, with `more` lines after it.

    `o` tells that the next line is here. In the cycle after one with `read`, the `line` that `o`
    offered is on the port of that name, and it stays until the next `read`. `answered` is low while
    lines that no row has needed yet are on their way.

    Lines arrive in a ring. Without a panel they leave it in the same order. With one, a row that
    the `Cache` lacks fetches a longer run, in which the rows of the next tiles find their lines.

    Latency: that of memory and about 8 cycles, or 14 with a panel. Throughput: one line a cycle.
    """

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        super().__init__(
            {
                "i": In(stream.Signature(lines_layout(geometry))),
                "o": Out(stream.Signature(0)),
                "read": In(1),
                "line": Out(geometry.bus),
                "answered": Out(1, init=1),
                "port": Out(read_port(geometry.bus)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        geometry, depth = self.geometry, self.geometry.loader_lines
        # A line that is read as it is written is never used, so the RAM needs no bypass.
        m.submodules.ring = ring = Memory(
            shape=geometry.bus, depth=depth, init=[], attrs={"no_rw_check": 1}
        )
        read, write = ring.read_port(), ring.write_port()
        m.d.comb += [
            write.en.eq(self.port.line_valid),
            write.data.eq(self.port.line),
            read.en.eq(self.read),
            self.line.eq(read.data),
        ]
        if geometry.panel:
            m.submodules.cache = cache = Cache(geometry)
            wiring.connect(m, wiring.flipped(self.i), cache.i)
            self._request(m, cache.runs, self._serve_plans(m, cache, write.addr, read.addr))
        else:
            self._request(m, self.i, self._serve_in_order(m, write.addr, read.addr))
        return m

    def _request(self, m: Module, runs: stream.Interface, freed: Value) -> None:
        """Joins runs into bursts, and asks for each once the ring has room for the longest."""
        geometry, request = self.geometry, self.port.request
        m.submodules.bursts = bursts = Bursts(geometry)
        advance = Signal()
        walked, index, last = walk(m, "asked", runs, advance)
        m.d.comb += [
            advance.eq(~walked.valid | bursts.i.ready),
            bursts.i.valid.eq(walked.valid),
            bursts.i.p.line.eq(walked.hold("line", runs.p.line + index, geometry.line_bits)),
            bursts.i.p.wanted.eq(1),
            bursts.i.p.ends_row.eq(walked.hold("ends_row", last)),
        ]

        # A run's places are freed when its first row is read, even those not yet asked for.
        most = geometry.lines_ahead - geometry.burst_lines
        spare = Signal(range(-geometry.burst_lines, most + geometry.run_lines + 2), init=most)
        returned = Signal(len(freed))
        taken = Mux(fires(request), ~bursts.o.p.length.as_signed(), 0)
        m.d.sync += returned.eq(freed), spare.eq(spare + returned + taken)
        to_start = Signal(
            range(-geometry.burst_lines, geometry.first_lines), init=geometry.first_lines - 1
        )
        with m.If(~to_start[-1]):
            m.d.sync += to_start.eq(to_start + taken)
        m.d.comb += [
            self.port.early.eq(to_start[-1]),
            request.valid.eq(bursts.o.valid & ~spare[-1]),
            request.payload.eq(bursts.o.payload),
            bursts.o.ready.eq(request.ready & ~spare[-1]),
        ]

    def _serve_in_order(self, m: Module, written: Value, read: Value) -> Value:
        """Drives the ring's two addresses. Gives the places that become free."""
        depth, arrives = self.geometry.loader_lines, self.port.line_valid
        unread = Signal(range(-1, depth), init=-1, name="unread_less_one")
        with m.If(arrives != fires(self.o)):
            m.d.sync += unread.eq(unread + Cat(1, ~arrives).as_signed())
        m.d.comb += [
            self.o.valid.eq(~unread[-1]),
            written.eq(counter(m, "tail", depth, arrives)[0]),
            read.eq(counter(m, "head", depth, fires(self.o))[0]),
        ]
        return fires(self.o)

    def _serve_plans(self, m: Module, cache: Cache, written: Value, read: Value) -> Value:
        """Likewise, but offers the lines that the plans name, each as soon as it is here.

        As a run enters the cache, as many old lines leave it. Their places are what it frees.
        """
        plan, advance = cache.plans.p, Signal()
        arrived = Signal(len(cache.head), name="arrived", init=self.geometry.cache_lines)
        m.d.sync += arrived.eq(arrived + self.port.line_valid)
        m.d.sync += self.answered.eq(arrived == cache.head)

        walked, index, last = walk(m, "planned", cache.plans, advance)
        place = walked.hold("place", plan.place + index, len(arrived))
        frees = Mux(plan.fetched == 0, 0, Mux(last, plan.fetched - plan.more, Const(1)))
        ready_line = data.StructLayout({"address": len(read), "frees": len(plan.fetched)})
        m.submodules.ready_lines = lines = Fifo(ready_line, 2)
        is_here = named(m, "is_here", (place - arrived)[len(arrived) - 1])
        m.d.comb += [
            advance.eq(~walked.valid | is_here & lines.i.ready),
            lines.i.valid.eq(walked.valid & is_here),
            lines.i.p.address.eq(place),
            lines.i.p.frees.eq(walked.hold("frees", frees, len(plan.fetched))),
            self.o.valid.eq(lines.o.valid),
            lines.o.ready.eq(self.o.ready),
            written.eq(arrived),
            read.eq(lines.o.p.address),
        ]
        return Mux(fires(self.o), lines.o.p.frees, 0)
