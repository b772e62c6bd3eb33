"""The unit for a `.T` that no matrix product absorbs."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring

from cosmotron.ops.stream import Stream
from cosmotron.rtl.units.base import Sweep, Unit
from cosmotron.rtl.units.tile_buffer import TileBuffer
from cosmotron.rtl.verilog.library import shared


class TransposeUnit(Unit):
    """Rows become columns. Starts 2 cycles after a tile's last beat; a beat a cycle each way."""

    def __init__(self, operand: Stream, output: Stream) -> None:
        super().__init__((operand,), output)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.buffer = buffer = shared(TileBuffer, self.inputs[0], self.output.lanes, 1)
        wiring.connect(m, wiring.flipped(self.i0), buffer.i)
        sweep = Sweep(m, self.output, buffer.read)
        output_free = self.o.ready | ~self.o.valid
        sent = self.o.payload
        tags = Cat(sent.last_row, sent.last_col, sent.last)
        fetched_tags = Signal(len(tags), reset_less=True)
        with m.If(output_free):
            m.d.sync += [
                self.o.valid.eq(buffer.valid),
                fetched_tags.eq(Cat(buffer.last_col, buffer.last_row, sweep.tile_ends)),
            ]
        m.d.comb += [
            buffer.read.eq(buffer.valid & output_free),
            buffer.row.eq(sweep.beat),
            buffer.col.eq(sweep.row),
            buffer.release.eq(buffer.read & sweep.tile_ends),
            tags.eq(fetched_tags),
            sent.data.eq(buffer.window),
        ]
        return m
