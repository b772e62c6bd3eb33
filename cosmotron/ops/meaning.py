"""What each tile operator computes, on a whole batch of tiles at once.

Padding may hold anything, NaN included. It never reaches a valid element.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cosmotron.affine import Affine
from cosmotron.formats.format import FP32, Format
from cosmotron.ops.number_systems import BIT_ACCURATE, EXACT, Arithmetic
from cosmotron.ops.operation import (
    Compute,
    Constant,
    Count,
    Elementwise,
    Load,
    Matmul,
    Parameter,
    Potrf,
    Reduce,
    Source,
    Store,
    TileType,
    Transpose,
    Trsm,
    Window,
)

__all__ = ["BIT_ACCURATE", "EXACT", "Arithmetic", "Tiles", "compute", "produce", "store"]

Symbols = Mapping[str, Any]
"""An integer for each symbol, or an array with one for each tile of the batch."""


@dataclass(frozen=True)
class Tiles:
    """`n` padded tiles, `data[n, R, C]`, and how many `rows[n]` and `cols[n]` of each are valid.

    The arrays may be read-only views. `format` matters only to the operands of a `Matmul`.
    """

    data: np.ndarray
    rows: np.ndarray
    cols: np.ndarray
    format: Format = FP32

    def __len__(self) -> int:
        return len(self.data)

    def transposed(self) -> Tiles:
        return Tiles(self.data.swapaxes(1, 2), self.cols, self.rows, self.format)


def compute(
    operation: Compute, operands: Sequence[Tiles], result: TileType, arithmetic: Arithmetic
) -> Tiles:
    """Applies an operator to batches of one length."""
    first = operands[0]
    with np.errstate(all="ignore"):
        match operation:
            case Elementwise():
                return _elementwise(operation, operands, result, arithmetic)
            case Matmul():
                return _matmul(operation, first, operands[1], result, arithmetic)
            case Transpose():
                return first.transposed()
            case Reduce(name=name):
                padded = _masked(first.data, first.cols, -np.inf if name == "max" else 0.0)
                data = arithmetic.reduce(name, padded)[:, :, None]
                return Tiles(data, first.rows, _repeated(1, len(first)), result.format)
            case Potrf():
                size = np.minimum(first.rows, first.cols)
                return Tiles(_potrf(first.data, arithmetic.elementwise), size, size, result.format)
            case Trsm():
                right = operands[1]
                rows = np.minimum(np.minimum(first.rows, first.cols), right.rows)
                data = _trsm(first.data, right.data, arithmetic.elementwise)
                return Tiles(data, rows, right.cols, result.format)


def produce(
    operation: Source,
    result: TileType,
    symbols: Symbols,
    params: Mapping[str, float],
    tensors: Mapping[str, np.ndarray],
    pads: Mapping[str, float | None],
    arithmetic: Arithmetic,
) -> Tiles:
    """Makes or loads tiles. `tensors` hold values that their formats can represent."""
    count = max((len(value) for value in symbols.values() if np.ndim(value)), default=1)
    shape = (count, result.rows, result.cols)
    rows, cols = _repeated(result.rows, count), _repeated(result.cols, count)
    match operation:
        case Constant(value=value):
            data = arithmetic.number(value, result.format)
        case Parameter(name=name):
            data = arithmetic.number(params[name], result.format)
        case Count(start=start, stop=stop):
            first = _repeated(start.evaluate(symbols), count)
            length = result.rows * result.cols
            data = (first[:, None] + np.arange(length)).astype(arithmetic.dtype).reshape(shape)
            if stop is not None:
                valid = np.clip(stop.evaluate(symbols) - first, 1, length)
                rows, cols = np.minimum(rows, valid), np.minimum(cols, valid)
        case Load(tensor=name, windows=windows):
            pad = pads.get(name)
            outside = arithmetic.number(0.0 if pad is None else pad, result.format)
            tensor, cuts, starts = _as_matrices(tensors[name], windows, symbols, count)
            data = _gather(tensor, cuts, starts, outside).astype(arithmetic.dtype, copy=False)
            rows, cols = (_valid(cuts[axis], starts[axis], tensor.shape[axis]) for axis in (-2, -1))
    return Tiles(np.broadcast_to(data, shape), rows, cols, result.format)


def store(
    operation: Store, tiles: Tiles, symbols: Symbols, tensors: Mapping[str, np.ndarray]
) -> None:
    """Writes the valid elements that lie inside the tensor, in place."""
    whole = tensors[operation.tensor]
    tensor, windows, starts = _as_matrices(whole, operation.windows, symbols, len(tiles))
    positions, inside = _positions(tensor.shape, windows, starts)
    _, rows, cols = inside.shape
    inside &= np.arange(rows)[:, None] < tiles.rows[:, None, None]
    inside &= np.arange(cols) < tiles.cols[:, None, None]
    places = tuple(np.broadcast_to(position, inside.shape)[inside] for position in positions)
    tensor[places] = np.broadcast_to(tiles.data, inside.shape)[inside]


def _repeated(value: Any, count: int) -> np.ndarray:
    return value if np.ndim(value) and len(value) == count else np.full(count, value, np.int64)


def _masked(data: np.ndarray, cols: np.ndarray, filler: float) -> np.ndarray:
    """The tiles with `filler` in every column from `cols` on."""
    if (cols == data.shape[2]).all():
        return data
    return np.where(np.arange(data.shape[2]) < cols[:, None, None], data, data.dtype.type(filler))


def _elementwise(
    operation: Elementwise, operands: Sequence[Tiles], result: TileType, arithmetic: Arithmetic
) -> Tiles:
    count = max(len(operand) for operand in operands)
    rows, cols = _repeated(result.rows, count), _repeated(result.cols, count)
    for operand in operands:
        if operand.data.shape[1] > 1:
            rows = np.minimum(rows, operand.rows)
        if operand.data.shape[2] > 1:
            cols = np.minimum(cols, operand.cols)
    if operation.name == "convert":
        data = arithmetic.convert(operands[0].data, result.format)
    else:
        tiles = iter(operands)
        arguments = [
            next(tiles).data if immediate is None else arithmetic.number(immediate, FP32)
            for immediate in operation.immediates
        ]
        data = arithmetic.elementwise[operation.name](*arguments)
    shape = (count, result.rows, result.cols)
    data = data if data.shape == shape else np.broadcast_to(data, shape)
    return Tiles(data, rows, cols, result.format)


def _matmul(
    operation: Matmul, a: Tiles, b: Tiles, result: TileType, arithmetic: Arithmetic
) -> Tiles:
    # Both operands are turned so that the contracted axis is the last.
    a = a.transposed() if operation.transpose_a else a
    b = b if operation.transpose_b else b.transposed()
    depth = np.minimum(a.cols, b.cols)
    left, right = _masked(a.data, depth, 0.0), _masked(b.data, depth, 0.0)
    data = arithmetic.products(left, right, operation.group, a.format)
    return Tiles(data, a.rows, b.rows, result.format)


def _trsm(
    lower: np.ndarray, right: np.ndarray, apply: Mapping[str, Callable[..., np.ndarray]]
) -> np.ndarray:
    x = right.copy()
    for k in range(x.shape[1]):
        x[:, k] = apply["div"](x[:, k], lower[:, k, k, None])
        update = apply["mul"](lower[:, k + 1 :, k, None], x[:, None, k])
        x[:, k + 1 :] = apply["sub"](x[:, k + 1 :], update)
    return x


def _potrf(matrix: np.ndarray, apply: Mapping[str, Callable[..., np.ndarray]]) -> np.ndarray:
    a = matrix.copy()
    for k in range(a.shape[1]):
        a[:, k, k] = apply["sqrt"](a[:, k, k])
        column = a[:, k + 1 :, k] = apply["div"](a[:, k + 1 :, k], a[:, k, k, None])
        update = apply["mul"](column[:, :, None], column[:, None, :])
        a[:, k + 1 :, k + 1 :] = apply["sub"](a[:, k + 1 :, k + 1 :], update)
    return np.tril(a)


def _as_matrices(
    tensor: np.ndarray, windows: Sequence[Window], symbols: Symbols, count: int
) -> tuple[np.ndarray, list[Window], list[np.ndarray]]:
    """A view with at least two axes (a vector is one row), its windows, and where each starts."""
    missing = max(2 - tensor.ndim, 0)
    padded = [Window(Affine(), 1)] * missing + list(windows)
    starts = [_repeated(window.start.evaluate(symbols), count) for window in padded]
    return tensor[(None,) * missing + (...,)], padded, starts


def _valid(window: Window, start: np.ndarray, extent: int) -> np.ndarray:
    if window.fill or window.length == 1:
        return _repeated(window.length, len(start))
    inside = (start >= 0) & (start < extent)
    return np.where(inside, np.minimum(extent - start, window.length), window.length)


def _positions(
    shape: tuple[int, ...], windows: Sequence[Window], starts: Sequence[np.ndarray]
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each element's place along each axis, and whether it is in the tensor, as [n, R, C]."""
    positions = [start[:, None, None] for start in starts]
    positions[-2] = positions[-2] + np.arange(windows[-2].length)[:, None]
    positions[-1] = positions[-1] + np.arange(windows[-1].length)
    inside = np.ones((1, 1, 1), bool)
    for position, extent in zip(positions, shape, strict=True):
        inside = inside & ((position >= 0) & (position < extent))
    return positions, inside


def _gather(
    tensor: np.ndarray, windows: Sequence[Window], starts: Sequence[np.ndarray], pad: np.ndarray
) -> np.ndarray:
    tile = (windows[-2].length, windows[-1].length)
    if all(
        start.min(initial=0) >= 0 and start.max(initial=0) + window.length <= extent
        for start, window, extent in zip(starts, windows, tensor.shape, strict=True)
    ):
        if tile == (1, 1):
            return tensor[tuple(starts)][:, None, None]
        return sliding_window_view(tensor, tile, axis=(-2, -1))[tuple(starts)]
    positions, inside = _positions(tensor.shape, windows, starts)
    nearest = (np.clip(p, 0, extent - 1) for p, extent in zip(positions, tensor.shape, strict=True))
    return np.where(inside, tensor[tuple(nearest)], pad)
