"""What `trsm` and `potrf` add to the rough model: multipliers, and time that nothing hides."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cache, reduce
from typing import Any, NamedTuple

import numpy as np

from cosmotron.formats.format import FP32
from cosmotron.ir.network import Process
from cosmotron.ops.cost import EliminationPlan
from cosmotron.ops.operation import Solve, TileType
from cosmotron.ops.stream import Stream
from cosmotron.tuning.regions import Region

_STEPS_BETWEEN_SOLVES = 3
"""A result passes a product, a sum and a link or two before the next solve can start."""


class RoughSolve(NamedTuple):
    """Whatever is typed `Any` has an entry for each candidate."""

    process: Process
    region: Region
    rows: Any
    cols: Any

    @property
    def cycles(self) -> Any:
        rows, cols = np.broadcast_arrays(self.rows, self.cols)
        shapes, which = np.unique(rows + 1j * cols, return_inverse=True)
        known = [_cycles(self.process.operation, int(n.real), int(n.imag)) for n in shapes]
        return np.array(known)[which].reshape(rows.shape)

    @property
    def diagonal(self) -> tuple[str, ...]:
        """The indices that are equal wherever it runs. Along them, each solve needs the last."""
        return max((span for span in self.region.spans if len(span) > 1), key=len, default=())

    def multipliers(self, pes: Mapping[str, Any]) -> Any:
        """One in each PE that has the unit, unless its tile has a single row."""
        spans = self.region.spans if self.process.site else ()
        along = (reduce(np.lcm, (np.asarray(pes[i], int) for i in span)) for span in spans)
        return math.prod(along) * (self.rows > 1)


@cache
def _cycles(operation: Solve, rows: int, cols: int) -> int:
    plan = EliminationPlan(operation, Stream(TileType(rows, cols, FP32), 1))
    return plan.cycles + plan.divide_loop


def with_solves(
    working: Any,
    solves: list[RoughSolve],
    step: Any,
    tiles: Mapping[str, Any],
    pes: Mapping[str, Any],
) -> Any:
    """The time of a PE whose other units take `working`, in points of `step` cycles.

    A solve hides behind the products of its row of points, except where that row is short.
    """
    chain, length, hops, longest = 0, 0, 0, 0
    for solve in solves:
        cycles = solve.cycles
        busy = (
            solve.region.points(tiles, pes if solve.process.site else dict.fromkeys(pes, 1))
            * cycles
        )
        longest = np.maximum(longest, busy)
        if solve.diagonal:
            length = reduce(np.minimum, (tiles[index] for index in solve.diagonal))
            short = cycles / (2 * step * length * solve.region.density)
            working = working + busy * np.minimum(short, 1) * bool(solve.process.site)
            chain = chain + cycles + _STEPS_BETWEEN_SOLVES * step
            hops = np.maximum(hops, sum(pes[index] - 1 for index in solve.diagonal))
    return (np.maximum(working + hops * chain, longest) ** 4 + (length * chain) ** 4.0) ** (1 / 4)
