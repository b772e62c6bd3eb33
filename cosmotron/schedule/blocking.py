"""Chooses the block: how many tiles of each index a PE interleaves.

With a block of 2 along `i` and 3 along `j`, a PE of a matrix product keeps 6 sums and adds to each
in turn before it goes on to the next `k`. Each operand tile is then used several times for one
load, and an addition can finish before its sum is needed again.
"""

import math
from dataclasses import dataclass

from cosmotron.ir.system import System, affines
from cosmotron.ops.operation import Load, Store, TileType
from cosmotron.ops.stream import power_of_two
from cosmotron.poly.affine import Affine
from cosmotron.schedule.graph import Operator
from cosmotron.schedule.order import LoopOrder
from cosmotron.schedule.pools import multipliers_of_a_pe
from cosmotron.schedule.rate_match import RateMatch
from cosmotron.schedule.strips import MOST_HALO, strips

# A quarter of the 1 KiB a multiplier that a design should stay within.
_BYTES_PER_MULTIPLIER = 256
# Reuse grows until reads keep the bus busy for no more than this share of the time.
_BUS_SHARE = 0.3
# A narrow drain empties the last block while the array idles. Past so many cycles of that, this
# share of the bus will do.
_LONGEST_DRAINING, _BUS_SHARE_BEFORE_DRAINING = 2048, 0.5
_MOST_POINTS_FOR_REUSE = 64
_MOST_POINTS = 256

Block = dict[str, int]


def choose_block(
    system: System, nodes: list[Operator], order: LoopOrder, rates: RateMatch
) -> Block:
    """The block for each index. Those that the mapping sets stay, and carried ones get 1.

    The others grow in four stages: to cover tiles that share an operand, as `h // 4` makes them;
    to widen strips; to reuse operands, while the bus is busy and storage allows; and to hide the
    latency of recurrences. Of the run-time sizes only a window's counts, so one build suits all.
    """
    mapping = system.mapping
    costs = _Costs(system, nodes, order)
    block = {index: mapping.block.get(index, 1) for index in order.indices}
    free = [i for i in reversed(order.indices) if i not in order.carried and i not in mapping.block]

    for index in free:
        group = math.lcm(*(read.group(index) for read in costs.loads))
        whole = group // math.gcd(group, costs.pes.get(index, 1))
        if whole * math.prod(block.values()) <= _MOST_POINTS_FOR_REUSE:
            block[index] = whole

    for overlap in strips(system, order.carried):
        if (index := overlap.index) in free and index != order.innermost_independent:
            width = overlap.advance * costs.pes.get(index, 1)
            wide = max(block[index], power_of_two(math.ceil(overlap.halo / MOST_HALO / width)))
            if math.prod((block | {index: wide}).values()) <= _MOST_POINTS_FOR_REUSE:
                block[index] = wide

    budget = costs.storage(block) + _BYTES_PER_MULTIPLIER * costs.multipliers
    while costs.bus_cycles(block) > _BUS_SHARE * rates.step:
        doubled = (block | {index: block[index] * 2} for index in free)
        fitting = [larger for larger in doubled if costs.storage(larger) <= budget]
        best = min(fitting, key=costs.bus_cycles, default=block)
        saves = costs.bus_cycles(best) < costs.bus_cycles(block)
        if not saves or math.prod(best.values()) > _MOST_POINTS_FOR_REUSE:
            break
        drains_slowly = costs.results(best) > _LONGEST_DRAINING * (rates.drain_lanes or math.inf)
        if drains_slowly and costs.payload(block) <= _BUS_SHARE_BEFORE_DRAINING * rates.step:
            break
        block = best

    hops = max((count for index, count in costs.pes.items() if index in order.carried), default=1)
    wanted = min(math.ceil(rates.recurrence_cycles(nodes) * hops / rates.step), _MOST_POINTS)
    growing = [
        index for index in free if any(not read.moves(index) for read in costs.loads)
    ] or free
    while growing and math.prod(block.values()) < wanted:
        block[min(growing, key=block.__getitem__)] *= 2
    return block


