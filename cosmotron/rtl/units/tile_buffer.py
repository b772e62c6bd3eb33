"""The double buffer in front of a unit that does not read its operand in the order it comes."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from cosmotron.ops.cost import is_scalar
from cosmotron.ops.stream import Stream
from cosmotron.rtl.beats import beat_stream
from cosmotron.rtl.indexing import counter, flat_index, select
from cosmotron.rtl.units.base import Sweep


class TileBuffer(wiring.Component):
    """Gives any aligned `height` x `width` window of a tile. Latency 1; one window a cycle.

    The next tile loads meanwhile, one beat a cycle. While `valid`, a whole tile is there, with
    the tags `last_row` and `last_col`. `read` fetches the window at `row` and `col`, counted in
    windows, and it stays until the next `read`. `release` drops the tile, with or after its last
    `read`. Both sides of a window are powers of two; what lies outside the tile is anything.
    """

    latency = 1

    def __init__(self, tiles: Stream, height: int, width: int) -> None:
        self.tiles = tiles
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
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        if is_scalar(self.tiles):
            self._read_in_place(m)
            return m
        write = Signal()
        m.d.comb += write.eq(self.i.valid & self.i.ready)
        sweep = Sweep(m, self.tiles, write)
        loaded = write & sweep.tile_ends
        write_slot, _ = counter(m, "write_slot", 2, loaded)
        read_slot, _ = counter(m, "read_slot", 2, self.release)

        full = Signal(2)
        m.d.sync += full.eq(full & ~(self.release << read_slot) | (loaded << write_slot))
        m.d.comb += [
            self.i.ready.eq(~full.bit_select(write_slot, 1)),
            self.valid.eq(full.bit_select(read_slot, 1)),
        ]
        tags = Cat(self.i.payload.last_row, self.i.payload.last_col)
        held = [Signal(len(tags), name=f"tags{slot}", reset_less=True) for slot in range(2)]
        for slot in range(2):
            with m.If(~full[slot]):
                m.d.sync += held[slot].eq(tags)
        m.d.comb += Cat(self.last_row, self.last_col).eq(Mux(read_slot, held[1], held[0]))

        self._banks(m, write, sweep, write_slot, read_slot)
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

    def _banks(
        self, m: Module, write: Value, sweep: Sweep, write_slot: Value, read_slot: Value
    ) -> None:
        """A RAM for each row of a window, whose words hold a beat or a window's row if wider."""
        tile, lanes = self.tiles.tile, self.tiles.lanes
        word = max(lanes, self.width)
        words_down, words_across = -(-tile.rows // self.height), -(-tile.cols // word)
        bank_bits = exact_log2(self.height)
        beat_bits, window_bits = exact_log2(word // lanes), exact_log2(word // self.width)
        depth = 2 * words_down * words_across

        def address(name: str, slot: Value, down: Value, across: Value) -> Value:
            flat = Signal(range(depth), name=name)
            m.d.comb += flat.eq(Cat(slot, flat_index(down, across, words_across)))
            return flat

        write_at = address("write_at", write_slot, sweep.row[bank_bits:], sweep.beat[beat_bits:])
        read_at = address("read_at", read_slot, self.row, self.col[window_bits:])
        part = Signal(window_bits, reset_less=True)
        with m.If(self.read):
            m.d.sync += part.eq(self.col)

        beat = self.i.payload.data.as_value()
        beats_a_word = min(word // lanes, self.tiles.row_beats)
        for index in range(min(self.height, tile.rows)):
            bank = Memory(shape=len(beat) * beats_a_word, depth=depth, init=[])
            m.submodules[f"bank{index}"] = bank
            write_port, read_port = bank.write_port(granularity=len(beat)), bank.read_port()
            chosen = write & (sweep.row[:bank_bits] == index)
            m.d.comb += [
                write_port.addr.eq(write_at),
                write_port.data.eq(beat.replicate(beats_a_word)),
                write_port.en.eq(chosen << sweep.beat[:beat_bits]),
                read_port.addr.eq(read_at),
                read_port.en.eq(self.read),
                self.window[index].eq(select(read_port.data, part, self.width * tile.format.bits)),
            ]
