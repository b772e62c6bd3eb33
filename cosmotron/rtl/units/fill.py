"""The unit that makes tiles out of one number: constants, parameters and positions."""

from amaranth import Const, Module, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from cosmotron.formats.format import FP32, INT32
from cosmotron.ops.cost import result_depth
from cosmotron.ops.stream import Stream
from cosmotron.rtl.arith.convert import Convert, FromInteger
from cosmotron.rtl.beats import beat_stream, describe_beats, tile_shape
from cosmotron.rtl.indexing import delayed, flat_index
from cosmotron.rtl.units.base import BeatCounter, ResultFifo
from cosmotron.rtl.verilog.datasheet import Datasheet
from cosmotron.rtl.verilog.library import shared


class Fill(wiring.Component):
    """A tile for each command. Latency 0 for one FP32 number, else a few; a beat a cycle.

    `value` is every element, as FP32 or INT32. When `counting` it is instead a signed integer,
    the first of a row or a column of successive ones. A command is taken with its last beat.
    """

    def __init__(self, tiles: Stream, counting: bool) -> None:
        self.tiles = tiles
        self.counting = counting
        tile = tiles.tile
        command = data.StructLayout(
            {"value": 32, "last_row": range(tile.rows), "last_col": range(tile.cols)}
        )
        super().__init__({"command": In(stream.Signature(command)), "o": Out(beat_stream(tiles))})

    @property
    def datasheet(self) -> Datasheet:
        elements = "count up from" if self.counting else "all equal"
        lines = [
            f"A tile for each command, whose elements {elements} the command's 32-bit value.",
            "It gives a beat a cycle, and takes the command with the last.",
            describe_beats("o", self.tiles),
        ]
        traits = ["counting" * self.counting, f"by{self.tiles.lanes}"]
        return Datasheet("fill", tile_shape(self.tiles.tile), lines, traits)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        command, lanes, format = self.command.payload, self.tiles.lanes, self.tiles.tile.format
        issue = Signal()
        place = BeatCounter(m, self.tiles, issue)
        values, pipeline = self._count(m, place) if self.counting else ([command.value], 0)
        if format not in (FP32, INT32):
            for lane, value in enumerate(values):
                m.submodules[f"convert{lane}"] = convert = shared(Convert, FP32, format)
                m.d.comb += convert.operand.eq(value)
                values[lane] = convert.result
            pipeline += convert.latency

        if pipeline:
            m.submodules.result_fifo = fifo = shared(ResultFifo, self.tiles, result_depth(pipeline))
            m.d.comb += fifo.result_valid.eq(delayed(m, issue, pipeline, "issued", control=True))
            wiring.connect(m, fifo.o, wiring.flipped(self.o))
            target, elements = fifo.claim, fifo.result
        else:
            target, elements = self.o, self.o.payload.data
        m.d.comb += [
            target.valid.eq(self.command.valid),
            target.payload.last_row.eq(command.last_row),
            target.payload.last_col.eq(command.last_col),
            target.payload.last.eq(place.tile_ends),
            issue.eq(target.valid & target.ready),
            self.command.ready.eq(issue & place.tile_ends),
            *(elements[lane].eq(values[lane % len(values)]) for lane in range(lanes)),
        ]
        return m

    def _count(self, m: Module, place: BeatCounter) -> tuple[list[Value], int]:
        """Each lane's position as a number, and the latency of that."""
        lanes, cols = self.tiles.lanes, self.tiles.tile.cols
        first = Signal(signed(32), reset_less=True)
        offset = place.row if cols == 1 else flat_index(place.beat, Const(0, 0), lanes)
        m.d.sync += first.eq(self.command.payload.value + offset)
        positions: list[Value] = []
        for lane in range(min(lanes, cols)):
            position = Signal(signed(32), name=f"position{lane}", reset_less=True)
            m.d.sync += position.eq(first + lane)
            positions.append(position)
        if self.tiles.tile.format == INT32:
            return positions, 2
        values = []
        for lane, integer in enumerate(positions):
            m.submodules[f"lane{lane}"] = convert = shared(FromInteger, INT32, FP32)
            m.d.comb += convert.operand.eq(integer)
            values.append(convert.result)
        return values, 2 + convert.latency
