"""The stages of FP32 addition, multiplication and ceil."""

from amaranth import C, Cat, Mux

from cosmotron.formats.format import FP32
from cosmotron.rtl.arith.floats import (
    ONE,
    Fields,
    as_exponent,
    denormalize,
    leading_zeros,
    normalize,
    or_nan,
    pad_below,
    round_and_pack,
    shift_out_zeros,
    shift_right,
)
from cosmotron.rtl.arith.pipeline import Pipeline

_ADDEND_BITS = FP32.fraction_bits + 4  # with the hidden, guard, round and sticky bits


def add(pipe: Pipeline, a: Fields, b: Fields) -> None:
    swap = pipe.wire("swap", a.magnitude < b.magnitude)
    opposed = pipe.wire("opposed", a.sign ^ b.sign)
    cancelled = opposed & (a.magnitude == b.magnitude)
    a_exponent, b_exponent = pipe.wire("a", a.exponent), pipe.wire("b", b.exponent)
    a_significand, b_significand = pipe.wire("a", a.significand), pipe.wire("b", b.significand)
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
    pipe.advance(smaller=shift_right(pipe, smaller, pipe["gap"], sticky=True))

    width = _ADDEND_BITS + 1
    addend = Cat(pipe["smaller"], C(0, 1))
    total = pad_below(pipe["larger"], _ADDEND_BITS) + Mux(pipe["opposed"], ~addend, addend)
    pipe.advance(
        significand=(total + pipe["opposed"])[:width],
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
    pipe.advance(
        a=a.significand,
        b=b.significand,
        exponent=as_exponent(a.exponent + b.exponent - (FP32.bias - 1)),
        sign=a.sign ^ b.sign,
        nan=a.nan | b.nan | (special & (a.zero | b.zero)),
        infinite=special,
    )
    pipe.advance(significand=pipe["a"] * pipe["b"])
    normalize(pipe)
    denormalize(pipe)
    round_and_pack(pipe)


def ceil(pipe: Pipeline, x: Fields) -> None:
    small = x.field < FP32.bias
    below_point = C(2**FP32.fraction_bits - 1) >> (x.field - FP32.bias)[: FP32.exponent_bits]
    pipe.advance(x=x.bits, nan=x.nan, small=small, below_point=below_point)

    x, below_point = Fields(pipe["x"]), pipe["below_point"]
    raised = (x.magnitude + Mux(x.sign, 0, below_point))[:31]
    whole = raised & ~Cat(below_point, C(0, FP32.exponent_bits))
    magnitude = Mux(pipe["small"], Mux(x.sign | x.zero, 0, ONE[:31]), whole)
    pipe.advance(result=or_nan(pipe["nan"], Cat(magnitude, x.sign)))
