"""The stages of FP32 division and square root, by restoring digit recurrence: no multiplier."""

from amaranth import C, Cat, Mux, Value

from cosmotron.formats.format import FP32
from cosmotron.rtl.arith.floats import (
    Fields,
    as_exponent,
    denormalize,
    measure_underflow,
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
        vanishes=a.zero | b.special,
    )
    normalize(pipe, "a_", "b_")

    # A smaller dividend is doubled, so that the quotient's first bit is always 1.
    dividend, divisor = pipe["a_significand"], pipe["b_significand"]
    once = pipe.wire("once", dividend - divisor)
    pipe.advance(
        remainder=Mux(once[-1], Cat(C(0, 1), dividend) - divisor, once)[:_PRECISION],
        quotient=C(1, 1),
        doubled=once[-1],
        exponent=as_exponent(pipe["a_exponent"] - pipe["b_exponent"] + FP32.bias),
        triple=(divisor + Cat(C(0, 1), divisor))[: _PRECISION + 2],
    )
    exponent = pipe["exponent"] - pipe["doubled"]
    pipe.let(exponent=as_exponent(Mux(pipe["vanishes"], -FP32.bias, exponent)))

    # The last of these bits is for rounding.
    for _ in range(_PRECISION // 2 - 1):
        _two_quotient_bits(pipe)
    measure_underflow(pipe)
    _two_quotient_bits(pipe)
    pipe.let(significand=Cat(pipe["remainder"].any(), pipe["quotient"]))
    denormalize(pipe)
    round_and_pack(pipe)


def _two_quotient_bits(pipe: Pipeline) -> None:
    """One stage. The three multiples of the divisor are tried side by side."""
    value, divisor = Cat(C(0, 2), pipe["remainder"]), pipe["b_significand"]
    multiples = divisor, Cat(C(0, 1), divisor), pipe["triple"]
    one, two, three = (pipe.wire("left", value - multiple) for multiple in multiples)
    digit = pipe.wire("digit", Cat(~Mux(two[-1], one[-1], three[-1]), ~two[-1]))
    left = Mux(digit[1], Mux(digit[0], three, two), Mux(digit[0], one, value))
    pipe.advance(remainder=left[:_PRECISION], quotient=Cat(digit, pipe["quotient"]))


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
