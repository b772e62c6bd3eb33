"""What each tile operator computes, on a whole batch of tiles at once.

Padding may hold anything, NaN included. It never reaches a valid element.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cosmotron.formats.factors import Factors
from cosmotron.formats.format import FP32, Format
from cosmotron.ops.number_systems import Arithmetic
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
from cosmotron.poly.affine import Affine

Symbols = Mapping[str, Any]
"""An integer for each symbol, or an array with one for each tile of the batch."""

Counts = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Tiles:
    """`n` padded tiles, `data[n, R, C]`, and how many `rows[n]` and `cols[n]` of each are valid.

    The arrays may be read-only views. `format` matters only to a `Matmul` and to convert.
    """

    data: np.ndarray
    rows: np.ndarray
    cols: np.ndarray
    format: Format = FP32

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def valid(self) -> np.ndarray:
        """A mask of the valid elements, as [n, R, C]."""
        _, rows, cols = self.data.shape
        in_rows = np.arange(rows)[:, None] < self.rows[:, None, None]
        return np.asarray(in_rows & (np.arange(cols) < self.cols[:, None, None]))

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
                data = _elementwise(operation, operands, result, arithmetic)
            case Matmul():
                data = _product(operation, operands, arithmetic)
            case Transpose():
                data = first.data.swapaxes(1, 2)
            case Reduce(name=name):
                padded = _masked(first.data, first.cols, -np.inf if name == "max" else 0.0)
                data = arithmetic.reduce(name, padded, result.format)[:, :, None]
            case Potrf():
                data = _potrf(first.data, arithmetic.elementwise)
            case Trsm():
                data = _trsm(first.data, operands[1].data, arithmetic.elementwise)
    return _tiles(data, computed_counts(operation, operands, result), result)


def computed_counts(operation: Compute, operands: Sequence[Tiles], result: TileType) -> Counts:
    """The valid rows and columns of an operator's results. The operands' values play no part."""
    first = operands[0]
    match operation:
        case Elementwise():
            count = max(len(operand) for operand in operands)
            rows, cols = _repeated(result.rows, count), _repeated(result.cols, count)
            for operand in operands:
                if operand.data.shape[1] > 1:
                    rows = np.minimum(rows, operand.rows)
                if operand.data.shape[2] > 1:
                    cols = np.minimum(cols, operand.cols)
            return rows, cols
        case Matmul():
            a, b = contracted_last(operation, operands)
            return a.rows, b.rows
        case Transpose():
            return first.cols, first.rows
        case Reduce():
            return first.rows, _repeated(1, len(first))
        case Potrf():
            size = np.minimum(first.rows, first.cols)
            return size, size
        case Trsm():
            right = operands[1]
            return np.minimum(np.minimum(first.rows, first.cols), right.rows), right.cols


def contracted_last(operation: Matmul, operands: Sequence[Tiles]) -> tuple[Tiles, Tiles]:
    """Both operands of a product, turned so that their columns are the contracted axis."""
    a, b = operands
    return (
        a.transposed() if operation.transpose_a else a,
        b if operation.transpose_b else b.transposed(),
    )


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
    count = _batch_length(symbols)
    shape: tuple[int, ...] = ()
    match operation:
        case Constant(value=value):
            data = arithmetic.number(value, result.format)
        case Parameter(name=name):
            data = arithmetic.number(params[name], result.format)
        case Count(start=start):
            steps = np.arange(result.rows * result.cols).reshape(result.rows, result.cols)
            first = _repeated(start.evaluate(symbols), count)
            data = (first[:, None, None] + steps).astype(arithmetic.dtype)
        case Load(tensor=name, windows=windows):
            shape = tensors[name].shape
            tensor, cuts, starts = _as_matrices(tensors[name], windows, symbols, count)
            data = _gather_inside(tensor, cuts, starts)
            if data is None:
                pad = pads.get(name)
                outside = arithmetic.number(0.0 if pad is None else pad, result.format)
                data = _gather_padded(tensor, cuts, starts, outside)
            data = data.astype(arithmetic.dtype, copy=False)
    return _tiles(data, produced_counts(operation, result, symbols, shape), result)


def produced_counts(
    operation: Source, result: TileType, symbols: Symbols, shape: tuple[int, ...]
) -> Counts:
    """The valid rows and columns of a source's tiles. `shape` is that of a `Load`'s tensor."""
    count = _batch_length(symbols)
    rows, cols = _repeated(result.rows, count), _repeated(result.cols, count)
    match operation:
        case Count(start=start, stop=stop) if stop is not None:
            valid = np.maximum(stop.evaluate(symbols) - start.evaluate(symbols), 1)
            return np.minimum(rows, valid), np.minimum(cols, valid)
        case Load(windows=windows):
            if len(windows) > 1 and not windows[-2].taps:
                rows = np.minimum(rows, _valid(windows[-2], symbols, shape[-2]))
            if windows and not windows[-1].taps:
                cols = np.minimum(cols, _valid(windows[-1], symbols, shape[-1]))
    return rows, cols


def store(
    operation: Store, tiles: Tiles, symbols: Symbols, tensors: Mapping[str, np.ndarray]
) -> None:
    """Writes the valid elements that lie inside the tensor, in place."""
    whole = tensors[operation.tensor]
    tensor, windows, starts = _as_matrices(whole, operation.windows, symbols, len(tiles))
    positions, inside = _positions(tensor.shape, windows, starts)
    inside &= tiles.valid
    places = tuple(np.broadcast_to(position, inside.shape)[inside] for position in positions)
    tensor[places] = np.broadcast_to(tiles.data, inside.shape)[inside]


def _repeated(value: Any, count: int) -> np.ndarray:
    return value if np.ndim(value) and len(value) == count else np.full(count, value, np.int64)


def _masked(data: np.ndarray, cols: np.ndarray, filler: float) -> np.ndarray:
    """The tiles with `filler` in every column from `cols` on."""
    if (cols == data.shape[2]).all():
        return data
    return np.where(np.arange(data.shape[2]) < cols[:, None, None], data, data.dtype.type(filler))


def _batch_length(symbols: Symbols) -> int:
    return max((v.size for v in symbols.values() if isinstance(v, np.ndarray)), default=1)


def _tiles(data: np.ndarray, counts: Counts, type: TileType) -> Tiles:
    shape = (len(counts[0]), type.rows, type.cols)
    return Tiles(
        data if data.shape == shape else np.broadcast_to(data, shape), *counts, type.format
    )


def _product(operation: Matmul, operands: Sequence[Tiles], arithmetic: Arithmetic) -> np.ndarray:
    """Rows and columns that are padding in every tile are left at zero, which saves their time."""
    a, b = contracted_last(operation, operands)
    depth = np.minimum(a.cols, b.cols)
    left, right = (_masked(x.data[:, : x.rows.max(initial=1)], depth, 0.0) for x in (a, b))
    valid = arithmetic.products(left, right, operation.group, Factors(a.format, b.format))
    shape = (len(valid), a.data.shape[1], b.data.shape[1])
    if valid.shape == shape:
        return valid
    whole = np.zeros(shape, valid.dtype)
    whole[:, : valid.shape[1], : valid.shape[2]] = valid
    return whole


def _elementwise(
    operation: Elementwise, operands: Sequence[Tiles], result: TileType, arithmetic: Arithmetic
) -> np.ndarray:
    if operation.name == "convert":
        return _converted(operands[0], result.format, arithmetic)
    tiles = iter(operands)
    arguments = [
        next(tiles).data if immediate is None else np.array(immediate).astype(arithmetic.dtype)
        for immediate in operation.immediates
    ]
    return arithmetic.operator(operation.name, result.format)(*arguments)


def _converted(tiles: Tiles, format: Format, arithmetic: Arithmetic) -> np.ndarray:
    if tiles.format == format or (format.is_integer and format.holds(tiles.format)):
        return tiles.data
    if not format.is_scaled:
        return arithmetic.convert(arithmetic.values(tiles.data, tiles.format), format)
    return arithmetic.convert(_masked(tiles.data, tiles.cols, 0.0), format)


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


def _valid(window: Window, symbols: Symbols, extent: int) -> Any:
    """How many elements remain from the window's start, or its length if nothing cuts it short."""
    if window.fill or window.length == 1:
        return window.length
    start = window.start.evaluate(symbols)
    remaining = -((start - extent) // window.step)
    return np.where((start >= 0) & (start < extent), remaining, window.length)


def _positions(
    shape: tuple[int, ...], windows: Sequence[Window], starts: Sequence[np.ndarray]
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each element's place along each axis, and whether it is in the tensor, as [n, R, C]."""
    positions = [start[:, None, None] for start in starts]
    if any(window.taps for window in windows):
        taps = np.meshgrid(*(window.taps or [0] for window in windows), indexing="ij")
        shape_of_taps = (1, -1) if windows[-1].taps else (-1, 1)
        positions = [at + n.reshape(shape_of_taps) for at, n in zip(positions, taps, strict=True)]
    positions[-2] = positions[-2] + np.arange(windows[-2].length)[:, None] * windows[-2].step
    positions[-1] = positions[-1] + np.arange(windows[-1].length) * windows[-1].step
    inside = np.ones((1, 1, 1), bool)
    for position, extent in zip(positions, shape, strict=True):
        inside = inside & ((position >= 0) & (position < extent))
    return positions, inside


def _gather_inside(
    tensor: np.ndarray, windows: Sequence[Window], starts: Sequence[np.ndarray]
) -> Any:
    """The tiles, copied as blocks; or None if they have taps or pass an edge of the tensor."""
    for start, window, extent in zip(starts, windows, tensor.shape, strict=True):
        if window.taps or start.min(initial=0) < 0 or start.max(initial=0) + window.reach > extent:
            return None
    rows, cols = windows[-2:]
    if rows.length == cols.length == 1:
        return tensor[tuple(starts)][:, None, None]
    tiles = sliding_window_view(tensor, (rows.reach, cols.reach), axis=(-2, -1))
    return tiles[..., :: rows.step, :: cols.step][tuple(starts)]


def _gather_padded(
    tensor: np.ndarray, windows: Sequence[Window], starts: Sequence[np.ndarray], pad: np.ndarray
) -> np.ndarray:
    positions, inside = _positions(tensor.shape, windows, starts)
    nearest = (np.clip(p, 0, extent - 1) for p, extent in zip(positions, tensor.shape, strict=True))
    return np.where(inside, tensor[tuple(nearest)], pad)
