"""Unpacking, normalizing and rounding: the stages that the operators share.

Between stages a number is five named values: `sign`, `nan`, `infinite`, an unsigned
`significand`, and the signed, biased `exponent` of the significand's top bit.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from amaranth import C, Cat, Mux, Value
from amaranth.hdl import ValueLike

from cosmotron.formats.format import FP32, Format
from cosmotron.formats.packing import nan_bits
from cosmotron.ops.stream import power_of_two
from cosmotron.rtl.arith.pipeline import Pipeline
from cosmotron.rtl.arith.shifts import clamp_distance, shift_left, shift_right_sticky

EXPONENT_BITS = 11
ONE = C(FP32.bias << FP32.fraction_bits, 32)


@dataclass(frozen=True)
class Fields:
    """The parts of a bit pattern. Zero and subnormal numbers have the exponent 1."""

    bits: Value
    format: Format = FP32

    @property
    def sign(self) -> Value:
        return self.bits[-1]

    @property
    def magnitude(self) -> Value:
        return self.bits[:-1]

    @property
    def fraction(self) -> Value:
        return self.bits[: self.format.fraction_bits]

    @property
    def field(self) -> Value:
        return self.bits[self.format.fraction_bits : -1]

    @property
    def exponent(self) -> Value:
        return self.field | (self.field == 0)

    @property
    def significand(self) -> Value:
        return Cat(self.fraction, self.field.any())

    @property
    def zero(self) -> Value:
        return self.magnitude == 0

    @property
    def special(self) -> Value:
        """Infinite or NaN."""
        if self.format.has_infinity:
            return self.field.all()
        return self.magnitude.all() if self.format.has_nan else C(0, 1)

    @property
    def nan(self) -> Value:
        return self.special & self.fraction.any()


def as_exponent(value: Value) -> Value:
    """`value` at the one width that holds every intermediate exponent."""
    return (value | C(0, EXPONENT_BITS))[:EXPONENT_BITS].as_signed()


def pad_below(value: Value, width: int) -> Value:
    """`value` with zeros below it, at least `width` bits in all."""
    return Cat(C(0, max(width - len(value), 0)), value)


def keep_top(value: Value, width: int) -> Value:
    """The top `width` bits. The lowest is sticky: it is also set if any dropped bit is."""
    if len(value) <= width:
        return pad_below(value, width)
    cut = len(value) - width + 1
    return Cat(value[:cut].any(), value[cut:])


def leading_zeros(pipe: Pipeline, value: Value) -> Value:
    """The zeros above the highest set bit. Anything, if no bit is set."""
    top_down = pipe.wire("search", value)[::-1]
    return _first([(bit, C(zeros)) for zeros, bit in enumerate(top_down)])


def _first(choices: Sequence[tuple[Value, Value]]) -> Value:
    """The value of the first choice whose condition holds, or else the last, as a shallow tree."""
    if len(choices) == 1:
        return choices[0][1]
    middle = power_of_two(len(choices)) // 2
    early, late = choices[:middle], choices[middle:]
    return Mux(Cat(condition for condition, _ in early).any(), _first(early), _first(late))


def unpack(pipe: Pipeline, x: Fields, target: Format = FP32) -> None:
    """Names the parts of `x`, with the exponent bias of `target`. Takes no stage."""
    pipe.let(
        sign=x.sign,
        nan=x.nan,
        infinite=x.special,
        significand=x.significand,
        exponent=as_exponent(x.exponent + (target.bias - x.format.bias)),
    )


def normalize(pipe: Pipeline, *prefixes: str) -> None:
    """Two stages: shifts the significand until its top bit is set, unless it is zero.

    With `prefixes` it does so for each number whose names start with one of them.
    """
    prefixes = prefixes or ("",)
    pipe.advance(**{f"{p}zeros": leading_zeros(pipe, pipe[f"{p}significand"]) for p in prefixes})
    shift_out_zeros(pipe, *prefixes)


def shift_out_zeros(pipe: Pipeline, *prefixes: str) -> None:
    """One stage: shifts the significand left by the value named `zeros`."""
    for prefix in prefixes or ("",):
        significand, zeros = pipe[f"{prefix}significand"], pipe[f"{prefix}zeros"]
        shifted = {
            f"{prefix}significand": shift_left(pipe, f"{prefix}significand", significand, zeros),
            f"{prefix}exponent": as_exponent(pipe[f"{prefix}exponent"] - zeros),
        }
        pipe.let(**shifted)
    pipe.advance()


def measure_underflow(pipe: Pipeline, format: Format = FP32, zeros: Value | int = 0) -> None:
    """Names `drop`, by which the exponent less `zeros` lies below 1. `denormalize` needs it."""
    below = pipe.wire("below", as_exponent(1 - pipe["exponent"] + zeros))
    pipe.let(drop=Mux(below[-1], 0, clamp_distance(pipe, below[:-1], format.fraction_bits + 3)))


def denormalize(pipe: Pipeline, format: Format = FP32) -> None:
    """One stage: shifts the significand of a number below the normal range of `format`."""
    significand = keep_top(pipe["significand"], format.fraction_bits + 3)
    pipe.advance(significand=shift_right_sticky(pipe, significand, pipe["drop"]))


def fit_range(pipe: Pipeline, format: Format = FP32, *, searched: int = 0) -> None:
    """Three stages: `normalize` and `denormalize`, with one shifter.

    With `searched`, the number vanishes unless one of that many top bits is set.
    """
    searched = searched or len(pipe["significand"])
    kept = format.fraction_bits + 2  # with the guard bit
    width = searched + kept - 1
    steps = (width - 1).bit_length()
    # A shift to the right by `place` leaves the highest set bit at the top of those kept.
    # `least` is the shift that leaves the exponent at 1.
    pipe.advance(
        place=~leading_zeros(pipe, Cat(pipe["significand"][-searched:], _gap(searched))),
        least=as_exponent(searched - pipe["exponent"]),
    )

    place, least = pipe["place"], pipe["least"]
    excess = pipe.wire("excess", as_exponent(place - least))
    pipe.advance(
        distance=Mux(excess[-1], least[:steps], place),
        vanishes=~least[-1] & least[steps:].any(),
        exponent=as_exponent(excess + 1),
    )

    value = keep_top(pipe["significand"], width + 1)
    shifted = shift_right_sticky(pipe, value, pipe["distance"])[: kept + 1]
    pipe.advance(significand=Mux(pipe["vanishes"], 0, shifted))


def _gap(bits: int) -> Value:
    """The zeros that fill `bits` up to a power of two, so that a count can be inverted."""
    return C(0, power_of_two(bits) - bits)


def round_and_pack(pipe: Pipeline, format: Format = FP32) -> None:
    """One stage: the `result`, to nearest even. A clear top bit means subnormal or zero."""
    significand = pipe.wire("rounded", keep_top(pipe["significand"], format.fraction_bits + 3))
    sticky, guard, odd, normal = significand[0], significand[1], significand[2], significand[-1]
    exponent = pipe["exponent"].as_unsigned()
    truncated = Cat(significand[2:-1], Mux(normal, exponent[: format.exponent_bits], 0))
    rounded = (truncated + (guard & (sticky | odd)))[: format.bits - 1]
    overflow = normal & (exponent >= 2**format.exponent_bits - 1)
    magnitude = Mux(pipe["infinite"] | overflow, C(format.infinity_code, format.bits - 1), rounded)
    pipe.advance(result=or_nan(pipe["nan"], Cat(magnitude, pipe["sign"]), format))


def saturated_magnitude(pipe: Pipeline, format: Format) -> Value:
    """As `round_and_pack` gives it, but the largest finite one in place of any beyond that."""
    significand = pipe.wire("unrounded", keep_top(pipe["significand"], format.fraction_bits + 3))
    sticky, guard, odd = significand[0], significand[1], significand[2]
    field = Mux(significand[-1], pipe["exponent"].as_unsigned(), 0)
    rounded = pipe.wire("rounded", Cat(significand[2:-1], field) + (guard & (sticky | odd)))
    return Mux(rounded > format.largest_code, format.largest_code, rounded)[: format.bits - 1]


def or_nan(nan: Value, bits: ValueLike, format: Format = FP32) -> Value:
    return Mux(nan, C(nan_bits(format), format.bits), bits)
