"""The unit for a `.T` that no matrix product absorbs."""

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring

from cosmotron.ops.operation import Transpose
from cosmotron.ops.stream import Stream
from cosmotron.rtl.units.base import BeatCounter, Unit
from cosmotron.rtl.units.tile_buffer import TileBuffer
from cosmotron.rtl.verilog.datasheet import Datasheet
from cosmotron.rtl.verilog.library import shared


class TransposeUnit(Unit):
    """Rows become columns. Starts 2 cycles after a tile's last beat; a beat a cycle each way."""

    def __init__(self, operand: Stream, output: Stream) -> None:
        super().__init__(Transpose(), (operand,), output)

    @property
    def datasheet(self) -> Datasheet:
        return self._described("transpose_unit", "o = i0.T; a beat a cycle each way.")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.buffer = buffer = shared(TileBuffer, self.inputs[0], self.output.lanes, 1)
        wiring.connect(m, wiring.flipped(self.operands[0]), buffer.i)
        place = BeatCounter(m, self.output, buffer.read)
        output_free = self.o.ready | ~self.o.valid
        sent = self.o.payload
        tags = Cat(sent.last_row, sent.last_col, sent.last)
        fetched_tags = Signal(len(tags), reset_less=True)
        with m.If(output_free):
            m.d.sync += [
                self.o.valid.eq(buffer.valid),
                fetched_tags.eq(Cat(buffer.last_col, buffer.last_row, place.tile_ends)),
            ]
        m.d.comb += [
            buffer.read.eq(buffer.valid & output_free),
            buffer.row.eq(place.beat),
            buffer.col.eq(place.row),
            buffer.release.eq(buffer.read & place.tile_ends),
            tags.eq(fetched_tags),
            sent.data.eq(buffer.window),
        ]
        return m
