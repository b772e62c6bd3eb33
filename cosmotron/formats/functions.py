"""The hardware's powers and approximated functions, bit for bit, on float32 arrays.

The RTL and the C++ take their tables from here. docs/numbers.md states the rules and the errors.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cosmotron.formats.arithmetic import Floats
from cosmotron.formats.format import FP32
from cosmotron.formats.quadratics import Quadratics

# exp2 splits its argument's fraction into the number of a straight piece and an offset along it.
EXP2_PIECE_BITS = 8
EXP2_OFFSET_BITS = 15
EXP2_TABLE = tuple(
    round(2 ** (FP32.fraction_bits + piece / (1 << EXP2_PIECE_BITS)))
    for piece in range((1 << EXP2_PIECE_BITS) + 1)
)

# Past these, every finite result has overflowed or vanished.
EXP2_LIMIT = 256
LDEXP_LIMIT = 511

# A logarithm's argument is a power of two times a number from 0.75 to 1.5, with 24 fraction bits.
# That is 1 in the middle of a piece, whose value is then 0: nothing cancels near 1.
_LOG_ONE = 1 << 24
_LOG_OFFSET_BITS = 15
_LOG_MIDDLES = range(_LOG_ONE * 3 // 4, _LOG_ONE * 3 // 2 + 1, 1 << _LOG_OFFSET_BITS)
LOG_START = _LOG_MIDDLES[0] - (1 << _LOG_OFFSET_BITS - 1)
LOG_POINT, LOG_OF_TWO_POINT = 47, 21
"""The fraction bits of a logarithm before it is rounded, and of the logarithm of 2."""

# erf's table has 16 sections of 32 pieces, and the operand's exponent chooses the section.
_ERF_OFFSET_BITS, _ERF_SECTION_PIECES = 18, 32
ERF_LOWEST_FIELD = FP32.bias - 12
"""Up to this exponent field, erf is so straight that all normal numbers share a section."""
ERF_POINT = 45

_EXP2_POINTS = np.array(EXP2_TABLE, np.int64)


def ldexp(x: Floats, n: Floats) -> NDArray[Any]:
    steps = np.clip(n, -LDEXP_LIMIT, LDEXP_LIMIT).astype(np.int32)
    return np.where(np.isnan(n), np.nan, np.ldexp(x.astype(np.float64), steps))


def exp2(x: Floats) -> NDArray[Any]:
    point = EXP2_PIECE_BITS + EXP2_OFFSET_BITS
    fixed = (np.clip(x, -EXP2_LIMIT, EXP2_LIMIT) * (1 << point)).astype(np.int64)
    piece = (fixed >> EXP2_OFFSET_BITS) & ((1 << EXP2_PIECE_BITS) - 1)
    offset = fixed & ((1 << EXP2_OFFSET_BITS) - 1)
    start, end = _EXP2_POINTS[piece], _EXP2_POINTS[piece + 1]
    significand = start + ((end - start) * offset >> EXP2_OFFSET_BITS)
    exponent = (fixed >> point).astype(np.int32) - FP32.fraction_bits
    return np.where(np.isnan(x), np.nan, np.ldexp(significand.astype(np.float64), exponent))


class Logarithm:
    """The logarithm to one base, which `exact` computes."""

    def __init__(self, exact: Callable[[float], float]) -> None:
        def scaled(middle: int, offset: float) -> float:
            return math.ldexp(exact((middle + offset) / _LOG_ONE), LOG_POINT)

        self.table = Quadratics(scaled, _LOG_MIDDLES, _LOG_OFFSET_BITS)
        self.of_two = round(math.ldexp(exact(2), LOG_OF_TWO_POINT))

    def __call__(self, x: Floats) -> NDArray[Any]:
        ordinary = (x > 0) & (x < np.inf)
        fraction, power = np.frexp(np.where(ordinary, x, 1))
        doubled = fraction < 0.75
        reduced = (np.where(doubled, 2 * fraction, fraction) * _LOG_ONE).astype(np.int64)
        whole = (power.astype(np.int64) - doubled) * self.of_two << LOG_POINT - LOG_OF_TWO_POINT
        total = whole + self.table(reduced - LOG_START)
        # Through float64, a total of more than 53 bits would be rounded twice.
        return np.where(ordinary, np.ldexp(total.astype(np.float32), -LOG_POINT), np.log(x))


def _scaled_erf(piece: int, offset: float) -> float:
    """erf within a piece, over the power of two that `erf` multiplies it by."""
    section, within = divmod(piece, _ERF_SECTION_PIECES)
    fraction = (within + 0.5 + offset / (1 << _ERF_OFFSET_BITS)) / _ERF_SECTION_PIECES
    exponent = ERF_LOWEST_FIELD - FP32.bias + section - 1
    if section <= 1:  # subnormal numbers, and the smallest normal ones
        value = (section + fraction) * 2 / math.sqrt(math.pi)
    elif exponent <= 0:
        value = math.ldexp(math.erf(math.ldexp(1 + fraction, exponent)), max(-exponent, 1))
    else:  # from 2 to 3, and from 3 to 4
        value = 2 * math.erf(exponent + 1 + fraction)
    return math.ldexp(value, ERF_POINT)


LOG, LOG2 = Logarithm(math.log), Logarithm(math.log2)
ERF = Quadratics(_scaled_erf, range(16 * _ERF_SECTION_PIECES), _ERF_OFFSET_BITS)


def erf(x: Floats) -> NDArray[Any]:
    unit = 1 << FP32.fraction_bits
    field, fraction = np.divmod(np.abs(x).view(np.uint32).astype(np.int64), unit)
    section = np.maximum(field - ERF_LOWEST_FIELD + 1, field > 0)
    position = section * unit + np.where(field > FP32.bias, 2 * fraction, fraction)
    value = ERF(np.where(field > FP32.bias + 1, 16 * unit - 1, position)).astype(np.float64)
    exponent = np.clip(field, 1, FP32.bias - 1).astype(np.int32) - FP32.bias - ERF_POINT
    return np.where(np.isnan(x), np.nan, np.copysign(np.ldexp(value, exponent), x))
