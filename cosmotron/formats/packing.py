"""Converts between numbers and the bit patterns of a format."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cosmotron.formats import mx
from cosmotron.formats.format import FP32, Format


def nan_bits(format: Format) -> int:
    """The canonical NaN: positive, with only the top fraction bit set if there is a choice."""
    if not format.has_infinity:
        return format.largest_code + 1
    return format.infinity_code | 1 << (format.fraction_bits - 1)


def to_bits(values: ArrayLike, format: Format, axis: int = -1) -> NDArray[Any]:
    """The bit patterns of `values`, rounded once to nearest even. Every NaN becomes canonical.

    Integers and FP8 saturate. An MX format gives its words, in blocks along `axis`.
    """
    if format.is_scaled:
        return mx.to_words(values, format, axis)
    values = np.asarray(values)
    if values.dtype.kind != "f":
        values = values.astype(np.float64)
    unsigned = _patterns(format)
    if format.is_integer:
        whole = nearest_integers(values, format).astype(np.int64)
        return np.asarray(whole & (1 << format.bits) - 1, unsigned)
    with np.errstate(all="ignore"):
        if format.largest_code:
            kept = np.isinf(values) & format.has_infinity
            values = np.where(kept, values, np.clip(values, format.lowest, format.largest))
        if values.itemsize > 4 and format.bits < 32:
            # A cast may pass through float32, and so round twice.
            values = _round_precision(values, format)
        bits = values.astype(format.dtype).view(unsigned)
        return np.where(np.isnan(values), unsigned.type(nan_bits(format)), bits)


def nearest_integers(values: ArrayLike, format: Format) -> NDArray[np.float64]:
    """Rounds to nearest even and saturates. NaN gives 0."""
    with np.errstate(invalid="ignore"):  # a signalling NaN
        whole = np.rint(np.nan_to_num(np.asarray(values, np.float64)))
    return np.clip(whole, format.lowest, format.largest) + 0.0  # adding +0 clears the sign of -0


def from_bits(bits: ArrayLike, format: Format) -> NDArray[Any]:
    """The values of bit patterns, exactly: as float32 if that holds them all, else as float64."""
    if format.is_scaled:
        return mx.word_values(np.asarray(bits).astype(np.uint16), format)
    values = _as_dtype(np.asarray(bits).astype(_patterns(format)), format)
    fits_float32 = format.fraction_bits <= FP32.fraction_bits
    with np.errstate(invalid="ignore"):
        return values.astype(np.float32 if fits_float32 else np.float64, copy=False)


def to_host(bits: NDArray[Any], format: Format) -> Any:
    """An output as users get it: `Quantized`, in numpy's own dtype, or else as float32."""
    if format.is_scaled:
        return mx.from_words(bits, format, -1)
    is_numpys_own = np.dtype(format.dtype).isbuiltin == 1
    return _as_dtype(bits, format) if is_numpys_own else from_bits(bits, format)


def round_to(values: ArrayLike, format: Format, axis: int = -1) -> NDArray[Any]:
    """The nearest values of `format`, ties to even."""
    return from_bits(to_bits(values, format, axis), format)


def passes_range(values: NDArray[Any], format: Format) -> NDArray[np.bool_]:
    """Where rounding to a floating-point format overflows or saturates."""
    with np.errstate(all="ignore"):
        beyond = np.abs(_round_precision(values.astype(np.float64), format)) > format.largest
    return np.asarray(beyond & (np.isfinite(values) | (not format.has_infinity)))


def pack_rows(bits: NDArray[Any], format: Format) -> NDArray[Any]:
    """Bit patterns as memory holds them. A row of 4-bit elements is filled up with a zero."""
    if format.packed == 1:
        return bits
    pairs = np.pad(bits, [(0, 0)] * (bits.ndim - 1) + [(0, bits.shape[-1] % 2)])
    return pairs[..., ::2] | pairs[..., 1::2] << 4


def unpack_rows(stored: NDArray[Any], format: Format, length: int) -> NDArray[Any]:
    """A copy of the bit patterns in rows of `length` elements, as `pack_rows` gave them."""
    if format.packed == 1:
        return stored.copy()
    pairs = np.stack([stored & 0xF, stored >> 4], axis=-1)
    return pairs.reshape(*stored.shape[:-1], -1)[..., :length].copy()


def _patterns(format: Format) -> np.dtype[Any]:
    return np.dtype(f"u{np.dtype(format.dtype).itemsize}")


def _as_dtype(bits: NDArray[Any], format: Format) -> NDArray[Any]:
    spare = 8 * bits.itemsize - format.bits
    if format.is_integer and spare:
        return np.asarray(bits << spare).view(format.dtype) >> spare  # extends the sign
    return bits.view(format.dtype)


def _round_precision(values: NDArray[Any], format: Format) -> NDArray[Any]:
    """Rounds to the precision of `format` and keeps the dtype."""
    exponent = np.maximum(np.frexp(values)[1] - 1, 1 - format.bias)
    last_place = exponent - format.fraction_bits
    return np.asarray(np.ldexp(np.rint(np.ldexp(values, -last_place)), last_place))
