"""OCP Microscaling (MX) tensors: quantizing, dequantizing, and the words that tiles hold."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from cosmotron.errors import CosmotronError, suggest
from cosmotron.formats.format import (
    FORMATS,
    MX_BLOCK,
    NAN_SCALE,
    SCALE_BIAS,
    SCALE_RULES,
    Format,
)

_MX_FORMATS = {name: format for name, format in FORMATS.items() if format.is_scaled}


@dataclass(frozen=True, eq=False)
class Quantized:
    """A tensor in an MX format. `numpy.asarray` gives its values, as `dequantize` does."""

    elements: NDArray[np.uint8]
    """The FP8 or FP4 code of each element, one to a byte."""
    scales: NDArray[np.uint8]
    """The E8M0 code of each block: the shape of `elements`, with one entry for 32 along `axis`."""
    format: str = "mxfp8"
    axis: int = -1

    def __post_init__(self) -> None:
        bits = _format_named(self.format).stored_bits
        for part in ("elements", "scales"):
            codes = np.asarray(getattr(self, part))
            if codes.dtype != np.uint8:
                remedy = "Give their bit patterns, as with `.view(numpy.uint8)`."
                raise CosmotronError(f"the {part} are {codes.dtype}, not uint8", remedy=remedy)
            object.__setattr__(self, part, codes)
        if bits < 8 and (largest := self.elements.max(initial=0)) >> bits:
            cause = f"the elements reach {largest}, but {self.format} has codes of {bits} bits"
            raise CosmotronError(cause, remedy="Unpack them, to one code a byte.")
        object.__setattr__(self, "axis", _checked_axis(self.axis, self.elements.ndim))
        if self.scales.shape != (wanted := scales_shape(self.shape, self.axis)):
            raise CosmotronError(
                f"the scales have shape {self.scales.shape}, but elements of shape {self.shape} "
                f"need {wanted}",
                remedy=f"Give one scale for each {MX_BLOCK} elements along axis {self.axis}.",
            )

    @property
    def shape(self) -> tuple[int, ...]:
        return self.elements.shape

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(dequantize(self), dtype)

    def _element_scales(self) -> NDArray[Any]:
        return _spread(self.scales, self.shape[self.axis], self.axis)


@dataclass(frozen=True, eq=False)
class Gathered(Quantized):
    """Pieces of an MX tensor end to end, where blocks may be short. `scales` is by element."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "axis", self.axis % self.elements.ndim)

    def _element_scales(self) -> NDArray[Any]:
        return self.scales


def quantize(
    values: ArrayLike, format: str = "mxfp8", *, axis: int = -1, rule: str = "rceil"
) -> Quantized:
    """`values` in blocks of 32 along `axis`, as the hardware quantizes them.

    `format` is `mxfp8`, `mxfp8-e5m2` or `mxfp4`, and `rule` is `rceil` or `floor`. A block that
    holds an infinity or a NaN gets the NaN scale.
    """
    if rule not in SCALE_RULES:
        raise CosmotronError(f"unknown scale rule {rule!r}", remedy=suggest(rule, SCALE_RULES))
    array = np.asarray(values)
    if not np.can_cast(array.dtype, np.float64, "same_kind"):
        raise CosmotronError(f"cannot quantize {array.dtype}", remedy="Give real numbers.")
    mx, axis = replace(_format_named(format), scale_rule=rule), _checked_axis(axis, array.ndim)
    return from_words(to_words(array, mx, axis), mx, axis)


def dequantize(tensor: Quantized) -> NDArray[np.float64]:
    """The exact values. They are float64, since the largest lie beyond float32."""
    format = _format_named(tensor.format)
    return word_values(to_words(tensor, format, tensor.axis), format)


