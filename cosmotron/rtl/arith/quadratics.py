"""The stages of FP32 log, log2 and erf, each of which evaluates a table of parabolas."""

from amaranth import C, Cat, Mux, Shape
from amaranth.lib import data, memory

from cosmotron.formats import functions
from cosmotron.formats.format import FP32
from cosmotron.formats.functions import Logarithm
from cosmotron.formats.quadratics import Parabola, Quadratics
from cosmotron.rtl.arith.floats import Fields, as_exponent, normalize, round_and_pack
from cosmotron.rtl.arith.pipeline import Pipeline

_LOG_WHOLE_BITS = 8  # the logarithms of FP32 numbers lie between -149 and 128


def logarithm(base: Logarithm, pipe: Pipeline, x: Fields) -> None:
    pipe.let(
        significand=x.significand,
        exponent=as_exponent(x.exponent - FP32.bias),
        sign=x.field < FP32.bias,
        nan=x.nan | (x.sign & ~x.zero),
        infinite=x.special | x.zero,
    )
    normalize(pipe)

    significand = pipe["significand"]
    halved = significand[-2]
    reduced = Mux(halved, significand, significand.shift_left(1))
    pipe.let(
        position=(reduced - functions.LOG_START)[: len(significand)],
        power=(pipe["exponent"] + halved)[: _LOG_WHOLE_BITS + 1].as_signed(),
    )
    pipe.advance()
    _evaluate(pipe, base.table)

    point = functions.LOG_OF_TWO_POINT
    with pipe.at(pipe.stage - 2):
        power, is_binary = pipe["power"], base is functions.LOG2
        pipe.let(whole=power.shift_left(point) if is_binary else power * base.of_two)
    whole = pipe["whole"].shift_left(functions.LOG_POINT - point)
    width = _LOG_WHOLE_BITS + functions.LOG_POINT
    pipe.advance(total=(whole + pipe["approximation"])[:width])
    sign = pipe["sign"]
    pipe.advance(significand=((pipe["total"] ^ sign.replicate(width)) + sign)[:width])
    pipe.let(exponent=as_exponent(C(FP32.bias + _LOG_WHOLE_BITS - 1)))
    normalize(pipe)
    round_and_pack(pipe)


def erf(pipe: Pipeline, x: Fields) -> None:
    lowest, last = functions.ERF_LOWEST_FIELD, len(functions.ERF.parabolas) - 1
    section = Mux(x.field < lowest, x.field.any(), (x.field - (lowest - 1))[:4])
    from_two = Cat(C(0, 1), x.fraction, C(0b111, 3))
    position = pipe.wire("position", Mux(x.field[-1], from_two, Cat(x.fraction, section)))
    offset_bits = functions.ERF.offset_bits
    piece = Mux(x.field > FP32.bias + 1, last, position[offset_bits:])
    pipe.advance(
        position=Cat(position[:offset_bits], piece),
        exponent=Mux(x.field < FP32.bias, x.exponent, FP32.bias - 1),
        sign=x.sign,
        nan=x.nan,
    )
    _evaluate(pipe, functions.ERF)

    # The value is below 4, and below 1 only for a subnormal result.
    value = pipe["approximation"][: functions.ERF_POINT + 2]
    pipe.advance(
        significand=Mux(value[-1], value, Cat(C(0, 1), value[:-1])),
        exponent=as_exponent(pipe["exponent"] + value[-1]),
        infinite=C(0, 1),
    )
    round_and_pack(pipe)


def _evaluate(pipe: Pipeline, table: Quadratics) -> None:
    """Six stages: names the table's `approximation` at the value named `position`."""
    bits, position = table.offset_bits, pipe["position"]
    columns = zip(Parabola._fields, zip(*table.parabolas, strict=True), strict=True)
    layout = data.StructLayout({name: _holding(column) for name, column in columns})
    words = [layout.const(parabola._asdict()).as_bits() for parabola in table.parabolas]
    pipe.m.submodules.parabolas = rom = memory.Memory(
        shape=layout.size, depth=len(words), init=words
    )
    read = rom.read_port()
    pipe.m.d.comb += read.addr.eq(position[bits:])
    pipe.advance(offset=Cat(position[: bits - 1], ~position[bits - 1]).as_signed())

    # A block RAM's output comes too late in the cycle to be multiplied in it.
    parabola = layout(read.data)
    pipe.advance(value=parabola.value, slope=parabola.slope, curve=parabola.curve)
    pipe.advance(bend=(pipe["curve"] * pipe["offset"]).shift_right(bits - 1))
    slope = pipe["slope"]
    pipe.advance(secant=(slope + pipe["bend"])[: len(slope) + 1].as_signed())
    pipe.advance(climb=pipe["secant"] * pipe["offset"])
    pipe.advance(approximation=pipe["value"].shift_left(bits) + pipe["climb"])


def _holding(numbers: tuple[int, ...]) -> Shape:
    return Shape.cast(range(min(numbers), max(numbers) + 1))
