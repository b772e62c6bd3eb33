"""Chooses how many tiles of each index a PE works on in turn."""

import math

from cosmotron.lang.system import System, affines
from cosmotron.ops.operation import Load, Matmul, TileType
from cosmotron.schedule.graph import Node
from cosmotron.schedule.order import LoopOrder
from cosmotron.schedule.pace import Pace

# A quarter of the 1 KiB a multiplier that a design should stay within.
_BYTES_A_MULTIPLIER = 256
_MOST_POINTS_FOR_REUSE = 64
_MOST_POINTS = 256


def choose_block(system: System, nodes: list[Node], order: LoopOrder, pace: Pace) -> dict[str, int]:
    """Grows the block for reuse of operands while storage allows, then until it hides latency.

    Run-time sizes play no part, so that one build suits them all.
    """
    mapping = system.mapping
    block = {index: mapping.block.get(index, 1) for index in order.indices}
    free = [i for i in reversed(order.indices) if i not in order.carried and i not in mapping.block]
    loads = [(_bytes(n.type), _uses(n)) for n in nodes if isinstance(n.operation, Load)]
    flowing = sum(_bytes(o.node.type) for n in nodes for o in n.operands() if not o.is_local)
    pes = dict(zip(mapping.space, mapping.array, strict=True))

    def storage(block: dict[str, int]) -> float:
        operands = sum(
            size
            * mapping.buffers
            * math.prod(n if index in uses else 1 / pes.get(index, 1) for index, n in block.items())
            for size, uses in loads
        )
        return flowing * math.prod(block.values()) + operands

    units = [node.operation for node in nodes if isinstance(node.operation, Matmul)]
    multipliers = max(sum(unit.group * unit.lanes for unit in units), 1)
    budget = storage(block) + _BYTES_A_MULTIPLIER * multipliers
    growing = [index for index in free if any(index not in uses for _, uses in loads)]
    turns = list(growing or free)
    while growing and math.prod(block.values()) < _MOST_POINTS_FOR_REUSE:
        index = growing.pop(0)
        if storage(block | {index: block[index] * 2}) <= budget:
            block[index] *= 2
            growing.append(index)

    hops = max((count for index, count in pes.items() if index in order.carried), default=1)
    wanted = min(math.ceil(pace.recurrence_cycles(nodes) * hops / pace.step), _MOST_POINTS)
    while turns and math.prod(block.values()) < wanted:
        block[min(turns, key=block.__getitem__)] *= 2
    return block


def _bytes(tile: TileType) -> int:
    return tile.rows * tile.cols * tile.format.bits // 8


def _uses(node: Node) -> set[str]:
    return {symbol for start in affines(node.operation) for symbol in start.symbols}
