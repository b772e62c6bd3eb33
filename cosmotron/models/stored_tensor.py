"""A tensor of the graph at its place in the accelerator's memory."""

import math
from dataclasses import dataclass

import numpy as np

from cosmotron.formats.format import FORMATS
from cosmotron.formats.packing import from_bits, to_bits
from cosmotron.running.image import ArrayPlacement


@dataclass(frozen=True)
class StoredTensor:
    shape: tuple[int, ...]
    dtype: str
    """These two are the graph's."""
    format: str | None = None
    place: ArrayPlacement | None = None
    """Its elements in row-major order. It has none if it is empty, or if nothing reads it."""

    @property
    def dense_bytes(self) -> int:
        return math.prod(self.shape) * self.place.strides[-1] if self.place else 0

    def read(self, memory: np.ndarray) -> np.ndarray:
        if not (self.place and self.format):
            return np.zeros(self.shape, self.dtype)
        values = from_bits(self.place.view(memory), FORMATS[self.format])
        with np.errstate(all="ignore"):
            return values.astype(self.dtype).reshape(self.shape)

    def write(self, memory: np.ndarray, values: np.ndarray) -> None:
        if self.place and self.format:
            bits = to_bits(values, FORMATS[self.format])
            self.place.view(memory)[...] = bits.reshape(self.place.shape)
