"""The stages of a fused sum: terms aligned to one exponent, added as integers, rounded once.

Term `i` is the named values `magnitude{i}`, `scale{i}` (its exponent) and `negative{i}`. The
flags `plus_infinity` and `minus_infinity` cover all the terms; a NaN sets both.
"""

from collections.abc import Sequence

from amaranth import C, Cat, Mux, Value

from cosmotron.formats.format import FP32
from cosmotron.rtl.arith.floats import as_exponent, clamp_distance, pad_below
from cosmotron.rtl.arith.pipeline import Pipeline


def infinities(special: Value, nan: Value, negative: Value) -> tuple[Value, Value]:
    """One term's share of `plus_infinity` and `minus_infinity`."""
    return special & (nan | ~negative), special & (nan | negative)


def largest(pipe: Pipeline, name: str, values: Sequence[Value], *, levels_a_stage: int) -> None:
    """Names the largest of `values`, after a tree of comparisons."""
    level = 0
    while len(values) > 1:
        pairs = zip(values[::2], values[1::2], strict=False)
        unpaired = values[-1:] if len(values) % 2 else []
        values = [*(pipe.wire(name, Mux(a < b, b, a)) for a, b in pairs), *unpaired]
        level += 1
        if level % levels_a_stage == 0 or len(values) == 1:
            names = [f"{name}{level}_{i}" for i in range(len(values))]
            pipe.advance(**dict(zip(names, values, strict=True)))
            values = [pipe[each] for each in names]
    pipe.let(**{name: values[0]})


def align_and_add(pipe: Pipeline, terms: int, width: int) -> None:
    """Two stages and a tree: the terms, as `width` bits at the exponent `top`, sum to `total`.

    A negative term is only inverted. The 1 that completes its negation goes into the carry input
    of one of the tree's adders; the last of these is left over, as `carry`.
    """
    top = pipe["top"]
    gaps = [(top - pipe[f"scale{i}"])[: len(top)] for i in range(terms)]
    pipe.advance(**{f"gap{i}": clamp_distance(pipe, gap, width) for i, gap in enumerate(gaps)})

    for i in range(terms):
        aligned = pad_below(pipe[f"magnitude{i}"], width)[-width:] >> pipe[f"gap{i}"]
        negative = pipe[f"negative{i}"]
        inverted = Cat(aligned, C(0, 1)).as_signed() ^ Mux(negative, -1, 0)
        pipe.let(**{f"sum{i}": inverted, f"carry{i}": negative})
    pipe.advance()

    for level in range((terms - 1).bit_length()):
        stride = 1 << level
        for i in range(0, terms - stride, 2 * stride):
            total = add_with_carry(pipe[f"sum{i}"], pipe[f"sum{i + stride}"], pipe[f"carry{i}"])
            pipe.let(**{f"sum{i}": total, f"carry{i}": pipe[f"carry{i + stride}"]})
        pipe.advance()
    pipe.let(total=pipe["sum0"], carry=pipe["carry0"])


def add_with_carry(a: Value, b: Value, carry: Value) -> Value:
    """`a + b + carry` on signed values, written so that synthesis builds one adder."""
    return (Cat(carry, a).as_signed() + Cat(carry, b).as_signed())[1:].as_signed()


def to_float(pipe: Pipeline, fraction_bits: int, bias: int) -> None:
    """One stage: `total + carry`, in units of 2 ** (top - bias - fraction_bits), as a number."""
    total, carry = pipe["total"], pipe["carry"]
    negative = total[-1]
    width = len(total) - 1
    magnitude = Mux(negative, ~total[:width], total[:width]) + (carry ^ negative)
    plus, minus = pipe["plus_infinity"], pipe["minus_infinity"]
    pipe.advance(
        significand=magnitude[:width],
        exponent=as_exponent(pipe["top"] + (width - 1 - fraction_bits - bias + FP32.bias)),
        sign=Mux(plus | minus, minus, negative & ~(total.all() & carry)),
        nan=plus & minus,
        infinite=plus | minus,
    )
