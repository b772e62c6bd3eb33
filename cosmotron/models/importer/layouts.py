"""Where a tensor's elements lie, so that reshaping, transposing and slicing need move none.

An axis is a list of factors, each with a stride of its own. Heads that are merged again after a
transposition, or repeated for a group, are then still a layout of the same buffer.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from cosmotron.models.importer.graph import Shape


class Factor(NamedTuple):
    size: int
    stride: int


Axis: TypeAlias = tuple[Factor, ...]
"""Outermost first. An axis of length 1 has no factors."""


class Loop(NamedTuple):
    """A run along which several tensors each have one stride."""

    size: int
    strides: tuple[int, ...]


@dataclass(frozen=True)
class Layout:
    axes: tuple[Axis, ...]
    offset: int = 0

    @staticmethod
    def strided(shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> Layout:
        return Layout(tuple(joined([Factor(*f)]) for f in zip(shape, strides, strict=True)), offset)

    @staticmethod
    def dense(shape: Sequence[int], order: Sequence[int] | None = None) -> Layout:
        """Without gaps. `order` lists the axes from the outermost in memory."""
        strides, stride = [0] * len(shape), 1
        for axis in reversed(order or range(len(shape))):
            strides[axis] = stride
            stride *= shape[axis]
        return Layout.strided(shape, strides)

    @property
    def shape(self) -> Shape:
        return tuple(math.prod(factor.size for factor in axis) for axis in self.axes)

    @property
    def factors(self) -> list[Factor]:
        return [factor for axis in self.axes for factor in axis]

    @property
    def order(self) -> list[int]:
        """The axes from the outermost in memory. Those that do not move come first."""
        steps = [
            min((abs(f.stride) for f in axis if f.stride), default=math.inf) for axis in self.axes
        ]
        return sorted(range(len(steps)), key=lambda axis: -steps[axis])

    def stride(self, axis: int) -> int | None:
        """None if the axis has several."""
        factors = self.axes[axis] or (Factor(1, 0),)
        return factors[0].stride if len(factors) == 1 else None

    def is_contiguous(self, axis: int) -> bool:
        return not self.axes[axis] or self.stride(axis) == 1

    def transposed(self, order: Sequence[int]) -> Layout:
        return Layout(tuple(self.axes[axis] for axis in order), self.offset)

    def broadcast(self, shape: Shape) -> Layout:
        own = ((),) * (len(shape) - len(self.axes)) + self.axes
        axes = (axis or joined([Factor(n, 0)]) for axis, n in zip(own, shape, strict=True))
        return Layout(tuple(axes), self.offset)

    def reshaped(self, shape: Shape) -> Layout | None:
        axes = _cut(joined(self.factors), shape)
        return None if axes is None else Layout(axes, self.offset)

    def sliced(self, axis: int, start: int, count: int, step: int = 1) -> Layout | None:
        if (start, count, step) == (0, self.shape[axis], 1):
            return self
        if (stride := self.stride(axis)) is None:
            return None
        part = joined([Factor(count, stride * step)])
        return Layout(
            (*self.axes[:axis], part, *self.axes[axis + 1 :]), self.offset + start * stride
        )


def joined(factors: Iterable[Factor]) -> Axis:
    """One axis, with as few factors as possible."""
    loops = merged(Loop(size, (stride,)) for size, stride in factors)
    return tuple(Factor(size, strides[0]) for size, strides in loops)


def merged(loops: Iterable[Loop]) -> list[Loop]:
    """Makes one loop of neighbours, where every tensor continues from the inner to the outer."""
    result: list[Loop] = []
    for size, strides in (loop for loop in loops if loop.size != 1):
        if result and result[-1].strides == tuple(size * stride for stride in strides):
            size *= result.pop().size
        result.append(Loop(size, strides))
    return result


def _cut(factors: Axis, shape: Sequence[int]) -> tuple[Axis, ...] | None:
    """None if an axis would end within a factor that it does not divide."""
    left, axes = list(factors), []
    for length in reversed(shape):
        axis: list[Factor] = []
        while length > 1:
            size, stride = left.pop()
            taken = min(size, length)
            if size % taken or length % taken:
                return None
            if size > taken:
                left.append(Factor(size // taken, stride * taken))
            axis.insert(0, Factor(taken, stride))
            length //= taken
        axes.append(tuple(axis))
    return tuple(reversed(axes))


def common_loops(layouts: Sequence[Layout], axes: Iterable[int]) -> list[Loop] | None:
    """Loops over some axes of tensors of one shape. None if their factors do not nest."""
    loops = []
    for axis in axes:
        own = [layout.axes[axis] for layout in layouts]
        spans = {math.prod(f.size for f in fs[n:]) for fs in own for n in range(len(fs) + 1)}
        bounds = list(pairwise(sorted(spans, reverse=True)))
        if any(outer % inner for outer, inner in bounds):
            return None
        sizes = [outer // inner for outer, inner in bounds]
        cuts = [_cut(factors, sizes) or () for factors in own]
        loops += [Loop(n, tuple(cut[at][0].stride for cut in cuts)) for at, n in enumerate(sizes)]
    return loops
