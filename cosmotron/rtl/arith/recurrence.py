"""The stages of FP32 division and square root, by restoring digit recurrence: no multiplier."""

from amaranth import C, Cat, Mux, Value

from cosmotron.formats.format import FP32
from cosmotron.rtl.arith.floats import (
    Fields,
    as_exponent,
    denormalize,
    normalize,
    round_and_pack,
    unpack,
)
from cosmotron.rtl.arith.pipeline import Pipeline

_PRECISION = FP32.fraction_bits + 1
_DIGITS_A_STAGE = 2


def divide(pipe: Pipeline, a: Fields, b: Fields) -> None:
    pipe.let(
        a_significand=a.significand,
        a_exponent=a.exponent,
        b_significand=b.significand,
        b_exponent=b.exponent,
        sign=a.sign ^ b.sign,
        nan=a.nan | b.nan | (a.special & b.special) | (a.zero & b.zero),
        infinite=a.special | b.zero,
        vanishes=b.special,
    )
    normalize(pipe, "a_", "b_")
    pipe.let(
        remainder=pipe["a_significand"],
        quotient=Cat(),
        exponent=as_exponent(pipe["a_exponent"] - pipe["b_exponent"] + FP32.bias),
    )

    # One digit more for rounding, and one because the first may be zero.
    for position in range(_PRECISION + 2):
        digit, remainder = _try_subtract(pipe, pipe["remainder"], pipe["b_significand"])
        pipe.let(
            remainder=Cat(C(0, 1), remainder[:_PRECISION]), quotient=Cat(digit, pipe["quotient"])
        )
        if (position + 1) % _DIGITS_A_STAGE == 0:
            pipe.advance()

    quotient = pipe["quotient"]
    leading = Mux(quotient[-1], quotient, Cat(C(0, 1), quotient[:-1]))
    pipe.advance(
        significand=Mux(pipe["vanishes"], 0, Cat(pipe["remainder"].any(), leading)),
        exponent=as_exponent(pipe["exponent"] - ~quotient[-1]),
    )
    denormalize(pipe)
    round_and_pack(pipe)


def square_root(pipe: Pipeline, x: Fields) -> None:
    unpack(pipe, x)
    pipe.let(nan=x.nan | (x.sign & ~x.zero))
    normalize(pipe)

    # An odd biased exponent is an even power of two, which halves exactly.
    significand, exponent = pipe["significand"], pipe["exponent"]
    pipe.let(
        radicand=pipe.wire(
            "radicand", Mux(exponent[0], Cat(C(0, 1), significand), Cat(C(0, 2), significand))
        ),
        exponent=as_exponent((exponent + FP32.bias) >> 1),
        remainder=Cat(),
        root=Cat(),
    )

    for position in range(_PRECISION + 1):
        radicand, root = pipe["radicand"], pipe["root"]
        pair = radicand[-2:] if len(radicand) else C(0, 2)
        digit, remainder = _try_subtract(pipe, Cat(pair, pipe["remainder"]), Cat(C(1, 2), root))
        pipe.let(
            radicand=radicand[:-2] if len(radicand) else radicand,
            remainder=remainder[: len(root) + 2],
            root=Cat(digit, root),
        )
        if position % _DIGITS_A_STAGE == 0:
            pipe.advance()

    # A square root is never half way between two floats, so the sticky bit may always be set.
    pipe.let(significand=Cat(C(1, 1), pipe["root"]))
    round_and_pack(pipe)


def _try_subtract(pipe: Pipeline, value: Value, step: Value) -> tuple[Value, Value]:
    """Whether `step` fits in `value`, and what is left."""
    difference = pipe.wire("difference", value - step)
    fits = ~difference[-1]
    return fits, pipe.wire("left", Mux(fits, difference[:-1], value))
