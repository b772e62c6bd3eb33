"""The ways to do a tile operator's arithmetic: in float64, or bit for bit as hardware does."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping

import numpy as np
from numpy.typing import ArrayLike

from cosmotron.formats import arithmetic, packing
from cosmotron.formats.factors import Factors
from cosmotron.formats.format import FP64, Format
from cosmotron.ops.elementwise import ELEMENTWISE


class Arithmetic(ABC):
    dtype: type[np.floating]
    elementwise: Mapping[str, Callable[..., np.ndarray]]
    """The operators on floating-point numbers."""

    def operator(self, name: str, format: Format) -> Callable[..., np.ndarray]:
        """`format` is that of the operands and of the result."""
        return self.elementwise[name]

    def number(self, value: float, format: Format) -> np.ndarray:
        """A 1x1x1 array of a constant."""
        return self.convert(np.full((1, 1, 1), value, np.float64), format)

    @abstractmethod
    def convert(self, values: ArrayLike, format: Format, axis: int = -1) -> np.ndarray:
        """What a tile or tensor of this format holds, as `dtype`. MX blocks lie along `axis`."""

    def values(self, held: np.ndarray, format: Format) -> np.ndarray:
        """The numbers that a result of `convert` stands for."""
        return held

    @abstractmethod
    def reduce(self, name: str, values: np.ndarray, format: Format) -> np.ndarray:
        """The max or the sum over the last axis."""

    @abstractmethod
    def products(self, a: np.ndarray, b: np.ndarray, group: int, factors: Factors) -> np.ndarray:
        """`a[n, R, K]` times the transpose of `b[n, C, K]`."""


def _in_float64(function: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    return lambda *operands: np.asarray(function(*operands), np.float64)


class Exact(Arithmetic):
    """float64 throughout. Only a conversion to integers changes a value: that is its meaning."""

    dtype = np.float64

    def __init__(self) -> None:
        self.elementwise = {name: _in_float64(row.exact) for name, row in ELEMENTWISE.items()}

    def convert(self, values: ArrayLike, format: Format, axis: int = -1) -> np.ndarray:
        if format.is_integer:
            return packing.nearest_integers(values, format)
        return np.asarray(values, np.float64)

    def reduce(self, name: str, values: np.ndarray, format: Format) -> np.ndarray:
        return values.max(axis=-1) if name == "max" else values.sum(axis=-1)

    def products(self, a: np.ndarray, b: np.ndarray, group: int, factors: Factors) -> np.ndarray:
        return a * b.swapaxes(1, 2) if a.shape[2] == 1 else a @ b.swapaxes(1, 2)


class BitAccurate(Arithmetic):
    """Values travel as float32, whatever their format, and round as the hardware's do.

    An MX element may lie beyond float32, so it travels as the number that its word spells.
    """

    dtype: type[np.floating] = np.float32

    def __init__(self) -> None:
        self.elementwise = {
            name: arithmetic.in_fp32(row.bit_accurate or row.exact)
            for name, row in ELEMENTWISE.items()
        }

    def convert(self, values: ArrayLike, format: Format, axis: int = -1) -> np.ndarray:
        if format.is_scaled:
            return packing.to_bits(values, format, axis).astype(self.dtype)
        return packing.round_to(values, format).astype(self.dtype, copy=False)

    def values(self, held: np.ndarray, format: Format) -> np.ndarray:
        return packing.from_bits(held, format) if format.is_scaled else held

    def reduce(self, name: str, values: np.ndarray, format: Format) -> np.ndarray:
        return arithmetic.row_max(values) if name == "max" else arithmetic.fused_sum(values)

    def products(self, a: np.ndarray, b: np.ndarray, group: int, factors: Factors) -> np.ndarray:
        def dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
            if factors.is_scaled:
                return arithmetic.mx_dot(left[:, :, None], right[:, None], factors)
            return arithmetic.row_dots(left, right, factors.common)

        groups = (slice(k, k + group) for k in range(0, a.shape[2], group))
        sums = (dots(a[..., terms], b[..., terms]) for terms in groups)
        return functools.reduce(self.elementwise["add"], sums)


def _wrapped(values: np.ndarray) -> np.ndarray:
    return np.asarray(values).astype(np.int64).astype(np.int32).astype(np.float64)


class WithIntegers(BitAccurate):
    """Adds INT32, which wraps round. Values travel as float64, which holds it and its sums."""

    dtype = np.float64

    def operator(self, name: str, format: Format) -> Callable[..., np.ndarray]:
        if not format.is_integer:
            return super().operator(name, format)
        exact = ELEMENTWISE[name].exact
        return lambda *operands: _wrapped(exact(*(x.astype(np.int64) for x in operands)))

    def reduce(self, name: str, values: np.ndarray, format: Format) -> np.ndarray:
        if format.is_integer:
            return _wrapped(EXACT.reduce(name, values, format))
        return super().reduce(name, values, format)

    def products(self, a: np.ndarray, b: np.ndarray, group: int, factors: Factors) -> np.ndarray:
        if not factors.is_integer:
            return super().products(a, b, group, factors)
        if a.shape[2] << factors.a.bits + factors.b.bits > 1 << FP64.fraction_bits:
            a, b = a.astype(np.int64), b.astype(np.int64)  # slower, but keeps the low bits
        return _wrapped(EXACT.products(a, b, group, factors))


EXACT: Arithmetic = Exact()
BIT_ACCURATE: Arithmetic = BitAccurate()
WITH_INTEGERS: Arithmetic = WithIntegers()


def arithmetic_of(format: Format, tiles: Collection[Format]) -> Arithmetic:
    """The arithmetic of a design with this `mapping.format`, whose tiles have these formats."""
    if format == FP64:
        return EXACT
    return WITH_INTEGERS if any(tile.is_integer for tile in tiles) else BIT_ACCURATE


def for_host(held: np.ndarray, format: Format) -> np.ndarray:
    """Converts an output of `arithmetic_of(...)` to the type that users get."""
    bits = held.astype(np.uint16) if format.is_scaled else packing.to_bits(held, format)
    return packing.to_host(bits, format)
