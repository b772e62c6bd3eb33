"""Counts of what a `Network` holds."""

import math

from cosmotron.ops.operation import Matmul, Potrf, Trsm
from cosmotron.schedule.network import Network, Process


def pes(network: Network) -> int:
    return math.prod(network.array)


def multipliers(network: Network) -> int:
    """The multipliers in all `@`, `trsm` and `potrf` units."""
    units = (process for process in network.processes if unit_multipliers(process))
    return sum(unit_multipliers(unit) * len(network.places(unit)) for unit in units)


def unit_multipliers(process: Process) -> int:
    match process.operation:
        case Matmul(group=group, lanes=lanes):
            return group * lanes
        case Trsm() | Potrf():
            return 1
    return 0
