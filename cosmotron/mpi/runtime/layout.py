"""Block-cyclic owners of tiles, and the tiles that a window covers."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .description import Problem, Shape, Span, Tensor, Window

Index = tuple[int, ...]


def as_matrix(lengths: Iterable[Any]) -> Shape:
    """A tile is a matrix cut from the last two axes. A vector's is one row."""
    return Shape(*(1, 1, *lengths)[-2:])


def layouts_of(problem: Problem, grid: Sequence[int]) -> dict[str, Layout]:
    tensors = {**problem.program.inputs, **problem.program.outputs}
    return {
        name: Layout(tensor, [problem.sizes[size] for size in tensor.shape], grid)
        for name, tensor in tensors.items()
    }


class Layout:
    """One tensor on one grid. Its tiles are numbered in row-major order, and so are the ranks."""

    def __init__(self, tensor: Tensor, shape: Sequence[int], grid: Sequence[int]) -> None:
        self.shape, self.tile, self.pad = tuple(shape), tuple(tensor.tile), tensor.pad
        self.counts = tuple(-(-n // tile) for n, tile in zip(shape, self.tile, strict=True))
        self.count = math.prod(self.counts)
        self._dealt, self._grid = tensor.dealt, grid

    def index(self, number: Any) -> tuple[Any, ...]:
        return np.unravel_index(number, self.counts)

    def number(self, index: Sequence[Any]) -> Any:
        """-1 for a tile outside the tensor."""
        return flat_position(index, self.counts)

    def owner(self, number: Any) -> Any:
        index, rank = list(self.index(number)), 0
        for axis, ranks in zip(self._dealt, self._grid, strict=True):
            rank = rank * ranks + index[axis] % ranks
            # Both axes of the grid may deal out this one, as they do a vector's.
            index[axis] = index[axis] // ranks
        return rank

    def tile_shape(self, index: Sequence[Any]) -> Shape:
        axes = zip(index, self.tile, self.shape, strict=True)
        return as_matrix(np.minimum(tile, extent - at * tile) for at, tile, extent in axes)

    def owned(self, rank: int) -> dict[Index, tuple[slice, ...]]:
        """A rank's tiles, and where each lies in the tensor."""
        numbers = np.flatnonzero(self.owner(np.arange(self.count)) == rank)
        indices = zip(*(axis.tolist() for axis in self.index(numbers)), strict=True)
        return {index: self.slices(index) for index in indices}

    def slices(self, index: Index) -> tuple[slice, ...]:
        axes = zip(index, self.tile, self.shape, strict=True)
        return tuple(slice(at * tile, min((at + 1) * tile, extent)) for at, tile, extent in axes)

    def window(self, name: str, index: Sequence[Any]) -> Window:
        return Window(name, *(Span(at * n, n) for at, n in zip(index, self.tile, strict=True)))

    def covered(self, window: Window) -> list[Any]:
        """The numbers of the tiles under a window: at most two along each axis, else -1."""
        choices = []
        for (start, length, _), tile in zip(window.spans, self.tile, strict=True):
            first, last = start // tile, (start + length - 1) // tile
            choices.append([first, np.where(last > first, last, -1)] if length > 1 else [first])
        return [self.number(index) for index in itertools.product(*choices)]

    def holds(self, window: Window) -> Any:
        inside: Any = True
        for (start, length, fill), extent in zip(window.spans, self.shape, strict=True):
            inside = inside & (start >= 0) & (start + (length if fill else 1) <= extent)
        return inside

    def window_shape(self, window: Window) -> Shape:
        spanned = zip(self.spanned_shape(window), window.steps, strict=True)
        return Shape(*(-(-length // step) for length, step in spanned))

    def spanned_shape(self, window: Window) -> Shape:
        lengths = []
        for (start, length, fill), extent in zip(window.spans, self.shape, strict=True):
            cut = (start >= 0) & (start < extent) & (not fill)
            lengths.append(np.where(cut, np.minimum(length, extent - start), length))
        return as_matrix(lengths)

    def overlap(
        self, number: int, tile: np.ndarray, window: Window, part: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Views of the elements that a tile and a window's `part` have in common."""
        axes = zip(window.spans, self.index(number), self.tile, strict=True)
        down, across = (0, 0, *(span.start - at * length for span, at, length in axes))[-2:]
        tile, part = (
            tile[max(down, 0) :, max(across, 0) :],
            part[max(-down, 0) :, max(-across, 0) :],
        )
        rows, cols = map(min, tile.shape, part.shape)
        return tile[:rows, :cols], part[:rows, :cols]


def flat_position(index: Sequence[Any], extents: Sequence[int]) -> Any:
    """The row-major position of a point in a box, or -1 outside it."""
    position: Any = 0
    inside: Any = True
    for at, extent in zip(index, extents, strict=True):
        position = position * extent + at
        inside = inside & (at >= 0) & (at < extent)
    return np.where(inside, position, -1)
