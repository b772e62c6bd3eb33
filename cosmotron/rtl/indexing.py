"""Counters, addresses and delay lines, as the queues and the tile units use them."""

from collections.abc import Sequence
from functools import reduce

from amaranth import Cat, Const, Module, Mux, Signal, Value


def counter(m: Module, name: str, length: int, step: Value) -> tuple[Value, Value]:
    """A count from 0 to `length - 1` and round again, and whether it is at its end."""
    if length == 1:
        return Const(0, 0), Const(1)
    count = Signal(range(length), name=name)
    at_end = Signal(name=f"{name}_ends")
    following = count + 1 if length.bit_count() == 1 else Mux(at_end, 0, count + 1)
    with m.If(step):
        m.d.sync += count.eq(following), at_end.eq(count == length - 2)
    return count, at_end


def flat_index(major: Value, minor: Value, length: int) -> Value:
    """`major * length + minor` for `minor < length`, without a multiplier."""
    if length.bit_count() == 1:
        bits = length.bit_length() - 1
        return Cat(Cat(minor, Const(0, bits))[:bits], major)
    shifts = (bit for bit in range(length.bit_length()) if length >> bit & 1)
    return sum((major.shift_left(bit) for bit in shifts), minor)


def select(value: Value, index: Value, width: int) -> Value:
    """Word `index` of `value`. `Value.word_select` would put a multiplier in the netlist."""
    return pick([value[start : start + width] for start in range(0, len(value), width)], index)


def pick(words: Sequence[Value], index: Value) -> Value:
    """`words[index]`, as a balanced tree."""
    for bit in index:
        pairs = (words[start : start + 2] for start in range(0, len(words), 2))
        words = [Mux(bit, pair[1], pair[0]) if len(pair) == 2 else pair[0] for pair in pairs]
    return words[0]


def delayed(m: Module, value: Value, cycles: int, name: str, *, control: bool = False) -> Value:
    """`value` as it was that many cycles ago. Only `control` is reset."""
    width = len(value)
    if not cycles or not width:
        return value
    line = Signal(width * cycles, name=f"{name}_line", reset_less=not control)
    m.d.sync += line.eq(Cat(value, line[:-width]))
    return line[-width:]


def smallest(*values: Value) -> Value:
    return reduce(lambda a, b: Mux(a < b, a, b), values)


def valid_lanes(m: Module, beat: Value, lanes: int, last: Value) -> Value:
    """A bit for each lane of that beat of a row: whether its position is at most `last`."""
    bits = lanes.bit_length() - 1
    whole = Signal()
    partial = Signal()
    m.d.comb += whole.eq(beat < last[bits:]), partial.eq(beat == last[bits:])
    return Cat(whole | partial & (last[:bits] >= lane) for lane in range(lanes))
