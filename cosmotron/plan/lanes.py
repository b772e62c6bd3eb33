"""Finds the vector operators of a kernel that take turns on one set of lanes."""

from collections import defaultdict
from collections.abc import Hashable

from cosmotron.formats.format import FP32
from cosmotron.ir.network import Network, Process
from cosmotron.ops.elementwise import ELEMENTWISE
from cosmotron.ops.operation import Elementwise
from cosmotron.ops.stream import distinct_lanes

_LUTS_WORTH_SHARING = 200
"""A smaller lane costs little more than the multiplexer in front of a shared one."""

_BUSIEST_LANES = 0.5
"""Operators that share lanes keep them busy for no more of a step, so they seldom wait."""


def lane_operator(process: Process) -> str | None:
    """The FP32 operator that a process applies, if its lanes are worth sharing."""
    operation, output = process.operation, process.output
    if not (isinstance(operation, Elementwise) and output and output.tile.format == FP32):
        return None
    cost = ELEMENTWISE[operation.name].fp32 if operation.name in ELEMENTWISE else None
    return operation.name if cost and cost.luts >= _LUTS_WORTH_SHARING else None


def lane_count(process: Process) -> int:
    assert process.output
    return distinct_lanes(process.inputs, process.output)


def lane_pools(network: Network) -> list[tuple[Process, ...]]:
    """The operators on each set of lanes that has several: of one nest, the widest first."""
    alike: dict[Hashable, list[Process]] = defaultdict(list)
    for process in network.processes if network.system.mapping.share else ():
        if operator := lane_operator(process):
            alike[operator, process.nest.name, process.present].append(process)

    def load(process: Process) -> float:
        assert process.output
        served = network.pes / max(len(network.places(process)), 1)
        return process.output.beats * served / network.step_cycles

    found: list[list[Process]] = []
    for processes in alike.values():
        pools: list[list[Process]] = []
        for process in sorted(processes, key=lane_count, reverse=True):
            roomy = (pool for pool in pools if sum(map(load, [*pool, process])) <= _BUSIEST_LANES)
            if pool := next(roomy, None):
                pool.append(process)
            else:
                pools.append([process])
        found += pools
    return [tuple(pool) for pool in found if len(pool) > 1]
