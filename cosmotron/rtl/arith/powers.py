"""The stages of FP32 exp2 and ldexp."""

from itertools import pairwise

from amaranth import C, Mux, Value
from amaranth.lib import memory

from cosmotron.formats.arithmetic import (
    EXP2_LIMIT,
    EXP2_OFFSET_BITS,
    EXP2_PIECE_BITS,
    EXP2_TABLE,
    LDEXP_LIMIT,
)
from cosmotron.formats.format import FP32
from cosmotron.rtl.arith.floats import (
    Fields,
    as_exponent,
    denormalize,
    normalize,
    pad_below,
    round_and_pack,
    shift_right,
    unpack,
)
from cosmotron.rtl.arith.pipeline import Pipeline

_START_BITS = FP32.fraction_bits + 1
# A word holds a piece's value at its start and, above that, its rise to the next piece.
_PIECES = [start | (end - start) << _START_BITS for start, end in pairwise(EXP2_TABLE)]


def exp2(pipe: Pipeline, x: Fields) -> None:
    point = EXP2_PIECE_BITS + EXP2_OFFSET_BITS
    pipe.advance(
        magnitude=_fixed_magnitude(pipe, x, (EXP2_LIMIT - 1).bit_length(), point),
        negative=x.sign,
        nan=x.nan,
    )

    fixed = pipe.wire("fixed", Mux(pipe["negative"], -pipe["magnitude"], pipe["magnitude"]))
    pipe.m.submodules.pieces = pieces = memory.Memory(
        shape=max(_PIECES).bit_length(), depth=len(_PIECES), init=_PIECES
    )
    read = pieces.read_port()
    pipe.m.d.comb += read.addr.eq(fixed[EXP2_OFFSET_BITS:point])
    pipe.advance(
        offset=fixed[:EXP2_OFFSET_BITS], exponent=as_exponent((fixed >> point) + FP32.bias)
    )

    # A block RAM's output comes too late in the cycle to be multiplied in it.
    pipe.advance(start=read.data[:_START_BITS], rise=read.data[_START_BITS:])
    pipe.advance(climb=(pipe["rise"] * pipe["offset"])[EXP2_OFFSET_BITS:])
    pipe.advance(significand=(pipe["start"] + pipe["climb"])[:_START_BITS])
    denormalize(pipe)
    pipe.let(sign=C(0, 1), infinite=C(0, 1))
    round_and_pack(pipe)


def ldexp(pipe: Pipeline, x: Fields, n: Fields) -> None:
    unpack(pipe, x)
    pipe.advance(
        steps=_fixed_magnitude(pipe, n, LDEXP_LIMIT.bit_length(), 0),
        down=n.sign,
        nan=x.nan | n.nan,
    )
    exponent, steps = pipe["exponent"], pipe["steps"]
    pipe.let(exponent=as_exponent(Mux(pipe["down"], exponent - steps, exponent + steps)))
    normalize(pipe)
    denormalize(pipe)
    round_and_pack(pipe)


def _fixed_magnitude(pipe: Pipeline, x: Fields, whole_bits: int, fraction_bits: int) -> Value:
    """|x| in fixed point, truncated; the largest such number if it does not fit."""
    width = whole_bits + fraction_bits
    top_field = FP32.bias + whole_bits - 1
    distance = (top_field - x.field)[: FP32.exponent_bits]
    shifted = shift_right(pipe, pad_below(x.significand, width)[-width:], distance)
    return Mux(x.field > top_field, 2**width - 1, shifted)
