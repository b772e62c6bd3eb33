"""Finds windows that overlap, and walks them in strips that a line buffer can hold.

`X[p + r, q + s]`, summed over `r` and `s`, reads most of the same elements again at the next `p`
and the next `q`. Keeping whole rows would bound their length. So one such index runs innermost,
along the strip, and a block of the other widens the strip until little is read again at its sides.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from cosmotron.ir.system import System
from cosmotron.ops.operation import Load

MOST_HALO = 1 / 4
"""The share of a strip's width that the next strip may read again."""


@dataclass(frozen=True)
class Overlap:
    """An index at whose next tile a load reads some elements again."""

    load: Load
    axis: int
    index: str
    advance: int
    """The elements from one of its tiles to the next."""
    halo: int
    """The elements that the two share, at the spec's sizes."""


def overlaps(system: System, carried: Collection[str]) -> Iterator[Overlap]:
    """Those that arise where a carried index moves a window along with an independent one."""
    tiles = {
        i: -(-system.sizes[s].value // system.sizes[s].tile) for i, s in system.indices.items()
    }
    operations = dict.fromkeys(part.operation for part in system.expressions())
    for load in (operation for operation in operations if isinstance(operation, Load)):
        for axis, window in enumerate(load.windows):
            steps = {i: abs(n) for i, n in window.start.terms if isinstance(i, str) and i in tiles}
            slide = sum(n * (tiles[index] - 1) for index, n in steps.items() if index in carried)
            for index, advance in steps.items():
                if slide and index not in carried and window.reach + slide > advance:
                    yield Overlap(load, axis, index, advance, window.reach + slide - advance)


def strips(system: System, carried: Collection[str]) -> list[Overlap]:
    """The overlaps to arrange the loops for, first the one that the strips run along.

    A load that some independent index does not move has its reuse from a block of that index.
    """
    independent = {index for index in system.indices if index not in carried}

    def is_only_reuse(each: Overlap) -> bool:
        return independent <= {s for window in each.load.windows for s in window.start.symbols}

    def read_again(each: Overlap) -> float:
        """Along the last axis, two strips share a line of memory too."""
        line = system.mapping.bus // system.tensors[each.load.tensor].format.stored_bits
        return (each.halo + line * (each.axis == len(each.load.windows) - 1)) / each.advance

    return sorted(filter(is_only_reuse, overlaps(system, carried)), key=read_again, reverse=True)
