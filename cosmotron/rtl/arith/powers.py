"""The stages of FP32 exp2 and ldexp."""

from itertools import pairwise

from amaranth import C, Cat, Mux, Value
from amaranth.lib import memory

from cosmotron.formats.format import FP32
from cosmotron.formats.functions import (
    EXP2_LIMIT,
    EXP2_OFFSET_BITS,
    EXP2_PIECE_BITS,
    EXP2_TABLE,
    LDEXP_LIMIT,
)
from cosmotron.rtl.arith.floats import (
    Fields,
    as_exponent,
    denormalize,
    fit_range,
    measure_underflow,
    pad_below,
    round_and_pack,
    unpack,
)
from cosmotron.rtl.arith.fused import add_or_subtract
from cosmotron.rtl.arith.pipeline import Pipeline
from cosmotron.rtl.arith.shifts import clamp_distance, shift_right

_START_BITS = FP32.fraction_bits + 1
# A word holds a piece's value at its start and, above that, its rise to the next piece.
_PIECES = [start | (end - start) << _START_BITS for start, end in pairwise(EXP2_TABLE)]


def exp2(pipe: Pipeline, x: Fields) -> None:
    point = EXP2_PIECE_BITS + EXP2_OFFSET_BITS
    _place_point(pipe, x, (EXP2_LIMIT - 1).bit_length(), point)
    pipe.advance(negative=x.sign, nan=x.nan)
    magnitude = pipe.wire("magnitude", Cat(_fixed_magnitude(pipe), C(0, 1)))
    pipe.advance(inverted=Mux(pipe["negative"], ~magnitude, magnitude))

    fixed = pipe.wire("fixed", (pipe["inverted"] + pipe["negative"])[: len(magnitude)])
    pipe.m.submodules.pieces = pieces = memory.Memory(
        shape=max(_PIECES).bit_length(), depth=len(_PIECES), init=_PIECES
    )
    read = pieces.read_port()
    pipe.m.d.comb += read.addr.eq(fixed[EXP2_OFFSET_BITS:point])
    pipe.advance(offset=fixed[:EXP2_OFFSET_BITS], whole=fixed[point:].as_signed())
    pipe.let(exponent=as_exponent(pipe["whole"] + FP32.bias))

    # A block RAM's output comes too late in the cycle to be multiplied in it.
    pipe.advance(start=read.data[:_START_BITS], rise=read.data[_START_BITS:])
    pipe.advance(climb=(pipe["rise"] * pipe["offset"])[EXP2_OFFSET_BITS:])
    measure_underflow(pipe)
    pipe.advance(significand=(pipe["start"] + pipe["climb"])[:_START_BITS])
    denormalize(pipe)
    pipe.let(sign=C(0, 1), infinite=C(0, 1))
    round_and_pack(pipe)


def ldexp(pipe: Pipeline, x: Fields, n: Fields) -> None:
    unpack(pipe, x)
    _place_point(pipe, n, LDEXP_LIMIT.bit_length(), 0)
    pipe.advance(steps=_fixed_magnitude(pipe), down=n.sign, nan=x.nan | n.nan)
    exponent = add_or_subtract(pipe["exponent"], pipe["steps"], pipe["down"])
    pipe.let(exponent=as_exponent(exponent))
    fit_range(pipe)
    round_and_pack(pipe)


def _place_point(pipe: Pipeline, x: Fields, whole_bits: int, fraction_bits: int) -> None:
    """Names what `_fixed_magnitude` needs, in this stage or the next."""
    width = whole_bits + fraction_bits
    top_field = FP32.bias + whole_bits - 1
    pipe.let(
        digits=pad_below(x.significand, width)[-width:],
        places=clamp_distance(pipe, (top_field - x.field)[: FP32.exponent_bits], width),
        huge=x.field > top_field,
    )


def _fixed_magnitude(pipe: Pipeline) -> Value:
    """|x| in fixed point, truncated; the largest such number if it does not fit."""
    digits = pipe["digits"]
    return Mux(
        pipe["huge"], 2 ** len(digits) - 1, shift_right(pipe, "digits", digits, pipe["places"])
    )
