"""Sizes every FIFO and buffer.

Each holds at least the tiles that would wait in it under the sequential schedule. The process that
comes next in that schedule can then always run, so no timing can lead to deadlock. Slack for
throughput comes on top.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from functools import cache

from cosmotron.errors import CosmotronError
from cosmotron.ir.system import MAX_SIZE
from cosmotron.ops import cost
from cosmotron.ops.operation import Load, Solve
from cosmotron.ops.stream import Stream, power_of_two
from cosmotron.poly.affine import ALWAYS, Affine, Condition
from cosmotron.poly.sets import Set, extreme, isl
from cosmotron.schedule.rate_match import HOP_CYCLES, RateMatch
from cosmotron.schedule.routing import Placement, Route
from cosmotron.schedule.timeline import Timeline

MAX_CHANNEL_BYTES = 1 << 26

# Two beats let a queue take one and give one in every cycle.
_FULL_RATE = 2
_SLIGHT_SLACK = 1 / 256


@dataclass(frozen=True)
class BufferLayout:
    """How many slots a buffer has, and which of them a tile goes to."""

    count: int
    address: Affine
    """The slot of a tile, in terms of the timestamp at which it is sent."""


class Depths:
    """The capacity of each route, and the `limits` on sizes under which it is enough."""

    def __init__(self, routes: list[Route], timeline: Timeline, rates: RateMatch) -> None:
        self.routes, self.timeline, self.rates = routes, timeline, rates
        self.system = timeline.system
        self._from: dict[Placement, list[Route]] = {}
        for route in routes:
            self._from.setdefault(route.sender, []).append(route)
        self._solves = [node for node in rates.latency if isinstance(node.operation, Solve)]
        self._diagonals = [isl.Set.from_basic_set(n.points.affine_hull()) for n in self._solves]
        self.limits = self._limits()
        self._bounds = self._within(self.limits)
        self.moduli = cache(self._moduli)

    def _within(self, limits: dict[str, int]) -> Set:
        """The values of the run-time sizes that keep to these limits."""
        holds = ALWAYS
        for name, limit in limits.items():
            size = self.system.sizes[name]
            holds &= Condition.at_least(Affine.of(-(-limit // size.tile)), size.tiles)
        return self.timeline.universe.set(holds, ()).params()

    def _limits(self) -> dict[str, int]:
        """Limits on the fewest sizes that make all storage finite."""
        sizes = self.system.sizes
        asked = {name: n for name, n in self.system.mapping.limits.items() if not sizes[name].fixed}
        bounds = self._within(asked)
        growing = [route for route in self.routes if route.tile_order.moduli(bounds) is None]
        free = [n for n in dict.fromkeys(self.system.indices.values()) if not sizes[n].fixed]
        for count in range(len(free) + 1):
            for chosen in itertools.combinations(free, count):
                limits = {name: min(sizes[name].value, MAX_SIZE) for name in chosen} | asked
                bounds = self._within(limits)
                if all(route.tile_order.moduli(bounds) for route in growing):
                    return limits
        raise AssertionError("a bounded iteration space needs bounded storage")

    def _moduli(self, route: Route) -> list[int]:
        moduli = route.tile_order.moduli(self._bounds)
        assert moduli is not None
        tile = stored(route).tile
        if math.prod(moduli) * tile.rows * tile.cols * tile.format.bits > 8 * MAX_CHANNEL_BYTES:
            raise CosmotronError(
                f"'{route.receiver.node.comment}' needs {math.prod(moduli)} tiles to wait on chip, "
                f"over {MAX_CHANNEL_BYTES >> 20} MiB",
                self.system.mapping.origins.get("space", self.system.position),
                "Choose smaller sizes, mapping.limits or mapping.block, or another space.",
            )
        return moduli

    def layout(self, route: Route) -> BufferLayout:
        """A buffer's addressing, with room to send the next tiles while these are read."""
        sent = route.tile_order.sent.intersect_params(self._bounds)
        moduli = self.moduli(route)
        own = {self.timeline.axes[axis] for axis in route.sender.site}
        if isinstance(route.sender.operation, Load):
            own = set(route.tile_order.places)
        address, count, spare = Affine(), 1, self.system.mapping.buffers
        for dim in reversed(range(len(moduli))):
            low, high = (extreme(sent, dim, largest=largest) for largest in (False, True))
            if (dim in own and moduli[dim] == 1) or (high is not None and low == high):
                continue
            value, modulus = Affine.of(self.timeline.names[dim]), moduli[dim]
            if high is None or high >= modulus:
                modulus, spare = power_of_two(modulus * spare), 1
            if high is not None and high < modulus:
                modulus = high + 1
            else:
                value %= modulus
            address += value * count
            count *= modulus
        return BufferLayout(count, address)

    def beats(self, route: Route) -> int:
        """The depth of a FIFO: the tiles that must wait in it, and slack to run at full rate."""
        sender, receiver, rates = route.sender, route.receiver, self.rates
        tile = stored(route).beats
        tiles = math.prod(self.moduli(route))
        waits = 2 * HOP_CYCLES
        if isinstance(sender.operation, Load):
            tiles *= self.system.mapping.buffers
        elif route.tile_order.at_sender:
            tiles += self._results_at_once() - 1
        elif route.tile_order.is_immediate and sender.nest_name == receiver.nest_name:
            if self._is_only_reader(route):
                return _FULL_RATE
            waits += rates.latest[receiver.node] - rates.earliest[sender.node]
            waits -= rates.latency[sender.node]
            return max(tile, math.ceil(tile * waits * receiver.node.rate / rates.step)) + _FULL_RATE
        elif not route.tile_order.is_immediate and not any(route.offset):
            tiles += 1
        elif any(route.offset) and rates.slowest > rates.step:
            # A PE falls behind its neighbours while it runs a slow operator on a block.
            waits += math.prod(self.timeline.block.values()) * rates.slowest
            waits += max(rates.longest_latency, sum(rates.latency[n] for n in self._solves))
            if any(sender.node.points <= diagonal for diagonal in self._diagonals):
                waits = waits * rates.step // rates.slowest + rates.step  # Its tiles are as rare.
        slack = math.ceil(tile * waits / rates.step)
        # So few beats more would only push the memory past a power of two.
        is_deep = tiles * tile >= cost.SHALLOW_DEPTH
        is_slight = slack == 1 or (any(route.offset) and slack <= _SLIGHT_SLACK * tiles * tile)
        return tiles * tile + (0 if is_slight and is_deep else slack) + _FULL_RATE

    def _results_at_once(self) -> int:
        """The tiles that wait in a PE for the drain."""
        carried, space = self.timeline.order.carried, self.system.mapping.space
        block = math.prod(self.timeline.block.values())
        # PEs that keep their results, or that drift apart, finish whole blocks at once.
        if carried and carried.isdisjoint(space):
            return block
        if self.rates.slowest > self.rates.step:
            return max(block, self.system.mapping.buffers, 2)
        # Otherwise one PE of each chain delivers in every step, and the chains take turns.
        return 1 if carried.issuperset(space) else 2

    def _is_only_reader(self, route: Route) -> bool:
        """Whether no other channel gets these tiles, apart from a router's link to the next PE.

        The sender can then wait until the receiver takes the tile without holding up any other
        reader of that timestamp. So the FIFO need not hold a whole tile.
        """
        sender = route.sender
        is_router = isinstance(sender.node.operation, Load)
        return all(
            other is route
            or (is_router and other.receiver is sender)
            or route.tile_order.sent.is_disjoint(other.tile_order.sent)
            for other in self._from[sender]
        )


def stored(route: Route) -> Stream:
    """A channel is as wide as its wider end, so that neither end holds up the other."""
    assert route.sender.output is not None
    ends = route.sender.output, route.receiver.inputs[route.port]
    return max(ends, key=lambda stream: stream.lanes)
