"""Gathers the lines of neighbouring tiles into bursts."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory, ReadPort, WritePort
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from cosmotron.plan.geometry import ADDRESS_BITS, PAGE_BYTES, STROBED_BYTE, Geometry
from cosmotron.rtl.dma.bursts import line_layout
from cosmotron.rtl.dma.bus import write_port, written_line
from cosmotron.rtl.dma.pipeline import PipelineStage, fires, named, walk
from cosmotron.rtl.dma.slices import split
from cosmotron.rtl.dma.slots import Slots
from cosmotron.rtl.indexing import counter, flat_index
from cosmotron.rtl.queues import Fifo


class Combiner(wiring.Component):
    """Keeps an open run of lines for each row of a panel, and writes each run as one burst.

    `i` and `slot` tell where each of `lines` belongs. A line joins its slot's run if it is that
    run's last line again, or the next one in the page. Otherwise it closes that run and opens
    another. A run also closes once it reaches the end of `geometry.burst_lines` lines, and all
    close while `flush` is high. Each takes a sector of the RAM until it has been sent.

    Latency: about 6 cycles from the line that closes a run to its request. Throughput: one line a
    cycle each way.
    """

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        run = {"line": geometry.line_bits, "more": range(geometry.burst_lines)}
        self.run = data.StructLayout(run | {"sector": range(geometry.storer_runs)})
        super().__init__(
            {
                "i": In(stream.Signature(line_layout(geometry))),
                "slot": In(range(geometry.slots)),
                "lines": In(stream.Signature(written_line(geometry.bus))),
                "flush": In(1),
                "idle": Out(1),
                "port": Out(write_port(geometry.bus)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        geometry = self.geometry
        width, depth = (
            geometry.bus // 8 * STROBED_BYTE,
            geometry.storer_runs * geometry.burst_lines,
        )
        # A sector is read only after its last write, so the RAM needs no bypass.
        m.submodules.sectors = ram = Memory(
            shape=width, depth=depth, init=[], attrs={"no_rw_check": 1}
        )
        m.submodules.closed = closed = Fifo(self.run, geometry.storer_runs)
        m.submodules.returned = returned = Fifo(range(geometry.storer_runs), geometry.storer_runs)
        write = ram.write_port(granularity=STROBED_BYTE)
        gathering = self._gather(m, self._free_sectors(m, returned.o), write, closed.i)
        self._send(m, closed.o, ram.read_port(), returned.i)
        m.d.comb += self.idle.eq(~gathering & closed.empty)
        return m

    def _free_sectors(self, m: Module, returned: stream.Interface) -> stream.Interface:
        """Every sector once, and from then on those that have been sent."""
        m.submodules.free = free = Fifo(range(self.geometry.storer_runs), 2)
        all_used = Signal()
        unused, is_last = counter(m, "unused", self.geometry.storer_runs, fires(free.i))
        m.d.sync += all_used.eq(all_used | is_last & fires(free.i))
        m.d.comb += [
            free.i.valid.eq(~all_used | returned.valid),
            free.i.payload.eq(Mux(all_used, returned.payload, unused)),
            returned.ready.eq(all_used & free.i.ready),
        ]
        return free.o

    def _gather(
        self, m: Module, free: stream.Interface, write: WritePort, closed: stream.Interface
    ) -> Value:
        """Puts each line into a run, and passes on the runs that close. High while any is open."""
        geometry, last = self.geometry, self.geometry.burst_lines - 1
        place = data.StructLayout({"line": geometry.line_bits, "slot": self.slot.shape()})
        m.submodules.places = places = Fifo(place, 4)
        m.d.comb += [
            places.i.valid.eq(self.i.valid & self.i.p.wanted),
            places.i.payload.eq(Cat(self.i.p.line, self.slot)),
            self.i.ready.eq(places.i.ready),
        ]

        # A step without a line only closes its slot's run. Such steps go round all slots.
        advance, sweeps = Signal(), Signal()
        swept, _ = counter(m, "swept", geometry.slots, advance & sweeps)
        looked = PipelineStage(m, "looked", advance, places.o.valid | sweeps)
        slots = Slots(m, looked, Mux(places.o.valid, places.o.p.slot, swept), self.run)
        has_line = looked.hold("has_line", places.o.valid, reset=True)
        line, run, new = looked.hold("line", places.o.p.line), slots.entry, slots.new
        m.d.sync += sweeps.eq(self.flush & places.empty & slots.any_filled)

        # An open run is known by its last line, which takes no arithmetic to compare.
        page = exact_log2(PAGE_BYTES * 8 // geometry.bus)
        previous = looked.hold("previous", places.o.p.line[:page] - 1, page + 1)
        in_page = named(m, "in_page", has_line & slots.filled & (line[page:] == run.line[page:]))
        repeats = named(m, "repeats", in_page & (line[:page] == run.line[:page]))
        follows = named(m, "follows", in_page & (previous == run.line[:page]) & (run.more != last))
        joins = named(m, "joins", repeats | follows)
        is_full = repeats & (run.more == last) | follows & (run.more == last - 1)
        completes = named(m, "completes", is_full & self.lines.p.strobes[-1])
        m.d.comb += [
            advance.eq(~has_line | self.lines.valid & free.valid),
            places.o.ready.eq(advance),
            self.lines.ready.eq(has_line & free.valid),
            free.ready.eq(has_line & self.lines.valid & ~joins),
            slots.write.eq(advance & looked.valid),
            slots.fills.eq(has_line & ~completes),
            new.line.eq(line),
            new.more.eq(Mux(follows, run.more + 1, Mux(repeats, run.more, 0))),
            new.sector.eq(Mux(joins, run.sector, free.payload)),
        ]

        # The queue of closed runs has room for every sector, so this stage never waits.
        closes = slots.write & slots.filled & (completes | ~joins)
        placed = PipelineStage(m, "placed", Const(1), closes)
        ends = placed.hold("line", run.line)
        more = placed.hold("more", run.more)
        m.d.comb += [
            closed.valid.eq(placed.valid),
            closed.p.line.eq(Cat((ends[:page] - more)[:page], ends[page:])),
            closed.p.more.eq(Mux(placed.hold("completes", completes), last, more)),
            closed.p.sector.eq(placed.hold("sector", run.sector)),
        ]
        self._keep(m, placed, write, new, repeats)
        return ~places.empty | has_line | placed.valid | slots.any_filled

    def _keep(
        self, m: Module, stage: PipelineStage, write: WritePort, run: data.View, repeats: Value
    ) -> None:
        """Writes a line at the end of `run`. Its first write clears the strobes that it lacks."""
        strobes = stage.hold("strobes", self.lines.p.strobes)
        bytes = zip(
            split(stage.hold("data", self.lines.p.data), len(strobes)), strobes, strict=True
        )
        sector, index = stage.hold("line_sector", run.sector), stage.hold("index", run.more)
        taken = stage.hold("taken", fires(self.lines), reset=True)
        is_new = stage.hold("is_new", ~repeats)
        m.d.comb += [
            write.addr.eq(flat_index(sector, index, self.geometry.burst_lines)),
            write.data.eq(Cat(Cat(pair) for pair in bytes)),
            write.en.eq(Cat(taken & (strobe | is_new) for strobe in strobes)),
        ]

    def _send(
        self, m: Module, closed: stream.Interface, read: ReadPort, sent: stream.Interface
    ) -> None:
        """Asks to write each closed run, and then gives its lines."""
        geometry, request, lines = self.geometry, self.port.request, self.port.lines
        run = {name: self.run[name].shape for name in ("more", "sector")}
        m.submodules.asked = asked = Fifo(data.StructLayout(run), 4)
        m.d.comb += [
            request.valid.eq(closed.valid & asked.i.ready),
            request.p.address.eq(closed.p.line << ADDRESS_BITS - geometry.line_bits),
            request.p.length.eq(closed.p.more),
            closed.ready.eq(request.ready & asked.i.ready),
            asked.i.valid.eq(closed.valid & request.ready),
            asked.i.payload.eq(Cat(closed.p.more, closed.p.sector)),
        ]
        advance = named(m, "read_advance", ~lines.valid | lines.ready)
        stage, index, _ = walk(m, "read", asked.o, advance)
        bytes = split(read.data, geometry.bus // 8)
        m.d.comb += [
            read.en.eq(advance),
            read.addr.eq(flat_index(asked.o.p.sector, index, geometry.burst_lines)),
            sent.valid.eq(fires(asked.o)),
            sent.payload.eq(asked.o.p.sector),
            lines.valid.eq(stage.valid),
            lines.p.data.eq(Cat(byte[:8] for byte in bytes)),
            lines.p.strobes.eq(Cat(byte[8] for byte in bytes)),
        ]
