"""A function as a table of parabolas, which hardware evaluates with two multipliers."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]


class Parabola(NamedTuple):
    """The coefficients of one piece, about its middle."""

    value: int
    slope: int
    curve: int


class Quadratics:
    """Approximates a function of an integer, whose low `offset_bits` lie within a piece.

    Each parabola meets the function at its piece's three Chebyshev nodes, one of which is the
    middle. `function` takes the number of a piece and a distance from its middle.
    """

    def __init__(
        self, function: Callable[[int, float], float], pieces: Iterable[int], offset_bits: int
    ) -> None:
        self.offset_bits = offset_bits
        half = 1 << offset_bits - 1
        node = half * math.sqrt(3) / 2
        self.parabolas: list[Parabola] = []
        for piece in pieces:
            left, middle, right = (function(piece, offset) for offset in (-node, 0, node))
            slope, curve = (right - left) / (2 * node), (right + left - 2 * middle) / (2 * node**2)
            value = middle / (1 << offset_bits)
            self.parabolas.append(Parabola(round(value), round(slope), round(curve * half)))
        self._columns = np.array(self.parabolas, np.int64).T

    def __call__(self, position: Integers) -> Integers:
        """The value at `position`, which counts from the start of the first piece."""
        bits = self.offset_bits
        value, slope, curve = self._columns[:, position >> bits]
        offset = (position & (1 << bits) - 1) - (1 << bits - 1)
        result: Integers = (value << bits) + (slope + (curve * offset >> bits - 1)) * offset
        return result
