"""Conversions between number formats."""

from amaranth import C, Cat, Mux, Shape, Value
from amaranth.lib.wiring import In, Out

from cosmotron.formats.format import FP32, Format
from cosmotron.ops.latency import convert_latency
from cosmotron.rtl.arith.floats import (
    Fields,
    as_exponent,
    denormalize,
    keep_top,
    leading_zeros,
    measure_underflow,
    normalize,
    or_nan,
    pad_below,
    round_and_pack,
    saturated_magnitude,
    unpack,
)
from cosmotron.rtl.arith.pipeline import Pipeline, Pipelined
from cosmotron.rtl.arith.shifts import shift_left, shift_right_sticky


def integer_shape(format: Format) -> Shape:
    return Shape(format.bits, format.signed)


class Conversion(Pipelined):
    """Gives the `target` value nearest each `source` operand."""

    def __init__(self, source: Format, target: Format) -> None:
        self.source = source
        self.target = target
        operand = In(integer_shape(source) if source.is_integer else source.bits)
        super().__init__(
            f"{source}_to_{target}",
            f"result = the {target} value nearest the {source} operand.",
            convert_latency(source, target),
            {"operand": operand, "result": Out(target.bits)},
        )


class Convert(Conversion):
    """Rounds from one floating-point format to another: `latency` cycles, one result a cycle.

    Between equal formats the bits pass unchanged.
    """

    def stages(self, pipe: Pipeline) -> None:
        if self.source == self.target:
            pipe.let(result=self.operand)
        else:
            unpack(pipe, Fields(self.operand, self.source), self.target)
            if self.target.exponent_bits > self.source.exponent_bits:
                normalize(pipe)
            elif self.target.exponent_bits < self.source.exponent_bits:
                measure_underflow(pipe, self.target)
                pipe.advance()
                denormalize(pipe, self.target)
            (_pack_saturating if self.target.largest_code else round_and_pack)(pipe, self.target)
        pipe.wait_until(self.latency)


def _pack_saturating(pipe: Pipeline, format: Format) -> None:
    """One stage: the `result`. Only an infinity gives one, and only if the format has it."""
    magnitude = saturated_magnitude(pipe, format)
    if format.has_infinity:
        magnitude = Mux(pipe["infinite"], format.infinity_code, magnitude)
    pipe.advance(result=or_nan(pipe["nan"], Cat(magnitude, pipe["sign"]), format))


class FromInteger(Conversion):
    """The FP32 number nearest an integer: `latency` cycles, one result a cycle."""

    def stages(self, pipe: Pipeline) -> None:
        pipe.advance(sign=_is_negative(self.operand), significand=abs(self.operand))
        pipe.let(exponent=as_exponent(C(FP32.bias + self.source.bits - 1)))
        normalize(pipe)
        pipe.let(nan=C(0, 1), infinite=C(0, 1))
        round_and_pack(pipe)


class ToInteger(Conversion):
    """The integer nearest an FP32 number: `latency` cycles, one result a cycle.

    Ties go to even, it saturates, and NaN gives 0.
    """

    def stages(self, pipe: Pipeline) -> None:
        x, bits = Fields(self.operand), self.target.bits
        # How far the leading bit lies below the top bit of the result.
        below = pipe.wire("below", FP32.bias + bits - 1 - x.field)
        pipe.advance(
            significand=keep_top(x.significand, bits + 2),
            distance=below[: bits.bit_length()],
            vanishes=x.nan | (below > bits),
            huge=(below < 0) & ~x.nan,
            sign=x.sign,
        )
        shifted = shift_right_sticky(pipe, pipe["significand"], pipe["distance"])
        pipe.advance(fixed=Mux(pipe["vanishes"], 0, shifted))

        fixed, sign = pipe["fixed"], pipe["sign"]
        magnitude = pipe.wire("magnitude", fixed[2:] + (fixed[1] & (fixed[0] | fixed[2])))
        lowest, largest = int(self.target.lowest), int(self.target.largest)
        beyond = pipe["huge"] | (magnitude > Mux(sign, -lowest, largest))
        value = Mux(beyond, Mux(sign, lowest, largest), Mux(sign, -magnitude, magnitude))
        pipe.advance(result=value[:bits])


def widened(pipe: Pipeline, name: str, bits: Value, source: Format, target: Format) -> Value:
    """An element in a floating-point format that holds it exactly. Takes no stage."""
    if source.exponent_bits == target.exponent_bits:
        return pad_below(bits, target.bits)
    if source.is_integer:
        value = bits.as_signed() if source.signed else bits
        sign, significand = _is_negative(value), abs(value)
        exponent: Value | int = target.bias + source.bits - 1
    else:
        x = Fields(bits, source)
        sign, significand = x.sign, x.significand
        exponent = x.exponent + (target.bias - source.bias)
    significand = pipe.wire(f"{name}_significand", significand)
    zeros = pipe.wire(f"{name}_zeros", leading_zeros(pipe, significand))
    normal = shift_left(pipe, name, significand, zeros)
    fraction = pad_below(normal[:-1], target.fraction_bits)[-target.fraction_bits :]
    magnitude = Cat(fraction, Mux(significand.any(), exponent - zeros, 0)[: target.exponent_bits])
    if source.has_nan:
        magnitude = Mux(x.special, target.infinity_code | x.nan, magnitude)
    return Cat(magnitude, sign)


def _is_negative(integer: Value) -> Value:
    return integer[-1] if integer.shape().signed else C(0, 1)
