"""The two ways to do a tile operator's arithmetic: in float64, or bit for bit as hardware does."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

import numpy as np

from cosmotron.formats import arithmetic, packing
from cosmotron.formats.format import Format


class Arithmetic(ABC):
    dtype: type[np.floating]
    elementwise: Mapping[str, Callable[..., np.ndarray]]

    def number(self, value: float, format: Format) -> np.ndarray:
        """A 1x1x1 array of a constant."""
        return self.convert(np.full((1, 1, 1), value, np.float64), format)

    @abstractmethod
    def convert(self, values: np.ndarray, format: Format) -> np.ndarray:
        """The values that a tile or tensor of this format holds, as `dtype`."""

    @abstractmethod
    def reduce(self, name: str, values: np.ndarray) -> np.ndarray:
        """The max or the sum over the last axis."""

    @abstractmethod
    def products(self, a: np.ndarray, b: np.ndarray, group: int, format: Format) -> np.ndarray:
        """`a[n, R, K]` times the transpose of `b[n, C, K]`."""


def _ldexp(x: np.ndarray, n: np.ndarray) -> np.ndarray:
    # Past 4096 every finite float64 has already overflowed or vanished.
    exponent = np.clip(np.nan_to_num(n), -4096, 4096).astype(np.int32)
    return np.where(np.isnan(n), np.nan, np.ldexp(x, exponent))


def _comparison(test: np.ufunc) -> Callable[..., np.ndarray]:
    return lambda a, b: test(a, b).astype(np.float64)


class Exact(Arithmetic):
    """float64 throughout. Nothing is narrowed."""

    dtype = np.float64

    def __init__(self) -> None:
        self.elementwise = {
            "add": np.add,
            "sub": np.subtract,
            "mul": np.multiply,
            "div": np.divide,
            "neg": np.negative,
            "max": np.maximum,
            "min": np.minimum,
            "abs": np.abs,
            "ceil": np.ceil,
            "sqrt": np.sqrt,
            "exp2": np.exp2,
            "ldexp": _ldexp,
            "lt": _comparison(np.less),
            "le": _comparison(np.less_equal),
            "eq": _comparison(np.equal),
            "ne": _comparison(np.not_equal),
            "where": np.where,
        }

    def convert(self, values: np.ndarray, format: Format) -> np.ndarray:
        return np.asarray(values, np.float64)

    def reduce(self, name: str, values: np.ndarray) -> np.ndarray:
        return values.max(axis=-1) if name == "max" else values.sum(axis=-1)

    def products(self, a: np.ndarray, b: np.ndarray, group: int, format: Format) -> np.ndarray:
        return a * b.swapaxes(1, 2) if a.shape[2] == 1 else a @ b.swapaxes(1, 2)


class BitAccurate(Arithmetic):
    """Values travel as float32, whatever their format, and round as the hardware's do."""

    dtype = np.float32

    def __init__(self) -> None:
        self.elementwise = arithmetic.ELEMENTWISE

    def convert(self, values: np.ndarray, format: Format) -> np.ndarray:
        return packing.round_to(values, format)

    def reduce(self, name: str, values: np.ndarray) -> np.ndarray:
        return arithmetic.row_max(values) if name == "max" else arithmetic.fused_sum(values)

    def products(self, a: np.ndarray, b: np.ndarray, group: int, format: Format) -> np.ndarray:
        sums = (
            arithmetic.dot(a[:, :, None, k : k + group], b[:, None, :, k : k + group], format)
            for k in range(0, a.shape[2], group)
        )
        return functools.reduce(self.elementwise["add"], sums)


EXACT: Arithmetic = Exact()
BIT_ACCURATE: Arithmetic = BitAccurate()
