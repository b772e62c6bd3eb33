"""Checks that every value that an output depends on exists."""

from cosmotron.errors import CosmotronError
from cosmotron.evaluate.graph import Grid
from cosmotron.evaluate.macs import useful_macs
from cosmotron.evaluate.order import evaluation_order, grid_of
from cosmotron.ir.system import System
from cosmotron.lang.load import resized

__all__ = ["check_demand", "useful_macs", "useful_macs_if_quick"]

QUICK_LINKS = 1 << 23
QUICK_DEPTH = 1 << 12
"""A search of more reads than `QUICK_LINKS`, or along more tiles than this, takes over a second."""


def check_demand(system: System) -> None:
    """Refuses a system in which, at its sizes:

    - a needed value is undefined, outside the domain or depends on itself;
    - a needed read leaves a tensor that has no `pad`;
    - an output equation writes a tile twice, or outside its tensor.

    Where the problem is too large to search quickly, the first is checked on a smaller copy of
    it and the second is left to `reference` and `model`.
    """
    grid = grid_of(system)
    if _is_quick(grid):
        evaluation_order(grid)
        return
    smaller = _smaller(system, grid)
    if smaller is None:
        return
    try:
        evaluation_order(smaller, check_loads=False)
    except CosmotronError as error:
        sizes = smaller.system.sizes.values()
        changed = (f"{s.name}={s.value}" for s in sizes if s.value != system.sizes[s.name].value)
        cause = f"{error.cause} (checked with {', '.join(changed)})"
        raise CosmotronError(cause, error.position, error.remedy) from None


def useful_macs_if_quick(system: System) -> int | None:
    """`useful_macs`, or None where the problem is too large to search in a moment."""
    return useful_macs(system) if _is_quick(grid_of(system)) else None


def _is_quick(grid: Grid) -> bool:
    return grid.nodes * grid.most_reads <= QUICK_LINKS and sum(grid.extents.values()) <= QUICK_DEPTH


def _smaller(system: System, grid: Grid) -> Grid | None:
    """The grid with the most tiles along each size that can still be searched quickly."""
    free = [size for size in system.sizes.values() if not size.fixed and size.expression is None]
    tiles = QUICK_DEPTH // 4
    while tiles and not _is_quick(grid):
        try:
            sizes = {size.name: min(size.value, tiles * size.tile) for size in free}
            grid = grid_of(resized(system, sizes))
        except CosmotronError:
            return None  # the spec ties its sizes together in a way that the cut breaks
        tiles //= 4
    return grid if _is_quick(grid) else None
