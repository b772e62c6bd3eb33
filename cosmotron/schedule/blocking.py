"""Chooses how many tiles of each index a PE works on in turn."""

import math

from cosmotron.lang.system import System, affines
from cosmotron.ops.operation import Load, Matmul, TileType
from cosmotron.schedule.graph import Node
from cosmotron.schedule.order import LoopOrder
from cosmotron.schedule.pace import Pace

# A quarter of the 1 KiB a multiplier that a design should stay within.
_BYTES_A_MULTIPLIER = 256
# Reuse grows until reads keep the bus busy for no more than this share of the time.
_BUS_SHARE = 0.3
_MOST_POINTS_FOR_REUSE = 64
_MOST_POINTS = 256

Block = dict[str, int]


def choose_block(system: System, nodes: list[Node], order: LoopOrder, pace: Pace) -> Block:
    """Grows the block for reuse of operands while that helps and fits, then to hide latency.

    Run-time sizes play no part, so that one build suits them all.
    """
    mapping = system.mapping
    costs = _Costs(system, nodes, order)
    block = {index: mapping.block.get(index, 1) for index in order.indices}
    free = [i for i in reversed(order.indices) if i not in order.carried and i not in mapping.block]

    budget = costs.storage(block) + _BYTES_A_MULTIPLIER * costs.multipliers
    while costs.bus_cycles(block) > _BUS_SHARE * pace.step:
        doubled = (block | {index: block[index] * 2} for index in free)
        fitting = [larger for larger in doubled if costs.storage(larger) <= budget]
        best = min(fitting, key=costs.bus_cycles, default=block)
        saves = costs.bus_cycles(best) < costs.bus_cycles(block)
        if not saves or math.prod(best.values()) > _MOST_POINTS_FOR_REUSE:
            break
        block = best

    hops = max((count for index, count in costs.pes.items() if index in order.carried), default=1)
    wanted = min(math.ceil(pace.recurrence_cycles(nodes) * hops / pace.step), _MOST_POINTS)
    turns = [index for index in free if any(index not in uses for _, uses in costs.loads)] or free
    while turns and math.prod(block.values()) < wanted:
        block[min(turns, key=block.__getitem__)] *= 2
    return block


class _Costs:
    """Rough costs of a block."""

    def __init__(self, system: System, nodes: list[Node], order: LoopOrder) -> None:
        self.mapping, self.order = system.mapping, order
        self.pes = dict(zip(self.mapping.space, self.mapping.array, strict=True))
        self.loads = [(n.type, _uses(n)) for n in nodes if isinstance(n.operation, Load)]
        units = [node.operation for node in nodes if isinstance(node.operation, Matmul)]
        self.multipliers = max(sum(unit.group * unit.lanes for unit in units), 1)
        flowing = sum(_bytes(o.node.type) for n in nodes for o in n.operands() if not o.is_local)
        # A result that stays in its PE also waits there for the drain.
        self.point_bytes = flowing * (2 if order.carried.isdisjoint(self.pes) else 1)

    def storage(self, block: Block) -> float:
        """Bytes in each PE."""
        operands = sum(
            _bytes(tile)
            * math.prod(n if i in uses else 1 / self.pes.get(i, 1) for i, n in block.items())
            for tile, uses in self.loads
        )
        return self.point_bytes * math.prod(block.values()) + operands * self.mapping.buffers

    def bus_cycles(self, block: Block) -> float:
        """Lines read in each step, by the reads that move with the innermost loop."""
        return sum(
            tile.rows
            * math.ceil(tile.cols * tile.format.bits / self.mapping.bus)
            * math.prod(self.pes.get(i, 1) if i in uses else 1 / n for i, n in block.items())
            for tile, uses in self.loads
            if self.order.indices[-1] in uses
        )


def _bytes(tile: TileType) -> int:
    return tile.rows * tile.cols * tile.format.bits // 8


def _uses(node: Node) -> set[str]:
    return {symbol for start in affines(node.operation) for symbol in start.symbols}
