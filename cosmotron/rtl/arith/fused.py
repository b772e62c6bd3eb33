"""The stages of a fused sum: terms aligned to one exponent, added as integers, rounded once.

Term `i` is the named values `magnitude{i}`, `scale{i}` (its exponent) and `negative{i}`. The
flags `plus_infinity` and `minus_infinity` cover all the terms; a NaN sets both.

No term is negated. A partial sum is counted in the sign of its first term, and what has the other
sign is subtracted from it, which an adder's own LUTs can do.
"""

from collections.abc import Sequence

from amaranth import C, Cat, Mux, Value

from cosmotron.formats.format import FP32
from cosmotron.rtl.arith.floats import as_exponent, pad_below
from cosmotron.rtl.arith.pipeline import Pipeline
from cosmotron.rtl.arith.shifts import shift_right, step_right


def infinities(special: Value, nan: Value, negative: Value) -> tuple[Value, Value]:
    """One term's share of `plus_infinity` and `minus_infinity`."""
    return special & (nan | ~negative), special & (nan | negative)


def largest(pipe: Pipeline, name: str, values: Sequence[Value], *, ways: int) -> None:
    """Names the largest of `values`. Each stage keeps one out of that many `ways`."""
    while len(values) > 1:
        kept = {
            f"{name}{pipe.stage}_group{n // ways}": _largest_of(pipe, values[n : n + ways], n)
            for n in range(0, len(values), ways)
        }
        pipe.advance(**kept)
        values = [pipe[each] for each in kept]
    pipe.let(**{name: values[0]})


def _largest_of(pipe: Pipeline, values: Sequence[Value], first: int) -> Value:
    if len(values) == 1:
        return values[0]
    middle = len(values) // 2
    a = _largest_of(pipe, values[:middle], first)
    b = _largest_of(pipe, values[middle:], first + middle)
    return pipe.wire(f"largest_of{first}to{first + len(values) - 1}", Mux(a < b, b, a))


def align_and_add(pipe: Pipeline, terms: int, width: int) -> None:
    """Two stages and a tree: the terms, as `width` bits at the exponent `top`, sum to `total`.

    `compare_signs` comes first.
    """
    top, last_step = pipe["top"], (width - 1).bit_length() - 1
    pipe.advance(**{f"gap{i}": (top - pipe[f"scale{i}"])[: len(top)] for i in range(terms)})

    for i in range(terms):
        gap, term = pipe[f"gap{i}"], pad_below(pipe[f"magnitude{i}"], width)[-width:]
        shifted = shift_right(pipe, f"term{i}", term, gap[:last_step])
        far, half = pipe.wire(f"far{i}", gap[last_step + 1 :].any()), gap[last_step]
        if i % 2:
            pipe.let(**{f"sum{i}": Mux(far, 0, shifted), f"half{i}": half})
        else:
            pipe.let(**{f"sum{i}": step_right(shifted, 1 << last_step, half, far)})
    pipe.advance()

    # The LUTs of the first adders have inputs to spare for their second operand's last step.
    for i in range(1, terms, 2):
        pipe.let(**{f"sum{i}": step_right(pipe[f"sum{i}"], 1 << last_step, pipe[f"half{i}"])})
    add_up(pipe, range(terms))


def _tree(leaves: Sequence[int]) -> list[list[tuple[int, int]]]:
    """For each level, the pairs whose second is added to their first."""
    levels = []
    while len(leaves) > 1:
        levels.append(list(zip(leaves[::2], leaves[1::2], strict=False)))
        leaves = leaves[::2]
    return levels


def compare_signs(pipe: Pipeline, leaves: Sequence[int]) -> None:
    """Names what tells the adders of `add_up` whether to subtract, in a stage before them."""
    for level in _tree(leaves):
        pipe.let(**{f"opposed{j}": pipe[f"negative{i}"] ^ pipe[f"negative{j}"] for i, j in level})


def add_up(pipe: Pipeline, leaves: Sequence[int]) -> None:
    """A stage for each level of a tree: the values `sum{i}` make `total`, with `negative`."""
    for level in _tree(leaves):
        for i, j in level:
            total = add_or_subtract(pipe[f"sum{i}"], pipe[f"sum{j}"], pipe[f"opposed{j}"])
            pipe.let(**{f"sum{i}": total})
        pipe.advance()
    pipe.let(total=_signed(pipe["sum0"]), negative=pipe["negative0"])


def add_or_subtract(a: Value, b: Value, subtract: Value) -> Value:
    """`a + b` or `a - b` as one signed adder, with a LUT a bit that can also select `b`.

    Written as a subtraction, whose operands synthesis cannot swap: `a` feeds the carry chain.
    """
    a, b = _signed(a), _signed(b)
    inverted = b.as_unsigned() ^ (~subtract).replicate(len(b))
    return (Cat(subtract, a).as_signed() - Cat(C(1, 1), inverted).as_signed())[1:].as_signed()


def _signed(value: Value) -> Value:
    return value if value.shape().signed else Cat(value, C(0, 1)).as_signed()


def to_float(pipe: Pipeline, fraction_bits: int, bias: int) -> None:
    """One stage: `total`, in units of 2 ** (top - bias - fraction_bits), as a number."""
    total = pipe["total"]
    below_zero, width = total[-1], len(total) - 1
    magnitude = (total[:width] ^ below_zero.replicate(width)) + below_zero
    plus, minus = pipe["plus_infinity"], pipe["minus_infinity"]
    pipe.advance(
        significand=magnitude[:width],
        exponent=as_exponent(pipe["top"] + (width - 1 - fraction_bits - bias + FP32.bias)),
        sign=Mux(plus | minus, minus, (pipe["negative"] ^ below_zero) & total.any()),
        nan=plus & minus,
        infinite=plus | minus,
    )
