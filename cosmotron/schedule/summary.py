"""Counts of what a `Network` holds."""

import math

from cosmotron.ops import cost
from cosmotron.ops.operation import Matmul, Potrf, Trsm
from cosmotron.schedule.network import Network


def pes(network: Network) -> int:
    return math.prod(network.array)


def multipliers(network: Network) -> int:
    """The multipliers in all `@`, `trsm` and `potrf` units."""
    units = (p for p in network.processes if isinstance(p.operation, Matmul | Trsm | Potrf))
    return sum(cost.multipliers(p.operation, p.output) * len(network.places(p)) for p in units)
