"""The stages of FP32 addition, multiplication and rounding to integers."""

from amaranth import C, Cat, Mux, Value

from cosmotron.formats.format import FP32
from cosmotron.rtl.arith.floats import (
    ONE,
    Fields,
    as_exponent,
    fit_range,
    leading_zeros,
    or_nan,
    pad_below,
    round_and_pack,
    shift_out_zeros,
)
from cosmotron.rtl.arith.fused import add_or_subtract
from cosmotron.rtl.arith.pipeline import Pipeline
from cosmotron.rtl.arith.shifts import shift_right_sticky

_ADDEND_BITS = FP32.fraction_bits + 4  # with the hidden, guard, round and sticky bits
_HALF = (FP32.fraction_bits + 1) // 2


def add(pipe: Pipeline, a: Fields, b: Fields) -> None:
    swap = pipe.wire("swap", a.magnitude < b.magnitude)
    opposed = pipe.wire("opposed", a.sign ^ b.sign)
    cancelled = opposed & (a.magnitude == b.magnitude)
    a_exponent = pipe.wire("a_exponent", a.exponent)
    b_exponent = pipe.wire("b_exponent", b.exponent)
    a_significand, b_significand = a.significand, b.significand
    pipe.advance(
        larger=Mux(swap, b_significand, a_significand),
        smaller=Mux(swap, a_significand, b_significand),
        larger_exponent=Mux(swap, b_exponent, a_exponent),
        gap=Mux(swap, b_exponent - a_exponent, a_exponent - b_exponent)[: FP32.exponent_bits],
        opposed=opposed,
        sign=Mux(swap, b.sign, a.sign) & ~cancelled,
        nan=a.nan | b.nan | (a.special & b.special & opposed),
        infinite=a.special | b.special,
    )

    smaller = pad_below(pipe["smaller"], _ADDEND_BITS)
    gap, steps = pipe["gap"], _ADDEND_BITS.bit_length()
    # What lies further below than the shifter reaches is less than a quarter of the last place.
    pipe.advance(smaller=Mux(gap[steps:].any(), 0, shift_right_sticky(pipe, smaller, gap[:steps])))

    width = _ADDEND_BITS + 1
    larger = pad_below(pipe["larger"], _ADDEND_BITS)
    pipe.advance(
        significand=add_or_subtract(larger, pipe["smaller"], pipe["opposed"])[:width],
        exponent=as_exponent(pipe["larger_exponent"] + 1),
        # This bit stops normalization at the exponent 1, so subnormals need no second shift.
        floor=C(1 << width - 1, width) >> pipe["larger_exponent"],
    )

    pipe.advance(zeros=leading_zeros(pipe, pipe["significand"] | pipe["floor"]))
    shift_out_zeros(pipe)
    round_and_pack(pipe)


def subtract(pipe: Pipeline, a: Fields, b: Fields) -> None:
    add(pipe, a, Fields(Cat(b.magnitude, ~b.sign)))


def multiply(pipe: Pipeline, a: Fields, b: Fields) -> None:
    special = pipe.wire("special", a.special | b.special)
    for name, x in (("a", a.significand), ("b", b.significand)):
        pipe.let(**{f"{name}_low": x[:_HALF], f"{name}_high": x[_HALF:]})
        pipe.let(**{f"{name}_both": x[:_HALF] + x[_HALF:]})
    pipe.advance(
        exponent=as_exponent(a.exponent + b.exponent - (FP32.bias - 1)),
        sign=a.sign ^ b.sign,
        nan=a.nan | b.nan | (special & (a.zero | b.zero)),
        infinite=special,
    )
    # Karatsuba's three products of halves each fit one 18 x 18 block, and are summed a stage later.
    pipe.advance(**{p: pipe[f"a_{p}"] * pipe[f"b_{p}"] for p in ("low", "high", "both")})
    low, high = pipe["low"], pipe["high"]
    upper = Cat(low[_HALF:], high) + pipe["both"] - low - high
    pipe.advance(significand=Cat(low[:_HALF], upper[: 3 * _HALF]))
    # More leading zeros take two subnormal operands, or a zero.
    fit_range(pipe, searched=2 * _HALF + 1)
    round_and_pack(pipe)


def ceil(pipe: Pipeline, x: Fields) -> None:
    x, below_point = _find_point(pipe, x)
    raised = (x.magnitude + Mux(x.sign, 0, below_point))[:31]
    whole = raised & ~Cat(below_point, C(0, FP32.exponent_bits))
    magnitude = Mux(pipe["small"], Mux(x.sign | x.zero, 0, ONE[:31]), whole)
    pipe.advance(result=or_nan(pipe["nan"], Cat(magnitude, x.sign)))


def round_to_even(pipe: Pipeline, x: Fields) -> None:
    pipe.let(above_half=(x.field == FP32.bias - 1) & x.fraction.any())
    x, below_point = _find_point(pipe, x)
    half = pipe.wire("half", below_point ^ below_point[1:])
    tie = pipe.wire("tie", (x.fraction & below_point) == half)
    cleared = below_point | Mux(tie, half.shift_left(1), 0)
    whole = (x.magnitude + half)[:31] & ~Cat(cleared, C(0, FP32.exponent_bits - 1))
    magnitude = Mux(pipe["small"], Mux(pipe["above_half"], ONE[:31], 0), whole)
    pipe.advance(result=or_nan(pipe["nan"], Cat(magnitude, x.sign)))


def _find_point(pipe: Pipeline, x: Fields) -> tuple[Fields, Value]:
    """One stage: gives `x` again and a mask of its bits below the point, unless it is `small`."""
    below_point = C(2**FP32.fraction_bits - 1) >> (x.field - FP32.bias)[: FP32.exponent_bits]
    pipe.advance(x=x.bits, nan=x.nan, small=x.field < FP32.bias, below_point=below_point)
    return Fields(pipe["x"]), pipe["below_point"]
