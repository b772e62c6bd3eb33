"""Values to bit patterns and back. Values of every hardware format are held as float32."""

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

from cosmotron.formats.format import BF16, FP16, FP32, FP64, Format

_DTYPES: dict[Format, Any] = {
    FP16: np.float16,
    BF16: ml_dtypes.bfloat16,
    FP32: np.float32,
    FP64: np.float64,
}


def infinity_bits(format: Format) -> int:
    return ((1 << format.exponent_bits) - 1) << format.fraction_bits


def nan_bits(format: Format) -> int:
    """The canonical NaN: positive, with only the top fraction bit set."""
    return infinity_bits(format) | 1 << (format.fraction_bits - 1)


def to_bits(values: ArrayLike, format: Format) -> NDArray[Any]:
    """The bit patterns of `values`, rounded once to nearest even. Every NaN becomes canonical."""
    values = np.asarray(values)
    if values.dtype.kind != "f":
        values = values.astype(np.float64)
    unsigned = np.dtype(f"u{format.bits // 8}")
    with np.errstate(all="ignore"):
        if values.itemsize > 4 and format.bits < 32:
            # A cast may pass through float32, and so round twice.
            values = _round_precision(values, format)
        bits = values.astype(_DTYPES[format]).view(unsigned)
        return np.where(np.isnan(values), unsigned.type(nan_bits(format)), bits)


def from_bits(bits: ArrayLike, format: Format) -> NDArray[Any]:
    """The values of bit patterns, exactly: as float32, or float64 for fp64."""
    values = np.asarray(bits).astype(f"u{format.bits // 8}").view(_DTYPES[format])
    with np.errstate(invalid="ignore"):
        return values.astype(np.float64 if format == FP64 else np.float32, copy=False)


def round_to(values: ArrayLike, format: Format) -> NDArray[Any]:
    """The nearest values of `format`, ties to even."""
    return from_bits(to_bits(values, format), format)


def _round_precision(values: NDArray[Any], format: Format) -> NDArray[Any]:
    """Rounds to the precision of `format` and keeps the dtype."""
    exponent = np.maximum(np.frexp(values)[1] - 1, 1 - format.bias)
    last_place = exponent - format.fraction_bits
    return np.asarray(np.ldexp(np.rint(np.ldexp(values, -last_place)), last_place))
