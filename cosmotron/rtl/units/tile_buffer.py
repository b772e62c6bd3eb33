"""The double buffer in front of a unit that does not read its operand in the order it comes."""

from typing import Literal

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from cosmotron.ops.cost import bank_spread, is_scalar
from cosmotron.ops.stream import Stream
from cosmotron.rtl.beats import beat_stream, describe_beats, tile_shape
from cosmotron.rtl.queues import Fifo
from cosmotron.rtl.units.banks import Place, windows
from cosmotron.rtl.units.base import BeatCounter
from cosmotron.rtl.verilog.datasheet import Datasheet


class TileBuffer(wiring.Component):
    """Gives any aligned `height` x `width` window of a tile. Latency 1; one window a cycle.

    The next tile loads meanwhile, one beat a cycle. While `valid`, a whole tile is there, with
    the tags `last_row` and `last_col`. `read` fetches the window at `row` and `col`, counted in
    windows, and it stays until the next `read`. `release` drops the tile, with or after its last
    `read`. Both sides of a window are powers of two; what lies outside the tile is anything.

    `blocks` says that the rows, or the columns, of a window each lie in one MX block. Only their
    first elements then keep a scale. If `skewed`, row `n` of a window is in place `n ^ skew`.
    """

    latency = 1

    def __init__(
        self,
        tiles: Stream,
        height: int,
        width: int,
        blocks: Literal["rows", "cols"] | None = None,
        *,
        skewed: bool = False,
    ) -> None:
        self.skewed = skewed
        self.tiles = tiles
        self.blocks = blocks
        self.height = height
        self.width = width
        tile = tiles.tile
        super().__init__(
            {
                "i": In(beat_stream(tiles)),
                "valid": Out(1),
                "last_row": Out(range(tile.rows)),
                "last_col": Out(range(tile.cols)),
                "read": In(1),
                "row": In(range(-(-tile.rows // height))),
                "col": In(range(-(-tile.cols // width))),
                "release": In(1),
                "window": Out(data.ArrayLayout(data.ArrayLayout(tile.format.bits, width), height)),
                "skew": Out(range(bank_spread(tiles.lanes, height, width) if skewed else 1)),
            }
        )

    @property
    def datasheet(self) -> Datasheet:
        window = f"{self.height}x{self.width}"
        holds = "The input is read in place." if is_scalar(self.tiles) else "It is a double buffer."
        lines = [
            f"Gives the {window} window of a tile at row and col, which count windows. {holds}",
            "Latency 1 cycle from read to window; a window a cycle. release drops the tile.",
            *["Row n of the window is in place n ^ skew."] * self.skewed,
            describe_beats("i", self.tiles),
        ]
        shape = f"{tile_shape(self.tiles.tile)}_window{window}"
        traits = [f"by{self.tiles.lanes}", f"blocks_in_{self.blocks}" if self.blocks else ""]
        traits += ["skewed"] * self.skewed
        return Datasheet("tile_buffer", shape, lines, traits)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        if is_scalar(self.tiles):
            self._read_in_place(m)
            return m
        taken = Signal()
        m.d.comb += taken.eq(self.i.valid & self.i.ready)
        place = BeatCounter(m, self.tiles, taken, self.i.payload.last)
        tags = Cat(self.i.payload.last_row, self.i.payload.last_col)
        m.submodules.whole = whole = Fifo(len(tags), 2)
        write_slot = Signal()
        read_slot = Signal()
        m.d.sync += write_slot.eq(write_slot ^ (taken & place.tile_ends))
        m.d.sync += read_slot.eq(read_slot ^ self.release)
        m.d.comb += [
            whole.i.valid.eq(self.i.valid & place.tile_ends),
            whole.i.payload.eq(tags),
            self.i.ready.eq(whole.i.ready),
            self.valid.eq(whole.o.valid),
            Cat(self.last_row, self.last_col).eq(whole.o.payload),
            whole.o.ready.eq(self.release),
        ]

        # What is written without `valid` is written again, since the counter has not moved.
        write = Place(self.i.ready, write_slot, place.row, place.beat)
        read = Place(self.read, read_slot, self.row, self.col)
        words, extent = list(self.i.payload.data), (self.tiles.tile.rows, self.tiles.row_beats)
        code_bits = self.tiles.tile.format.stored_bits  # above them an MX word has its scale
        kept = [word[:code_bits] for word in words] if self.blocks else words
        shape, skew = (self.height, self.width), self.skew if self.skewed else None
        found = windows(m, "bank", kept, extent, shape, write, read, skew)
        if self.blocks:
            scales = self._scales(m, [word[code_bits:] for word in words], write, read)
            none = Const(0, len(words[0]) - code_bits)
            found = [
                [Cat(code, scales.get((row, col), none)) for col, code in enumerate(codes)]
                for row, codes in enumerate(found)
            ]
        # In one statement, since each takes Amaranth time in proportion to the whole signal.
        m.d.comb += self.window.eq(Cat(Cat(row) for row in found))
        return m

    def _read_in_place(self, m: Module) -> None:
        element = Signal(self.tiles.tile.format.bits, reset_less=True)
        with m.If(self.read):
            m.d.sync += element.eq(self.i.payload.data[0])
        m.d.comb += [
            self.valid.eq(self.i.valid),
            self.i.ready.eq(self.release),
            self.window.eq(element),
        ]

    def _scales(
        self, m: Module, scales: list[Value], write: Place, read: Place
    ) -> dict[tuple[int, int], Value]:
        """Keeps those of a window's first row or column, as a smaller tile of their own."""
        rows, beats = self.tiles.tile.rows, self.tiles.row_beats
        if self.blocks == "rows":
            down, across, shape = 1, max(self.width // len(scales), 1), (self.height, 1)
            scales = scales[:: self.width]
        else:
            down, across, shape = self.height, 1, (1, self.width)
        row_bits, beat_bits = exact_log2(down), exact_log2(across)
        first = ~Cat(write.down[:row_bits], write.across[:beat_bits]).any()
        write = Place(
            write.enable & first, write.slot, write.down[row_bits:], write.across[beat_bits:]
        )
        extent = -(-rows // down), -(-beats // across)
        found = windows(m, "scales", scales, extent, shape, write, read)
        return {(row, col): x for row, line in enumerate(found) for col, x in enumerate(line)}
