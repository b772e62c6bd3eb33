"""The hardware's powers and approximated functions, bit for bit, on float32 arrays.

The RTL and the C++ take their tables from here. docs/numbers.md states the rules and the errors.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cosmotron.formats.arithmetic import Floats
from cosmotron.formats.format import FP32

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
