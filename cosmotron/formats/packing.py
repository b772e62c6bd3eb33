"""Values to bit patterns and back, exactly: as float32 where that holds a format's values."""

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

from cosmotron.formats import mx
from cosmotron.formats.format import (
    BF16,
    FP16,
    FP32,
    FP64,
    INT8,
    INT32,
    Format,
)

_DTYPES: dict[Format, Any] = {
    FP16: np.float16,
    BF16: ml_dtypes.bfloat16,
    FP32: np.float32,
    FP64: np.float64,
    INT8: np.int8,
    INT32: np.int32,
}


def infinity_bits(format: Format) -> int:
    return ((1 << format.exponent_bits) - 1) << format.fraction_bits


def nan_bits(format: Format) -> int:
    """The canonical NaN: positive, with only the top fraction bit set."""
    return infinity_bits(format) | 1 << (format.fraction_bits - 1)


def to_bits(values: ArrayLike, format: Format, axis: int = -1) -> NDArray[Any]:
    """The bit patterns of `values`, rounded once to nearest even. Every NaN becomes canonical.

    Integers saturate. An MX format gives its words, in blocks along `axis`.
    """
    if format.is_scaled:
        return mx.to_words(values, format, axis)
    values = np.asarray(values)
    if values.dtype.kind != "f":
        values = values.astype(np.float64)
    unsigned = np.dtype(f"u{format.bits // 8}")
    if format.is_integer:
        whole = np.rint(np.nan_to_num(values.astype(np.float64)))
        saturated = np.clip(whole, format.lowest, format.largest)
        return np.asarray(saturated, _DTYPES[format]).view(unsigned)
    with np.errstate(all="ignore"):
        if values.itemsize > 4 and format.bits < 32:
            # A cast may pass through float32, and so round twice.
            values = _round_precision(values, format)
        bits = values.astype(_DTYPES[format]).view(unsigned)
        return np.where(np.isnan(values), unsigned.type(nan_bits(format)), bits)


def from_bits(bits: ArrayLike, format: Format) -> NDArray[Any]:
    """The values of bit patterns, exactly: as float32, or float64 for fp64, int32 and MX."""
    if format.is_scaled:
        return mx.word_values(np.asarray(bits).astype(np.uint16), format)
    values = np.asarray(bits).astype(f"u{format.bits // 8}").view(_DTYPES[format])
    with np.errstate(invalid="ignore"):
        return values.astype(np.float64 if format in (FP64, INT32) else np.float32, copy=False)


def to_host(bits: NDArray[Any], format: Format) -> Any:
    """An output as users get it: `Quantized`, in numpy's own dtype, or else as float32."""
    if format.is_scaled:
        return mx.from_words(bits, format, -1)
    return from_bits(bits, format) if format == BF16 else bits.view(_DTYPES[format])


def round_to(values: ArrayLike, format: Format, axis: int = -1) -> NDArray[Any]:
    """The nearest values of `format`, ties to even."""
    return from_bits(to_bits(values, format, axis), format)


def _round_precision(values: NDArray[Any], format: Format) -> NDArray[Any]:
    """Rounds to the precision of `format` and keeps the dtype."""
    exponent = np.maximum(np.frexp(values)[1] - 1, 1 - format.bias)
    last_place = exponent - format.fraction_bits
    return np.asarray(np.ldexp(np.rint(np.ldexp(values, -last_place)), last_place))
