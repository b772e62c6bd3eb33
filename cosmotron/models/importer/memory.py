"""The buffers of a program."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cosmotron.formats.format import FP32, Format
from cosmotron.models.importer.graph import MAX_ELEMENTS, Array, Shape, Unsupported, is_float
from cosmotron.models.importer.layouts import Layout
from cosmotron.models.importer.ranges import format_of, is_large, within_fp32
from cosmotron.models.importer.terms import Constant, Stored, Term
from cosmotron.models.program import Buffer

_LINE_BITS = 512


class Memory:
    def __init__(self, floats: Format) -> None:
        self.floats = floats
        self.buffers: dict[str, Buffer] = {}
        self.owner = ""
        """The node after which new buffers are named."""

    def add(self, buffer: Buffer, name: str = "") -> str:
        self.buffers[name := name or f"{self.owner}#{len(self.buffers)}"] = buffer
        return name

    def allocate(
        self,
        layout: Layout,
        dtype: np.dtype[Any],
        format: Format,
        fill: float | None = None,
        name: str = "",
    ) -> Stored:
        """Room for a dense layout. With `fill`, that is what no step overwrites."""
        length = math.prod(layout.shape)
        if length > MAX_ELEMENTS:
            raise Unsupported(f"it needs a tensor of more than {MAX_ELEMENTS:,} elements")
        data = None if fill is None else np.broadcast_to(np.float64(fill), length)
        is_wide = format == FP32 != self.floats
        buffer = self.add(Buffer(format, length, data), name)
        return Stored(buffer, format, layout, dtype, is_large=is_wide)

    def holding(self, leaf: Term) -> Stored:
        """A constant that no multiplier reads keeps FP32, which also holds a mask's values."""
        if isinstance(leaf, Stored):
            return leaf
        assert isinstance(leaf, Constant)
        values = within_fp32(leaf.values)
        format = format_of(leaf.dtype, FP32)
        buffer = self.add(Buffer(format, leaf.size, values.reshape(-1)))
        layout, large = Layout.dense(leaf.shape), is_large(leaf, self.floats)
        return Stored(buffer, format, layout, leaf.dtype, leaf.is_weight, large)

    def matrix(
        self, constant: Constant, format: Format, order: Sequence[int], aligned: bool = False
    ) -> Stored:
        """Weights with their axes in this order. Long or `aligned` rows each start on a line."""
        values = constant.values.transpose(order)
        if is_float(values.dtype):
            values = values.astype(np.float32, copy=False)
            _check_range(values, format)
        elif values.dtype.kind not in "iu" or values.itemsize > 4:
            values = within_fp32(values)
        row = values.shape[-1] if values.ndim else 1
        spare = to_next_line(row, format, aligned) if values.ndim > 1 else 0
        if spare := spare or -row % format.packed:
            values = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, spare)])
        buffer = self.add(Buffer(format, values.size, np.ascontiguousarray(values).reshape(-1)))
        padded: Shape = tuple(values.shape[list(order).index(n)] for n in range(values.ndim))
        whole = Layout.dense(padded, order)
        layout = Layout.strided(constant.shape, [whole.stride(n) or 0 for n in range(values.ndim)])
        return Stored(buffer, format, layout, constant.dtype, constant.is_weight)


def to_next_line(row: int, format: Format, even_if_short: bool = False) -> int:
    """The elements to leave out after a row. A short one would waste too much of its line."""
    per_line = _LINE_BITS // format.bits
    return -row % per_line if row > per_line or even_if_short else 0


def _check_range(values: Array, format: Format) -> None:
    largest = max(values.max(), -values.min())
    if format.largest < largest < np.inf:
        raise Unsupported(f"a weight of {largest:.3g} overflows {format}; use --format bf16")
