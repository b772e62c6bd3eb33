"""Decides which rows a loader already has in its ring, and where."""

from amaranth import Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from cosmotron.plan.geometry import NEAR_BITS, Geometry
from cosmotron.rtl.dma.pipeline import PipelineStage, named
from cosmotron.rtl.dma.slots import Slots
from cosmotron.rtl.queues import Fifo


def lines_layout(geometry: Geometry) -> data.StructLayout:
    """A row needs `line` and `more` after it. Its run in the panel would have `reach` after it."""
    reach = range(geometry.run_lines + 1 if geometry.panel else 0)
    more, slot = range(geometry.row_lines + 1), range(geometry.slots)
    return data.StructLayout(
        {"line": geometry.line_bits, "more": more, "reach": reach, "slot": slot}
    )


class Cache(wiring.Component):
    """Gives a plan for each row, and a run to fetch for each row that misses.

    Runs follow each other round the ring, from place `geometry.cache_lines` on; the next begins at
    `head`. A row hits if all its lines lie in the latest run of its slot, and that run is among the
    last `geometry.cache_lines` lines, arrived or not. A plan has the `place` of the row's first
    line, and for a miss how many lines are `fetched`.

    Latency: 2 cycles and a FIFO's. Throughput: one row a cycle.
    """

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        row = lines_layout(geometry)
        run = {"line": geometry.line_bits, "more": row["reach"].shape}
        plan = {"place": geometry.place_bits, "more": row["more"].shape}
        plan |= {"fetched": range(geometry.run_lines + 2)}
        super().__init__(
            {
                "i": In(stream.Signature(row)),
                "runs": Out(stream.Signature(data.StructLayout(run))),
                "plans": Out(stream.Signature(data.StructLayout(plan))),
                "head": Out(geometry.place_bits),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        geometry, row = self.geometry, self.i.p
        # A whole panel's runs can wait, so that the rows behind them are looked up meanwhile.
        m.submodules.runs = runs = Fifo(self.runs.p.shape(), max(geometry.slots, 2))
        m.submodules.plans = plans = Fifo(self.plans.p.shape(), geometry.rows_ahead, latency=3)
        wiring.connect(m, runs.o, wiring.flipped(self.runs))
        wiring.connect(m, plans.o, wiring.flipped(self.plans))
        advance = named(m, "advance", runs.i.ready & plans.i.ready)
        m.d.comb += self.i.ready.eq(advance)

        looked = PipelineStage(m, "looked", advance, self.i.valid)
        entry = {"line": geometry.line_bits, "end": NEAR_BITS + 1}
        entry |= {"position": geometry.position_bits + 1}
        slots = Slots(m, looked, row.slot, data.StructLayout(entry))
        line, more = looked.hold("line", row.line), looked.hold("more", row.more)
        end = looked.hold("end", row.line[:NEAR_BITS] + row.more)
        reach, run = looked.hold("reach", row.reach), slots.entry

        head, oldest = self._positions(m, looked, slots, reach)
        into_run = named(m, "into_run", line[:NEAR_BITS] - run.line[:NEAR_BITS])
        inside = (line[NEAR_BITS:] == run.line[NEAR_BITS:]) & ~into_run[-1] & (end <= run.end)
        hit = named(m, "hit", slots.filled & inside & (run.position >= oldest))
        m.d.comb += [
            slots.write.eq(advance & looked.valid & ~hit),
            slots.fills.eq(1),
            slots.new.line.eq(line),
            slots.new.end.eq(line[:NEAR_BITS] + reach),
            slots.new.position.eq(head),
        ]

        checked = PipelineStage(m, "checked", advance, looked.valid)
        hit, bits = checked.hold("hit", hit), geometry.place_bits
        head = checked.hold("head", head, bits)
        kept = checked.hold("run", run.position, bits) + checked.hold("into_run", into_run, bits)
        m.d.comb += [
            runs.i.valid.eq(advance & checked.valid & ~hit),
            runs.i.p.line.eq(checked.hold("line", line)),
            runs.i.p.more.eq(checked.hold("reach", reach)),
            plans.i.valid.eq(advance & checked.valid),
            plans.i.p.place.eq(Mux(hit, kept, head)),
            self.head.eq(head),
            plans.i.p.more.eq(checked.hold("more", more)),
            plans.i.p.fetched.eq(Mux(hit, 0, runs.i.p.more + 1)),
        ]
        return m

    def _positions(
        self, m: Module, stage: PipelineStage, slots: Slots, reach: Value
    ) -> tuple[Value, Value]:
        """The position of the next run, and the oldest at which one is still whole.

        When positions overflow, an old run would seem new. So all are forgotten then.
        """
        oldest = Signal(self.geometry.position_bits)
        following = named(m, "following", oldest + reach + Const(1))
        # A miss is known late in its cycle, so both outcomes are held and it chooses in the next.
        missed = stage.hold("missed", slots.write, reset=True)
        moved = stage.hold("moved", following, len(oldest))
        m.d.comb += oldest.eq(Mux(missed, moved, stage.hold("stayed", oldest, reset=True)))
        m.d.comb += slots.clear.eq(slots.write & following[len(oldest)])
        return named(m, "next_run", oldest + self.geometry.cache_lines), oldest