def loader_words(
    system: System, nodes: list[Operator], order: LoopOrder, rates: RateMatch, block: Block
) -> dict[Operator, int]:
    """The bus words a cycle that each read's loader delivers; a power of two.

    That is what the array takes, or else the read's share of all ports.
    """
    costs = _Costs(system, nodes, order)
    cycles = max(rates.step, costs.bus_cycles(block) / system.mapping.port_count)
    loads = [(node, node.operation) for node in nodes if isinstance(node.operation, Load)]
    return {
        node: power_of_two(math.ceil(costs.bus_words(read, block) / cycles) or 1)
        if system.can_spread(load.tensor)
        else 1
        for (node, load), read in zip(loads, costs.loads, strict=True)
    }


@dataclass(frozen=True)
class _Access:
    """A load or a store: its tile, and the first element along each axis."""

    tile: TileType
    starts: tuple[Affine, ...]

    def moves(self, index: str) -> bool:
        """Whether it reaches ever new tiles along an index, and not only a few in turn."""
        return any(
            start.substitute({index: Affine.of(index) + start.period(index)}) != start
            for start in self.starts
        )

    def tiles(self, index: str, count: int) -> int:
        """How many different tiles it reads at `count` consecutive values of an index."""
        others = {symbol: 0 for start in self.starts for symbol in start.symbols}
        if not any(index in start.divided_symbols for start in self.starts):
            return count if index in others else 1
        points = (others | {index: at} for at in range(count))
        return len({tuple(start.evaluate(point) for start in self.starts) for point in points})

    def group(self, index: str) -> int:
        """How many consecutive values of an index share a tile, as those of `h // 4` do."""
        period = math.lcm(*(start.period(index) for start in self.starts))
        return period if period <= _MOST_POINTS and self.tiles(index, period) == 1 else 1


class _Costs:
    """Rough costs of a block."""

    def __init__(self, system: System, nodes: list[Operator], order: LoopOrder) -> None:
        self.mapping, self.order = system.mapping, order
        self.pes = dict(zip(self.mapping.space, self.mapping.array, strict=True))
        self.loads = [
            _Access(n.type, affines(n.operation)) for n in nodes if isinstance(n.operation, Load)
        ]
        self.stores = [
            _Access(n.type, affines(n.operation)) for n in nodes if isinstance(n.operation, Store)
        ]
        self.multipliers = max(multipliers_of_a_pe(nodes), 1)
        carried_bytes = sum(
            _bytes(o.node.type) for n in nodes for o in n.operands() if not o.is_local
        )
        # A result that stays in its PE also waits there for the drain.
        self.point_bytes = carried_bytes * (2 if order.carried.isdisjoint(self.pes) else 1)

    def storage(self, block: Block) -> float:
        """Bytes in each PE."""
        operands = sum(
            _bytes(read.tile) * self._tiles(read, block) / math.prod(self.pes.values())
            for read in self.loads
        )
        return self.point_bytes * math.prod(block.values()) + operands * self.mapping.buffers

    def results(self, block: Block) -> int:
        """The elements of the largest output that the whole array makes in one block."""
        return max(s.tile.rows * s.tile.cols * self._tiles(s, block) for s in self.stores)

    def bus_cycles(self, block: Block) -> float:
        return sum(self.bus_words(read, block) for read in self.loads)

    def payload(self, block: Block) -> float:
        """As `bus_cycles`, where tiles with short rows share their words."""
        rows = (read.tile.cols * read.tile.format.bits / self.mapping.bus for read in self.loads)
        shares = (row / math.ceil(row) for row in rows)
        return sum(
            self.bus_words(r, block) * share for r, share in zip(self.loads, shares, strict=True)
        )

    def bus_words(self, read: _Access, block: Block) -> float:
        """Those read for each point. Only a load that moves with the innermost loop counts."""
        if not any(self.order.indices[-1] in start.symbols for start in read.starts):
            return 0
        row = math.ceil(read.tile.cols * read.tile.format.bits / self.mapping.bus)
        return read.tile.rows * row * self._tiles(read, block) / math.prod(block.values())

    def _tiles(self, read: _Access, block: Block) -> int:
        """The tiles that the whole array takes for one block."""
        return math.prod(read.tiles(i, n * self.pes.get(i, 1)) for i, n in block.items())


def _bytes(tile: TileType) -> int:
    return tile.rows * tile.cols * tile.format.bits // 8
