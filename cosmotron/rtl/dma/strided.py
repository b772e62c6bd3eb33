"""Reads tiles that take one in so many rows or columns of their tensor."""

from collections.abc import Callable
from dataclasses import replace

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from cosmotron.plan.dma import Dma
from cosmotron.rtl.beats import beat_stream
from cosmotron.rtl.dma.datasheets import compound_datasheet
from cosmotron.rtl.dma.ports import pass_ports
from cosmotron.rtl.indexing import counter
from cosmotron.rtl.verilog.datasheet import Datasheet


class StridedLoader(wiring.Component):
    """A loader of tiles without gaps, of which it keeps the rows and columns that `dma.kept` asks.

    Latency: that loader's, and 1. Throughput: one of its beats a cycle.
    """

    def __init__(self, dma: Dma, loader: Callable[[Dma], wiring.Component]) -> None:
        assert dma.kept
        self.dma, self.kept = dma, dma.kept
        self._loader = loader(replace(dma, kept=None))
        members = dict(self._loader.signature.members)
        super().__init__(members | {"o": Out(beat_stream(self.kept.stream))})

    @property
    def datasheet(self) -> Datasheet:
        rows, cols = self.kept.row_step, self.kept.col_step
        work = f"Reads a tile for each command, and keeps one row in {rows}, one column in {cols}."
        sheet = compound_datasheet("strided_loader", "loader.o", self.dma, work)
        return replace(sheet, traits=[f"steps{rows}x{cols}", *sheet.traits])

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.loader = loader = self._loader
        pass_ports(m, self, loader, but=("o", "idle"))

        given, sent, (tiles, row_step, col_step) = loader.o, self.o.p, self.kept
        takes = Signal()
        m.d.comb += [
            given.ready.eq(~self.o.valid | self.o.ready),
            takes.eq(given.valid & given.ready),
            self.idle.eq(loader.idle & ~self.o.valid),
        ]
        _, row_ends = counter(m, "beat", self.dma.stream.row_beats, takes)
        # So many beats make one. A row, and so a tile, ends with an element that is kept.
        part = _phase(m, "part", col_step, takes, row_ends)
        row = _phase(m, "row", row_step, takes & row_ends, given.p.last)
        with m.If(self.o.ready):
            m.d.sync += self.o.valid.eq(0)
        with m.If(takes):
            m.d.sync += [
                self.o.valid.eq((row == 0) & (row_ends | (part == col_step - 1))),
                sent.last_row.eq(_divided(given.p.last_row, row_step)),
                sent.last_col.eq(_divided(given.p.last_col, col_step)),
                sent.last.eq(given.p.last),
            ]
            for lane in range(tiles.lanes):
                beat, source = divmod(lane * col_step, tiles.lanes)
                with m.If(part == beat):
                    m.d.sync += sent.data[lane].eq(given.p.data[source])
        return m


def _phase(m: Module, name: str, period: int, step: Value, restarts: Value) -> Value:
    """Counts each `step` modulo `period`, and from 0 again after one at which it `restarts`."""
    phase = Signal(range(period), name=name)
    with m.If(step):
        m.d.sync += phase.eq(phase + 1)
        with m.If(restarts | (phase == period - 1)):
            m.d.sync += phase.eq(0)
    return phase


def _divided(value: Value, divisor: int) -> Value:
    """The quotient of a few bits, from a table if a shift will not do."""
    if divisor.bit_count() == 1:
        return value[min(divisor.bit_length() - 1, len(value)) :]
    quotients = (Const(n // divisor, len(value)) for n in range(1 << len(value)))
    columns = zip(*quotients, strict=True)
    return Cat(Cat(column).bit_select(value, 1) for column in columns)
