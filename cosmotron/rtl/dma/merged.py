"""Reads tiles whose rows or columns run along several axes of their tensor."""

from collections.abc import Callable
from dataclasses import replace

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import Out

from cosmotron.plan.dma import Dma
from cosmotron.rtl.beats import beat_stream
from cosmotron.rtl.dma.datasheets import compound_datasheet
from cosmotron.rtl.dma.pipeline import PipelineStage, fires, named
from cosmotron.rtl.dma.ports import pass_ports
from cosmotron.rtl.indexing import counter, flat_index, pick
from cosmotron.rtl.verilog.datasheet import Datasheet


class MergedLoader(wiring.Component):
    """Has a loader read the pieces of each tile, and puts them together as `dma.merged` says.

    Latency: that loader's, and up to 3. Throughput: one of its beats a cycle, but for
    `merged.extra_cycles` a tile.
    """

    def __init__(self, dma: Dma, loader: Callable[[Dma], wiring.Component]) -> None:
        assert dma.merged
        self.dma, self.merged = dma, dma.merged
        self._loader = loader(replace(dma, merged=None))
        members = dict(self._loader.signature.members)
        super().__init__(members | {"o": Out(beat_stream(self.merged.stream))})

    @property
    def datasheet(self) -> Datasheet:
        merged = self.merged
        work = (
            f"Reads {merged.pieces} pieces for each command, and makes a {merged.stream.tile} tile."
        )
        sheet = compound_datasheet("merged_loader", "loader.o", self.dma, work)
        loops = (f"axis{n.axis}x{len(n.offsets)}by{n.offsets.step}" for n in merged.loops)
        return replace(sheet, traits=[f"to{merged.stream.tile.cols}", *loops, *sheet.traits])

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.loader = loader = self._loader
        pass_ports(m, self, loader, but=("command", "o", "idle"))
        asking = self._ask(m, loader.command)
        holding = self._unroll(m, loader.o) if self.merged.row_taps else self._stack(m, loader.o)
        m.d.comb += self.idle.eq(loader.idle & ~asking & ~holding)
        return m

    def _ask(self, m: Module, pieces: stream.Interface) -> Value:
        """Gives a command for each piece. High while one waits."""
        advance = named(m, "advance", ~pieces.valid | pieces.ready)
        starts, carries = list(self.command.p.start), advance
        for axis, offsets in reversed(self.merged.loops):
            count, ends = counter(m, f"piece{axis}", len(offsets), carries & self.command.valid)
            starts[axis] += flat_index(count, Const(0, 0), offsets.step)
            carries = carries & ends
        asked = PipelineStage(m, "asked", advance, self.command.valid)
        m.d.comb += self.command.ready.eq(carries), pieces.valid.eq(asked.valid)
        for axis, (port, start) in enumerate(zip(pieces.p.start, starts, strict=True)):
            m.d.comb += port.eq(asked.hold(f"start{axis}", start, port.shape()))
        return asked.valid

    def _stack(self, m: Module, given: stream.Interface) -> Value:
        """Hands the beats on with the tags of the whole tile. It never holds one."""
        _, is_last = counter(m, "stacked", self.merged.pieces, fires(given) & given.p.last)
        m.d.comb += [
            given.ready.eq(self.o.ready),
            self.o.valid.eq(given.valid),
            self.o.p.data.eq(given.p.data),
            self.o.p.last_row.eq(self.merged.stream.tile.rows - 1),
            self.o.p.last_col.eq(given.p.last_col),
            self.o.p.last.eq(given.p.last & is_last),
        ]
        return Const(0)

    def _unroll(self, m: Module, given: stream.Interface) -> Value:
        """Shifts beats in until they hold a row, and sends it. High while it has any to send."""
        merged, tiles = self.merged, self.merged.stream
        held = [given.p.data[: merged.piece.tile.cols]]
        for age in range(merged.held_beats):
            held.insert(0, Signal.like(held[0], name=f"held{age}", reset_less=True))
            with m.If(fires(given)):
                m.d.sync += held[0].eq(held[1])
        terms = [held[beat][lane] for beat, lane in merged.sources]
        beats = [Cat(terms[n : n + tiles.lanes]) for n in range(0, len(terms), tiles.lanes)]

        has_row, deliver = Signal(), named(m, "deliver", ~self.o.valid | self.o.ready)
        beat, row_ends = counter(m, "beat", tiles.row_beats, has_row & deliver)
        m.d.comb += given.ready.eq(~has_row | deliver & row_ends)
        first, later = merged.held_beats - 1, merged.row_step * merged.trip_beats - 1
        lacking = Signal(range(max(first, later) + 1), init=first, name="lacking_less_one")
        completes = named(m, "completes", fires(given) & (lacking == 0))
        _, last_row = counter(m, "row", tiles.tile.rows, completes)
        ends_tile = Signal(reset_less=True)
        with m.If(given.ready):
            m.d.sync += has_row.eq(completes), ends_tile.eq(last_row)
        with m.If(fires(given)):
            m.d.sync += lacking.eq(Mux(completes, Mux(last_row, first, later), lacking - 1))

        out = PipelineStage(m, "out", deliver, has_row)
        m.d.comb += [
            self.o.valid.eq(out.valid),
            self.o.p.data.eq(out.hold("data", pick(beats, beat))),
            self.o.p.last_row.eq(tiles.tile.rows - 1),
            self.o.p.last_col.eq(tiles.tile.cols - 1),
            self.o.p.last.eq(out.hold("last", ends_tile & row_ends)),
        ]
        return has_row | out.valid
