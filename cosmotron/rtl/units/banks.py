"""RAMs that take two tiles a beat at a time, and give a window of several rows at once.

There is a bank for each row of a window. Where a beat is wider than a window, its words go to
different banks: word `w` of row `r` lies in bank `r ^ w`. Beats and windows then both touch each
bank at most once, and the banks are narrow and deep, as the LUT RAMs of an FPGA are.
"""

from itertools import product
from typing import NamedTuple

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib.memory import Memory
from amaranth.utils import exact_log2

from cosmotron.ops.cost import bank_spread
from cosmotron.rtl.arith.shifts import one_of
from cosmotron.rtl.indexing import flat_index, select


class Place(NamedTuple):
    """A write counts rows and beats, and a read counts windows."""

    enable: Value
    slot: Value
    down: Value
    across: Value


def windows(
    m: Module,
    name: str,
    beat: list[Value],
    extent: tuple[int, int],
    shape: tuple[int, int],
    write: Place,
    read: Place,
    skew_left: Signal | None = None,
) -> list[list[Value]]:
    """The elements of the window of `shape` that was last read. `extent` is in rows and beats.

    With `skew_left`, the rows stay as the banks give them: row `n` is in place `n ^ skew_left`.
    """
    (rows, row_beats), (height, width), lanes, bits = extent, shape, len(beat), len(beat[0])
    spread = bank_spread(lanes, height, width)
    piece = lanes // spread
    word = max(piece, width)
    words_down, words_across = -(-rows // height), -(-row_beats * lanes // word)
    depth = 2 * words_down * words_across
    bank_bits, skew_bits = exact_log2(height), exact_log2(spread)
    piece_bits, window_bits = exact_log2(word // piece), exact_log2(word // width)

    def address(port: str, slot: Value, down: Value, across: Value) -> Value:
        flat = Signal(range(depth), name=f"{port}_address")
        m.d.comb += flat.eq(Cat(slot, flat_index(down, across, words_across)))
        return flat

    skew = Cat(write.down, Const(0, skew_bits))[:skew_bits]
    pieces = [Cat(beat[first : first + piece]) for first in range(0, lanes, piece)]
    pieces = exchanged(m, f"{name}_in", pieces, skew)
    write_at = [
        address(
            f"{name}{n}_write",
            write.slot,
            write.down[bank_bits:],
            Cat((skew ^ n)[:skew_bits], write.across[piece_bits:]),
        )
        for n in range(spread)
    ]
    read_at = address(f"{name}_read", read.slot, read.down, read.across[window_bits:])
    fetched = Signal(window_bits + skew_bits, name=f"{name}_fetched", reset_less=True)
    with m.If(read.enable):
        m.d.sync += fetched.eq(read.across)

    # Banks that are written at the same address share a memory, and so can share a block RAM.
    pieces_a_word, banks = min(word // piece, row_beats), min(height // spread, -(-rows // spread))
    bank_width, words = piece * bits * pieces_a_word, []
    for n in range(spread):
        memory = Memory(shape=banks * bank_width, depth=depth, init=[], attrs={"no_rw_check": 1})
        m.submodules[f"{name}{n}"] = memory
        write_port, read_port = memory.write_port(granularity=piece * bits), memory.read_port()
        enables = (
            write.enable
            & (write.down[skew_bits:bank_bits] == bank)
            & (write.across[:piece_bits] == p)
            for bank in range(banks)
            for p in range(pieces_a_word)
        )
        m.d.comb += [
            write_port.addr.eq(write_at[n]),
            write_port.data.eq(pieces[n].replicate(banks * pieces_a_word)),
            write_port.en.eq(Cat(enables)),
            read_port.addr.eq(read_at),
            read_port.en.eq(read.enable),
        ]
        words.append(read_port.data)

    found: list[Value] = []
    for bank, n in product(range(banks), range(spread)):
        line = Signal(width * bits, name=f"{name}_line{len(found)}")
        stored = words[n][bank * bank_width : (bank + 1) * bank_width]
        m.d.comb += line.eq(select(stored, fetched[:window_bits], len(line)))
        found.append(line)
    if skew_left is None:
        found = exchanged(m, f"{name}_out", found, fetched[window_bits:])
    else:
        m.d.comb += skew_left.eq(fetched[window_bits:])
    lines = found + [Const(0, width * bits)] * (height - len(found))
    return [[line[col * bits : (col + 1) * bits] for col in range(width)] for line in lines]


def exchanged(m: Module, name: str, words: list[Value], key: Value) -> list[Value]:
    """Word `n` of the result is word `n ^ key`."""
    for bit in range(0, len(key), 2):
        digit, moved = key[bit : bit + 2], []
        for n in range(len(words)):
            moved.append(Signal(len(words[n]), name=f"{name}_word{n}_by{1 << bit}s"))
            choices = [words[n ^ value << bit] for value in range(1 << len(digit))]
            m.d.comb += moved[-1].eq(one_of(digit, choices))
        words = list(moved)
    return words
