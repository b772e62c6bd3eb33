"""Converts between numbers and the bit patterns of a format."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cosmotron.formats import mx
from cosmotron.formats.format import FP32, Format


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
        return np.asarray(saturated, format.dtype).view(unsigned)
    with np.errstate(all="ignore"):
        if values.itemsize > 4 and format.bits < 32:
            # A cast may pass through float32, and so round twice.
            values = _round_precision(values, format)
        bits = values.astype(format.dtype).view(unsigned)
        return np.where(np.isnan(values), unsigned.type(nan_bits(format)), bits)


def from_bits(bits: ArrayLike, format: Format) -> NDArray[Any]:
    """The values of bit patterns, exactly: as float32 if that holds them all, else as float64."""
    if format.is_scaled:
        return mx.word_values(np.asarray(bits).astype(np.uint16), format)
    values = np.asarray(bits).astype(f"u{format.bits // 8}").view(format.dtype)
    fits_float32 = format.fraction_bits <= FP32.fraction_bits
    with np.errstate(invalid="ignore"):
        return values.astype(np.float32 if fits_float32 else np.float64, copy=False)


def to_host(bits: NDArray[Any], format: Format) -> Any:
    """An output as users get it: `Quantized`, in numpy's own dtype, or else as float32."""
    if format.is_scaled:
        return mx.from_words(bits, format, -1)
    is_numpys_own = np.dtype(format.dtype).isbuiltin == 1
    return bits.view(format.dtype) if is_numpys_own else from_bits(bits, format)


def round_to(values: ArrayLike, format: Format, axis: int = -1) -> NDArray[Any]:
    """The nearest values of `format`, ties to even."""
    return from_bits(to_bits(values, format, axis), format)


def _round_precision(values: NDArray[Any], format: Format) -> NDArray[Any]:
    """Rounds to the precision of `format` and keeps the dtype."""
    exponent = np.maximum(np.frexp(values)[1] - 1, 1 - format.bias)
    last_place = exponent - format.fraction_bits
    return np.asarray(np.ldexp(np.rint(np.ldexp(values, -last_place)), last_place))
