"""Rate matching: makes each operator just wide enough to keep up with the matrix products.

If the product of 8x8 tiles takes 16 cycles, the sum after it needs 4 lanes for its 64 elements.
"""

from __future__ import annotations

import math
from functools import cached_property

import networkx as nx

from cosmotron.ir.system import SpaceTime
from cosmotron.ops import cost
from cosmotron.ops.operation import (
    Compute,
    Elementwise,
    Forward,
    Load,
    Matmul,
    Solve,
    Store,
    TileType,
)
from cosmotron.ops.stream import Stream, power_of_two
from cosmotron.schedule.acyclic import without_cycles
from cosmotron.schedule.graph import Operator
from cosmotron.schedule.pools import heaviest_load, multipliers_of_a_pe, pools, usual_loads

_DRAIN_LANES, _MULTIPLIERS_A_DRAIN_LANE = 4, 256
"""Floating-point arithmetic in the drain has no more lanes than the larger of these allows."""

HOP_CYCLES = 2
"""What a channel and its ports add to a tile's way."""

MOST_HASTE = 4
"""Operators keep up with points that take as little as this fraction of the longest."""


CHEAP_HEADROOM = 128
"""Behind so many multipliers, or so many terms of a sum, wider streams add about 1.5% of logic.
They let a product finish a ragged tile early."""