def scales_shape(shape: tuple[int, ...], axis: int) -> tuple[int, ...]:
    return tuple(-(-n // MX_BLOCK) if at == axis else n for at, n in enumerate(shape))


def to_words(values: ArrayLike, format: Format, axis: int) -> NDArray[np.uint16]:
    """Each element's code, with its block's scale in the 8 bits above."""
    if isinstance(values, Quantized):
        scales = values._element_scales().astype(np.uint16)
        return np.asarray(scales << format.stored_bits | values.elements)
    with np.errstate(all="ignore"):
        exact = np.asarray(values, np.float64)
        length = exact.shape[axis]
        peaks = np.maximum.reduceat(np.abs(exact), np.arange(0, length, MX_BLOCK), axis=axis)
        scales = _spread(_scale_codes(peaks, format), length, axis)
        scaled = np.where(scales == NAN_SCALE, 0, np.ldexp(exact, SCALE_BIAS - scales))
    return (scales << format.stored_bits | _element_codes(scaled, format)).astype(np.uint16)


def split_words(words: NDArray[Any], format: Format) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The code and the scale of each element."""
    scales, codes = np.divmod(words, 1 << format.stored_bits)
    return codes.astype(np.uint8), scales.astype(np.uint8)


def from_words(words: NDArray[Any], format: Format, axis: int) -> Quantized:
    codes, scales = split_words(words, format)
    firsts = scales.take(np.arange(0, words.shape[axis], MX_BLOCK), axis)
    return Quantized(codes, firsts, format.name, axis)


def word_values(words: NDArray[Any], format: Format) -> NDArray[np.float64]:
    return element_values(words, format) * scale_values(words, format)


def element_values(words: NDArray[Any], format: Format) -> NDArray[np.float32]:
    return _code_values(format)[words & (1 << format.stored_bits) - 1]


def scale_values(words: NDArray[Any], format: Format) -> NDArray[np.float64]:
    scales = (words >> format.stored_bits).astype(np.int32)
    return np.where(scales == NAN_SCALE, np.nan, np.ldexp(1.0, scales - SCALE_BIAS))


@cache
def _code_values(format: Format) -> NDArray[np.float32]:
    codes, one = np.arange(1 << format.stored_bits - 1, dtype=np.int32), 1 << format.fraction_bits
    field, fraction = np.divmod(codes, one)
    last_place = np.maximum(field, 1) - format.bias - format.fraction_bits
    values = np.ldexp(np.where(field > 0, fraction + one, fraction), last_place)
    special = np.where(fraction == 0, np.inf, np.nan)
    values = np.where(codes > format.largest_code, special, values)
    return np.concatenate([values, -values]).astype(np.float32)


def _scale_codes(peaks: NDArray[np.float64], format: Format) -> NDArray[np.int32]:
    half, above = np.frexp(peaks)
    unclipped = np.ldexp(2 * half, format.top_exponent)
    too_large = (unclipped > format.element.largest) & (format.scale_rule == "rceil")
    codes = np.clip(above - 1 - format.top_exponent + too_large + SCALE_BIAS, 0, NAN_SCALE - 1)
    return np.where(np.isfinite(peaks), np.where(peaks == 0, 0, codes), NAN_SCALE).astype(np.int32)


def _element_codes(values: NDArray[np.float64], format: Format) -> NDArray[np.int32]:
    """Rounds finite values to nearest even, and saturates."""
    size, lowest = np.abs(values), 1 - format.bias
    exponent = np.frexp(np.maximum(size, 2.0**lowest))[1] - 1
    steps = np.rint(np.ldexp(size, format.fraction_bits - exponent)).astype(np.int32)
    codes = np.minimum(((exponent - lowest) << format.fraction_bits) + steps, format.largest_code)
    return codes | np.signbit(values).astype(np.int32) << format.stored_bits - 1


def _spread(scales: NDArray[Any], length: int, axis: int) -> NDArray[Any]:
    return scales.take(np.arange(length) // MX_BLOCK, axis)


def _format_named(name: str) -> Format:
    if name not in _MX_FORMATS:
        raise CosmotronError(f"{name!r} is not an MX format", remedy=suggest(name, _MX_FORMATS))
    return _MX_FORMATS[name]


def _checked_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        remedy = "Give the axis that `@` contracts."
        raise CosmotronError(f"a tensor of rank {rank} has no axis {axis}", remedy=remedy)
    return axis % rank
