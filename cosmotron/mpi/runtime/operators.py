"""The tile operators. Each fills `out`, or a new tile, and returns it.

`out` may be the memory of the operand that is updated. Edge tiles are smaller, and where operands
differ in length the shorter one counts.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack


def _routine(library: Any, name: str, tile: np.ndarray) -> Any:
    return getattr(library, ("s" if tile.dtype == np.float32 else "d") + name)


def _prepared(out: np.ndarray | None, shape: tuple[int, ...], like: np.ndarray) -> np.ndarray:
    return np.empty(shape, like.dtype) if out is None else out


def _fortran(tile: np.ndarray) -> tuple[np.ndarray, bool]:
    """A view that BLAS takes without a copy, and whether it is the transpose."""
    return (tile, False) if tile.flags.f_contiguous else (tile.T, True)


def copy(tile: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Free where `tile` already is `out`: numpy skips a copy onto itself."""
    out[...] = tile[: out.shape[0], : out.shape[1]]
    return out


def full(value: float, rows: int, cols: int, dtype: type) -> np.ndarray:
    return np.full((rows, cols), value, dtype)


def count(start: int, stop: int, length: int, dtype: type) -> np.ndarray:
    """A row of at most `length` integers, and at least one."""
    return np.arange(start, start + max(min(stop - start, length), 1)).astype(dtype)[None]


def spread(tile: np.ndarray, rows: int = 0, cols: int = 0) -> np.ndarray:
    """Broadcasts an axis. An edge tile may have one row too, so its shape cannot tell when."""
    return np.broadcast_to(tile, (rows or tile.shape[0], cols or tile.shape[1]))


def _by_element(function: Callable[..., Any]) -> Callable[..., np.ndarray]:
    def apply(*operands: Any, out: np.ndarray | None = None) -> np.ndarray:
        if out is None:
            tiles = [x for x in operands if isinstance(x, np.ndarray)]
            out = np.empty([min(x.shape[axis] for x in tiles) for axis in (0, 1)], tiles[0].dtype)
        rows, cols = out.shape
        function(*[x[:rows, :cols] if isinstance(x, np.ndarray) else x for x in operands], out=out)
        return out

    return apply


def _where(mask: Any, chosen: Any, other: Any, out: np.ndarray) -> None:
    out[...] = np.where(mask, chosen, other)


def _ldexp(x: Any, n: Any, out: np.ndarray) -> None:
    if isinstance(n, np.ndarray) and n.strides[1] == 0:
        n = n[:, :1]
    # Any finite number has overflowed or vanished by this exponent.
    np.ldexp(x, np.nan_to_num(n).clip(-4096, 4096).astype(np.int32), out=out)
    if np.isnan(n).any():
        np.copyto(out, np.nan, where=np.isnan(n))


def _erf(x: Any, out: np.ndarray) -> None:
    from scipy import special  # noqa: PLC0415 - slow to import, and few programs need it

    special.erf(x, out=out)


def _saturate(x: np.ndarray, lowest: int, largest: int, out: np.ndarray) -> None:
    np.clip(np.rint(np.nan_to_num(x)), lowest, largest, out=out)


def _shift_right(x: Any, n: Any, out: np.ndarray) -> None:
    _ldexp(x, -np.clip(n, 0, 64), out)
    np.floor(out, out=out)


saturate, shr = _by_element(_saturate), _by_element(_shift_right)
add, sub = _by_element(np.add), _by_element(np.subtract)
mul, div = _by_element(np.multiply), _by_element(np.divide)
neg, absolute = _by_element(np.negative), _by_element(np.absolute)
maximum, minimum = _by_element(np.maximum), _by_element(np.minimum)
ceil, sqrt, exp2 = _by_element(np.ceil), _by_element(np.sqrt), _by_element(np.exp2)
rint, erf = _by_element(np.rint), _by_element(_erf)
log, log2 = _by_element(np.log), _by_element(np.log2)
lt, le = _by_element(np.less), _by_element(np.less_equal)
eq, ne = _by_element(np.equal), _by_element(np.not_equal)
where, ldexp = _by_element(_where), _by_element(_ldexp)


def rowmax(tile: np.ndarray) -> np.ndarray:
    return tile.max(axis=1, keepdims=True)


def rowsum(tile: np.ndarray) -> np.ndarray:
    return tile.sum(axis=1, keepdims=True)


def gemm(
    a: np.ndarray,
    b: np.ndarray,
    onto: np.ndarray | None = None,
    sign: int = 1,
    out: np.ndarray | None = None,
    lower: bool = False,
) -> np.ndarray:
    """`onto + sign * a @ b`. With `lower`, the upper triangle need not be updated."""
    shape = (a.shape[0], b.shape[1])
    out = _prepared(out, shape if onto is None else tuple(map(min, shape, onto.shape)), a)
    if onto is not None:
        copy(onto, out)
    depth, beta = min(a.shape[1], b.shape[0]), float(onto is not None)
    a, b = a[: out.shape[0], :depth], b[:depth, : out.shape[1]]
    c, turned = _fortran(out)
    if lower and a.__array_interface__ == b.T.__array_interface__:
        a, trans = _fortran(a)
        c[...] = _routine(blas, "syrk", c)(sign, a, beta, c, trans, not turned, True)
    else:
        (a, trans_a), (b, trans_b) = map(_fortran, (b.T, a.T) if turned else (a, b))
        c[...] = _routine(blas, "gemm", c)(sign, a, b, beta, c, trans_a, trans_b, True)
    return out


def trsm(triangle: np.ndarray, b: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """The solution of `triangle @ x = b`, from the lower triangle."""
    out = copy(b, _prepared(out, (min(*triangle.shape, b.shape[0]), b.shape[1]), b))
    size = len(out)
    (a, a_turned), (x, x_turned) = _fortran(triangle[:size, :size]), _fortran(out)
    solve = _routine(blas, "trsm", x)
    x[...] = solve(1, a, x, x_turned, not a_turned, a_turned != x_turned, overwrite_b=True)
    return out


def potrf(tile: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """The lower Cholesky factor. It is NaN from the first pivot that is not positive."""
    if out is not None and out.shape[0] != out.shape[1]:
        return copy(potrf(tile), out)
    out = copy(tile, _prepared(out, (min(tile.shape),) * 2, tile))
    a, turned = _fortran(out)
    a[...], failed = _routine(lapack, "potrf", a)(a, not turned, clean=True, overwrite_a=True)
    if failed:
        rest = out[failed - 1 :, failed - 1 :]
        rest[np.tril_indices_from(rest)] = np.nan
    return out
