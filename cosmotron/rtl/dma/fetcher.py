"""Reads the lines of each row ahead of their use, and keeps some to use again."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from cosmotron.plan.dma import Geometry
from cosmotron.rtl.dma.bursts import Bursts
from cosmotron.rtl.dma.bus import read_port
from cosmotron.rtl.dma.pipeline import PipelineStage, fires, named
from cosmotron.rtl.indexing import counter, select
from cosmotron.rtl.queues import Fifo


class Fetcher(wiring.Component):
    """Gives the lines of each row in order: from `line` on, with `more` lines after it.

    `o` tells that the next line is here. In the cycle after one with `read`, the `line` that `o`
    offered is on the port of that name, and it stays until the next `read`.

    One RAM holds the lines that wait and those of the cache, which keeps the last line of a row for
    that row's slot. A line that is still on its way already counts as a hit.

    Latency: that of memory and about 10 cycles. Throughput: one line a cycle.
    """

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        self.places = geometry.loader_lines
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
                "o": Out(stream.Signature(0)),
                "read": In(1),
                "line": Out(geometry.bus),
                "port": Out(read_port(geometry.bus)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        geometry, arrives = self.geometry, self.port.line_valid
        m.submodules.bursts = bursts = Bursts(geometry)
        # A line that is read as it is written is never used, so the RAM needs no bypass.
        lines = Memory(shape=geometry.bus, depth=self.places, init=[], attrs={"no_rw_check": 1})
        m.submodules.lines = lines
        read, write = lines.read_port(), lines.write_port()
        m.d.comb += [
            write.en.eq(arrives),
            write.data.eq(self.port.line),
            read.en.eq(self.read),
            self.line.eq(read.data),
        ]
        arrived = stream.Signature(0).create(path=("arrived",))
        unread = Signal(range(-1, geometry.lines_ahead), init=-1, name="unread_less_one")
        with m.If(arrives != fires(arrived)):
            m.d.sync += unread.eq(unread + Cat(1, ~arrives).as_signed())
        m.d.comb += arrived.valid.eq(~unread[-1])
        self._request(m, bursts.o, fires(arrived))

        advance = Signal()
        index = Signal.like(self.i.p.more, name="index")
        last = named(m, "last", index == self.i.p.more)
        with m.If(advance & self.i.valid):
            m.d.sync += index.eq(Mux(last, 0, index + 1))
        walked = PipelineStage(m, "walked", advance, self.i.valid)
        number = named(m, "number", self.i.p.line + index, geometry.line_bits)
        line, ends_row = walked.hold("line", number), walked.hold("ends_row", last)
        m.d.comb += self.i.ready.eq(advance & last)

        hit, has_room = Const(0), Const(1)
        if geometry.cache_lines:
            filled, tag = self._look_up(m, number, keep=fires(self.i))
            filled, tag = walked.hold("filled", filled), walked.hold("tag", tag)
            slot = walked.hold("slot", self.i.p.slot)
            walked = PipelineStage(m, "checked", advance, walked.valid)
            hit = walked.hold("hit", filled & (tag == line))
            line, ends_row = walked.hold("line", line), walked.hold("ends_row", ends_row)
            slot, filled = walked.hold("slot", slot), walked.hold("filled", filled)

            plans = self._serve(m, arrived, read.addr)
            has_room = plans.ready
            misses = named(m, "misses", fires(plans) & ~hit)
            kept, free = self._allocate(m, slot, filled, misses, keep=ends_row)
            expected = self._expect(m, write.addr)
            m.d.comb += [
                plans.valid.eq(walked.valid & bursts.i.ready),
                plans.p.hit.eq(hit),
                plans.p.place.eq(Mux(hit, kept, free)),
                expected.valid.eq(misses),
                expected.payload.eq(free),
            ]
        else:
            wiring.connect(m, arrived, wiring.flipped(self.o))
            m.d.comb += write.addr.eq(counter(m, "tail", self.places, arrives)[0])
            m.d.comb += read.addr.eq(counter(m, "head", self.places, fires(self.o))[0])

        m.d.comb += [
            advance.eq(~walked.valid | bursts.i.ready & has_room),
            bursts.i.valid.eq(walked.valid & has_room),
            bursts.i.p.line.eq(line),
            bursts.i.p.wanted.eq(~hit),
            bursts.i.p.ends_row.eq(ends_row),
        ]
        return m

    def _request(self, m: Module, bursts: stream.Interface, used: Value) -> None:
        """Asks for each burst once there is room for the longest."""
        request, most = self.port.request, self.geometry.lines_ahead - self.geometry.burst_lines
        spare = Signal(range(-self.geometry.burst_lines, most + 1), init=most)
        freed = Signal()
        taken = Mux(fires(request), ~bursts.p.length.as_signed(), 0)
        taken = Cat(taken, taken[-1].replicate(max(len(spare) - len(taken), 0)))  # sign-extended
        m.d.sync += [freed.eq(used), spare.eq((Cat(1, spare) + Cat(freed, taken))[1:])]
        m.d.comb += [
            request.valid.eq(bursts.valid & ~spare[-1]),
            request.payload.eq(bursts.payload),
            bursts.ready.eq(request.ready & ~spare[-1]),
        ]

    def _look_up(self, m: Module, line: Value, keep: Value) -> tuple[Value, Value]:
        """Whether the row's slot has a line, and which. On `keep`, it has this one from now on."""
        slots, slot = self.geometry.cache_lines, self.i.p.slot
        filled = Signal(slots)
        for number, bit in enumerate(filled):
            with m.If(keep & (slot == number)):
                m.d.sync += bit.eq(1)
        return select(filled, slot, 1), _exchange(m, "tags", slots, slot, line, keep)

    def _allocate(
        self, m: Module, slot: Value, filled: Value, misses: Value, keep: Value
    ) -> tuple[Value, Value]:
        """The place in the RAM of the slot's line, and the place for a line that `misses`.

        Misses take places from a ring in turn. One to `keep` leaves the slot's old place there,
        which is free when its turn comes again: no more lines than the ring holds are ever unread.
        """
        slots, turns = self.geometry.cache_lines, self.geometry.lines_ahead
        turn, lap_ends = counter(m, "turn", turns, misses)
        lapped = Signal()
        m.d.sync += lapped.eq(lapped | misses & lap_ends)
        kept = Signal(range(self.places))
        free = Signal(range(self.places))
        of_slot = _exchange(m, "kept_places", slots, slot, free, misses & keep)
        of_turn = _exchange(m, "free_places", turns, turn, Mux(keep, kept, free), misses)
        m.d.comb += kept.eq(Mux(filled, of_slot, slot)), free.eq(Mux(lapped, of_turn, slots + turn))
        return kept, free

    def _expect(self, m: Module, address: Value) -> stream.Interface:
        """Writes arriving lines to the places on the returned stream, which is always ready."""
        m.submodules.expected = expected = Fifo(range(self.places), self.geometry.pending_misses)
        m.d.comb += address.eq(expected.o.payload), expected.o.ready.eq(self.port.line_valid)
        return expected.i

    def _serve(self, m: Module, arrived: stream.Interface, address: Value) -> stream.Interface:
        """Offers the lines that the returned stream of plans names, as soon as they are here."""
        plan = data.StructLayout({"hit": 1, "place": range(self.places)})
        m.submodules.plans = queue = Fifo(plan, self.geometry.pending_lookups)
        m.submodules.next_plans = head = Fifo(plan, 2)  # keeps `o.ready` from the long queue
        wiring.connect(m, queue.o, head.i)
        plans = head.o
        m.d.comb += [
            self.o.valid.eq(plans.valid & (plans.p.hit | arrived.valid)),
            plans.ready.eq(self.o.ready & (plans.p.hit | arrived.valid)),
            arrived.ready.eq(self.o.ready & plans.valid & ~plans.p.hit),
            address.eq(plans.p.place),
        ]
        return queue.i


def _exchange(m: Module, name: str, depth: int, index: Value, new: Value, write: Value) -> Value:
    """An entry of a table, which becomes `new` on `write`."""
    m.submodules[name] = table = Memory(shape=len(new), depth=depth, init=[])
    reader, writer = table.read_port(domain="comb"), table.write_port()
    m.d.comb += reader.addr.eq(index), writer.addr.eq(index)
    m.d.comb += writer.data.eq(new), writer.en.eq(write)
    return reader.data
