"""The hardware's arithmetic, bit for bit, on float32 arrays. docs/numbers.md states the rules."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cosmotron.formats import mx
from cosmotron.formats.factors import Factors
from cosmotron.formats.format import FP16, FP32, Format

Floats = NDArray[np.float32]

SUM_FRACTION_BITS = 32
"""The bits that a fused sum keeps below the unit of its largest exponent."""

_ZERO_EXPONENT = -400  # so low that a zero product never sets the alignment
_BLOCK_PRODUCTS = 1 << 16  # as many as stay in the processor's cache
_LEAST_FP16_DOTS = 1 << 10  # fewer do not repay a loop over the terms


def _canonical(values: ArrayLike) -> Floats:
    rounded = np.asarray(values).astype(np.float32, copy=False)
    return np.where(np.isnan(rounded), np.float32(np.nan), rounded)


def in_fp32(function: Callable[..., Any]) -> Callable[..., Floats]:
    """The function on FP32 operands, with its result rounded to FP32 and one pattern for NaN."""

    def apply(*operands: ArrayLike) -> Floats:
        with np.errstate(all="ignore"):
            return _canonical(function(*(np.asarray(x, np.float32) for x in operands)))

    return apply


def maximum(a: Floats, b: Floats) -> Floats:
    return np.where(np.isnan(a) | (a > b) | ((a == b) & np.signbit(b)), a, b)


def minimum(a: Floats, b: Floats) -> Floats:
    return np.where(np.isnan(a) | (a < b) | ((a == b) & np.signbit(a)), a, b)


def dot(a: ArrayLike, b: ArrayLike, format: Format) -> Floats:
    """The fused sum of products over the last axis. The operands hold values of `format`."""
    left, right = np.asarray(a, np.float32), np.asarray(b, np.float32)
    shape = np.broadcast_shapes(left.shape, right.shape)
    result = np.empty(shape[:-1], np.float32)
    with np.errstate(all="ignore"):
        _dot_into(result, _terms_first(left, len(shape)), _terms_first(right, len(shape)), format)
        return _canonical(result)


def row_dots(a: NDArray[Any], b: NDArray[Any], format: Format) -> Floats:
    """The `dot` of each row of `a[n, R, K]` with each row of `b[n, C, K]`, as [n, R, C]."""
    (count, rows, _), cols = a.shape, b.shape[1]
    worthwhile = count * rows * cols >= _LEAST_FP16_DOTS
    if not (format == FP16 and worthwhile and np.isfinite(a).all() and np.isfinite(b).all()):
        return dot(a[:, :, None], b[:, None], format)
    result = np.empty((rows, cols, count), np.float32)
    tiles = max(_BLOCK_PRODUCTS // (rows * cols), 1)
    for start in range(0, count, tiles):
        left, right = (x[start : start + tiles].T.astype(np.float32, order="C") for x in (a, b))
        result[..., start : start + tiles] = _finite_fp16_dots(left[:, :, None], right[:, None])
    return result.transpose(2, 0, 1)


def _finite_fp16_dots(a: Floats, b: Floats) -> Floats:
    """`dot` over the first axis, several times as fast: float32 holds these products exactly."""
    shape, lowest = np.broadcast_shapes(a.shape, b.shape)[1:], 1 - FP16.bias
    top = np.full(shape, 2 * lowest, np.int8)
    exponents = (_exponents(x, FP16).clip(-64, None).astype(np.int8) for x in (a, b))
    for left, right in zip(*exponents, strict=True):
        np.maximum(top, left + right, out=top)
    field = FP32.bias + FP16.dot_fraction_bits - top.astype(np.int32)
    scale = (field << FP32.fraction_bits).view(np.float32)
    # An aligned product is below 4 units of the top exponent.
    integers = np.int32 if len(a) * 4 << FP16.dot_fraction_bits <= 1 << 31 else np.int64
    total, product = np.zeros(shape, integers), np.empty(shape, np.float32)
    for left, right in zip(a, b, strict=True):
        np.multiply(left, right, out=product)
        product *= scale
        total += product.astype(integers)
    return np.asarray(total.astype(np.float32) / scale)


def mx_dot(a: NDArray[Any], b: NDArray[Any], factors: Factors) -> Floats:
    """As `dot`, where an operand may be the words of one MX block. Its first term has the scale."""
    (left, left_scale), (right, right_scale) = _unscaled(a, factors.a), _unscaled(b, factors.b)
    shape = np.broadcast_shapes(left.shape, right.shape)
    sums = np.empty(shape[:-1], np.float64)
    with np.errstate(all="ignore"):
        left, right = _terms_first(left, len(shape)), _terms_first(right, len(shape))
        _dot_into(sums, left, right, factors.common)
        return _canonical(sums * left_scale * right_scale)


def _unscaled(operand: NDArray[Any], format: Format) -> tuple[Floats, Any]:
    if not format.is_scaled:
        return np.asarray(operand, np.float32), 1.0
    words = operand.astype(np.uint16)
    return mx.element_values(words, format), mx.scale_values(words[..., 0], format)


def fused_sum(x: ArrayLike) -> Floats:
    """The fused sum over the last axis. Neither the order nor added zeros change it."""
    values = np.asarray(x, np.float32)
    with np.errstate(all="ignore"):
        terms = _terms_first(values, values.ndim)
        top = _exponents(terms, FP32).max(axis=0)
        return _canonical(_aligned_sum(terms.astype(np.float64), top - SUM_FRACTION_BITS))


def row_max(x: ArrayLike) -> Floats:
    """The maximum over the last axis. NaN propagates, and +0 exceeds -0."""
    values = np.asarray(x, np.float32)
    with np.errstate(invalid="ignore"):
        largest = values.max(axis=-1)
        sign = np.where(np.signbit(values).all(axis=-1), np.float32(-1), np.float32(1))
        return _canonical(np.copysign(largest, sign))


def _terms_first(values: Floats, rank: int) -> Floats:
    """numpy reduces over a leading axis much faster than over a short last one."""
    padded = values.reshape((1,) * (rank - values.ndim) + values.shape)
    return np.moveaxis(padded, -1, 0)


def _exponents(values: Floats, format: Format) -> NDArray[np.int16]:
    field = (values.view(np.uint32) >> FP32.fraction_bits).astype(np.int16, order="C") & 0xFF
    exponents = np.maximum(field - FP32.bias, 1 - format.bias)
    exponents[values == 0] = _ZERO_EXPONENT
    return exponents


def _aligned_sum(terms: NDArray[np.float64], last_place: NDArray[Any]) -> NDArray[np.float64]:
    """Truncates each term, in place, to a multiple of 2 ** last_place and sums them exactly."""
    scale = np.ldexp(1.0, -last_place)
    terms *= scale
    np.trunc(terms, out=terms)
    return (terms.sum(axis=0) + 0.0) / scale  # adding +0 clears the sign of a zero sum


def _dot_into(result: NDArray[Any], a: Floats, b: Floats, format: Format) -> None:
    if result.size > 1 and result.size * max(len(a), len(b)) > _BLOCK_PRODUCTS:
        # Cut outer axes first, so that numpy's inner loops stay long.
        outer = result.shape[:-1]
        axis = outer.index(max(outer)) if math.prod(outer) > 1 else len(outer)
        middle = result.shape[axis] // 2
        for half in slice(middle), slice(middle, None):
            part = (slice(None),) * axis + (half,)
            left, right = (x if x.shape[axis + 1] == 1 else x[:, *part] for x in (a, b))
            _dot_into(result[part], left, right, format)
        return
    top = (_exponents(a, format) + _exponents(b, format)).max(axis=0)
    products = a.astype(np.float64, order="C") * b.astype(np.float64, order="C")
    result[...] = _aligned_sum(products, top - format.dot_fraction_bits)