def _pace(cycles: dict[Operator, int]) -> int:
    """The cycles of a point for the products of one pool, where its load is lightest."""
    loads = list(usual_loads(cycles))
    return max(min(loads), max(loads) // MOST_HASTE)


def _local_edges(nodes: list[Operator]) -> list[tuple[Operator, Operator]]:
    """From each operator to those that read its result at the same point."""
    return [(o.node, node) for node in nodes for o in node.operands() if o.is_local]


def _first_products(nodes: list[Operator]) -> set[Operator]:
    """The products that wait for no other product of the same point."""
    graph: nx.DiGraph = nx.DiGraph(_local_edges(nodes))
    products = {node for node in nodes if isinstance(node.operation, Matmul)}
    # Two products before an operator are enough to tell that one of them is not itself.
    before: dict[Operator, set[Operator]] = {node: set() for node in nodes}
    pending = [(product, product) for product in products if product in graph]
    while pending:
        node, product = pending.pop()
        for reader in graph.successors(node):
            if product not in before[reader] and len(before[reader]) < 2:
                before[reader].add(product)
                pending.append((reader, product))
    return {product for product in products if before[product] <= {product}}


def _cycles_of_dependences(nodes: list[Operator]) -> list[set[Operator]]:
    graph: nx.DiGraph = nx.DiGraph()
    graph.add_edges_from((o.node, node) for node in nodes for o in node.operands())
    return [group for group in nx.strongly_connected_components(graph) if len(group) > 1]


def _accumulators(nodes: list[Operator], products: set[Operator]) -> set[Operator]:
    """The operators on the recurrences into which these products go."""
    loops = _cycles_of_dependences(nodes) if products else []
    fed = (loop for loop in loops if any(o.node in products for n in loop for o in n.operands()))
    return set().union(*fed)


def drain_lanes(multipliers: int) -> int:
    """The most of an epilogue in floats, unless the mapping asks for more."""
    return max(_DRAIN_LANES, power_of_two(multipliers // _MULTIPLIERS_A_DRAIN_LANE))


def _narrowed_drain(outputs: dict[Operator, Stream], mapping: SpaceTime) -> int | None:
    """The lanes to which an epilogue in floats is narrowed, if these streams give it more.

    Each of its lanes takes as much logic as dozens of multipliers.
    """
    multipliers = math.prod(mapping.array) * multipliers_of_a_pe(outputs)
    most = max(mapping.lanes, drain_lanes(multipliers))
    too_wide = (
        node.drain and stream.lanes > most and not node.type.format.is_integer
        for node, stream in outputs.items()
        if isinstance(node.operation, Elementwise) and node.operation.name != "convert"
    )
    return most if multipliers and any(too_wide) else None


class RateMatch:
    """The stream at each port of each operator, and the timing that follows from them.

    `latency` is the cycles that an operator adds to a tile's way. `earliest` and `latest` are its
    start in an as-soon-as-possible and an as-late-as-possible schedule of one point.
    """

    def __init__(self, nodes: list[Operator], mapping: SpaceTime) -> None:
        self.mapping = mapping
        plans = {n: self._plan(n) for n in nodes if isinstance(n.operation, Matmul)}
        self._turns = {node: plan.cycles for node, plan in plans.items()}
        self._pools = [{node: self._turns[node] for node in pool} for pool in pools(nodes)]
        # Operands load beside the turns of a pool, at most a row in a cycle.
        loading = [tiles.beats for plan in plans.values() for tiles in plan.inputs]
        self.step = max(
            [*map(_pace, self._pools), *loading]
            or [self._stream(node.type, mapping.lanes).beats for node in nodes]
        )
        """Cycles that a PE should take for one point."""

        readers: dict[Operator, list[Operator]] = {node: [] for node in nodes}
        for node in nodes:
            for operand in node.operands():
                readers[operand.node].append(node)
        large = {n for n, plan in plans.items() if plan.dots.multipliers >= CHEAP_HEADROOM}
        long = {n for n, plan in plans.items() if plan.contracted >= CHEAP_HEADROOM}
        self._fed_fast = _first_products(nodes) | large
        self._twice_as_fast = _accumulators(nodes, long)
        self.outputs = {node: self._output(node, readers[node]) for node in nodes}
        self.drain_lanes = _narrowed_drain(self.outputs, mapping)
        for node, stream in self.outputs.items():
            stores_directly = isinstance(node.operation, Store) and not node.ports[0][0].node.drain
            if self.drain_lanes and node.drain and not stores_directly:
                self.outputs[node] = Stream(node.type, min(stream.lanes, self.drain_lanes))
        self.inputs = {node: self._inputs(node) for node in nodes}
        self.latency = {node: self._latency(node) for node in nodes}
        self.longest_latency = max(self.latency.values())
        self.earliest, self.latest = self._start_times(nodes)

    @cached_property
    def slowest(self) -> int:
        """Cycles that the slowest operator of a PE, or pool of multipliers, takes for one point."""
        in_pes = {n: out for n, out in self.outputs.items() if not (n.drain and self.drain_lanes)}
        units = [(n.operation, self.inputs[n], out) for n, out in in_pes.items()]
        cycles = [cost.cycles(op, ins, out) for op, ins, out in units if isinstance(op, Compute)]
        return max([*cycles, *map(heaviest_load, self._pools)], default=self.step)

    def loaded(self, tile: TileType, words: int) -> Stream:
        """The stream that carries so many words of memory in each beat, and at most a row."""
        return self._stream(tile, words * self.mapping.bus // tile.format.stored_bits)

    def bus_wide(self, tile: TileType) -> Stream:
        """The stream whose beats are as wide as the bus, or a row if that is less."""
        return self._stream(tile, self.mapping.bus // power_of_two(tile.format.bits))

    @staticmethod
    def _stream(tile: TileType, lanes: int) -> Stream:
        return Stream(tile, min(lanes, power_of_two(tile.cols)))

    def _plan(self, node: Operator) -> cost.MatmulPlan:
        """That of a product whose operands come a row at a time."""
        assert isinstance(node.operation, Matmul)
        operands = tuple(Stream(port[0].node.type, 1) for port in node.ports)
        wide = tuple(self._stream(s.tile, s.tile.cols * 2) for s in operands)
        return cost.MatmulPlan(node.operation, wide, Stream(node.type, node.operation.lanes))

    def _within(self, tile: TileType, cycles: int) -> Stream:
        """The narrowest stream that carries a tile in so many cycles, at most a row a beat."""
        lanes = self.mapping.lanes
        while lanes < tile.cols and Stream(tile, lanes).beats > cycles:
            lanes *= 2
        return self._stream(tile, lanes)

    def _output(self, node: Operator, readers: list[Operator]) -> Stream:
        match node.operation:
            case Matmul(lanes=lanes):
                return Stream(node.type, lanes)
            case Store():
                return self.bus_wide(node.type)
            case Load() if not self._fed_fast.isdisjoint(readers):
                # Crossing the array in a fraction of a step shortens the fill at the start, and
                # lets a tile of few rows take less than a step.
                return self._within(node.type, self.step // self.mapping.operand_rate)
        at_bus_rate = min(self.step, self.bus_wide(node.type).beats)
        rate = max(node.rate, 1 + (node in self._twice_as_fast))
        return self._within(node.type, max(self.step // rate, at_bus_rate))

    def _inputs(self, node: Operator) -> tuple[Stream, ...]:
        output = self.outputs[node]
        if isinstance(node.operation, Elementwise | Forward | Store):
            return tuple(self._stream(port[0].node.type, output.lanes) for port in node.ports)
        sources = ([self.outputs[operand.node] for operand in port] for port in node.ports)
        return tuple(max(streams, key=lambda stream: stream.lanes) for streams in sources)

    def _latency(self, node: Operator) -> int:
        if not isinstance(node.operation, Compute):
            return HOP_CYCLES
        inside = cost.latency(node.operation, self.inputs[node], self.outputs[node])
        if isinstance(node.operation, Elementwise):
            return HOP_CYCLES + inside
        # These wait for a row or a tile, which comes over a whole step, not at full rate.
        waits_for = self.step // node.type.rows if node.type.cols == 1 else self.step
        if isinstance(node.operation, Matmul):
            turn = max(self.step - self._turns[node], 0) if node.operation.pool else 0
            waits_for = self.step + turn
        return HOP_CYCLES + inside + waits_for

    def _start_times(
        self, nodes: list[Operator]
    ) -> tuple[dict[Operator, int], dict[Operator, int]]:
        """The earliest and the latest cycle at which each operator starts on a point."""
        # Edges that close a cycle belong to points that exclude each other.
        graph = without_cycles(nodes, _local_edges(nodes))
        ordered = list(nx.topological_sort(graph))
        earliest: dict[Operator, int] = {}
        for node in ordered:
            ready = (earliest[p] + self.latency[p] for p in graph.predecessors(node))
            earliest[node] = max(ready, default=0)
        latest: dict[Operator, int] = {}
        for node in reversed(ordered):
            due = (latest[reader] - self.latency[node] for reader in graph.successors(node))
            latest[node] = min(due, default=earliest[node])
        return earliest, latest

    def recurrence_cycles(self, nodes: list[Operator]) -> int:
        """An upper bound on the latency of the longest cycle of loop-carried dependences.

        Solves and factorizations are left out: they lie on a diagonal, not at every point.
        """
        nodes = [node for node in nodes if not isinstance(node.operation, Solve)]
        loops = _cycles_of_dependences(nodes)
        return max((sum(self.latency[node] for node in loop) for loop in loops), default=0)
