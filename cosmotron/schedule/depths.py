"""Sizes every queue and buffer.

Each holds at least what waits in it under the network's sequential order. Any run can then catch
up with that order, which excludes deadlock under any timing. Slack for throughput comes on top.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

from cosmotron.errors import CosmotronError
from cosmotron.ir.system import MAX_SIZE
from cosmotron.ops import cost
from cosmotron.ops.operation import Load
from cosmotron.ops.stream import Stream, power_of_two
from cosmotron.poly.affine import ALWAYS, Affine, Condition
from cosmotron.poly.sets import Set, extreme
from cosmotron.schedule.pace import HOP_CYCLES, Pace
from cosmotron.schedule.routing import Route, Task
from cosmotron.schedule.timeline import Timeline

MAX_CHANNEL_BYTES = 1 << 26

# Two beats let a queue take one and give one in every cycle.
_FULL_RATE = 2


@dataclass(frozen=True)
class Slots:
    count: int
    address: Affine
    """In terms of the moment of sending."""


class Depths:
    def __init__(self, routes: list[Route], timeline: Timeline, pace: Pace) -> None:
        self.routes, self.timeline, self.pace = routes, timeline, pace
        self.system = timeline.system
        self._from: dict[Task, list[Route]] = {}
        for route in routes:
            self._from.setdefault(route.sender, []).append(route)
        self.limits = self._limits()
        self._bounds = self._within(self.limits)

    def _within(self, limits: dict[str, int]) -> Set:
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
        growing = [route for route in self.routes if route.traffic.moduli(bounds) is None]
        free = [n for n in dict.fromkeys(self.system.indices.values()) if not sizes[n].fixed]
        for count in range(len(free) + 1):
            for chosen in itertools.combinations(free, count):
                limits = {name: min(sizes[name].value, MAX_SIZE) for name in chosen} | asked
                bounds = self._within(limits)
                if all(route.traffic.moduli(bounds) for route in growing):
                    return limits
        raise AssertionError("a bounded iteration space needs bounded storage")

    def _moduli(self, route: Route) -> list[int]:
        moduli = route.traffic.moduli(self._bounds)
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

    def slots(self, route: Route) -> Slots:
        """A buffer's addressing, with room to send the next tiles while these are read."""
        sent = route.traffic.sent.intersect_params(self._bounds)
        moduli = self._moduli(route)
        own = {self.timeline.axes[axis] for axis in route.sender.site}
        if isinstance(route.sender.operation, Load):
            own = set(route.traffic.places)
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
        return Slots(count, address)

    def beats(self, route: Route) -> int:
        """The depth of a queue."""
        sender, receiver, pace = route.sender, route.receiver, self.pace
        tile = stored(route).beats
        tiles = math.prod(self._moduli(route))
        waits = 2 * HOP_CYCLES
        if isinstance(sender.operation, Load):
            tiles *= self.system.mapping.buffers
        elif route.traffic.at_sender:
            tiles += self._results_at_once() - 1
        elif route.traffic.is_immediate and sender.group == receiver.group:
            if self._is_only_taker(route):
                return _FULL_RATE
            waits += pace.latest[receiver.node] - pace.earliest[sender.node]
            waits -= pace.latency[sender.node]
            return max(tile, math.ceil(tile * waits * receiver.node.rate / pace.step)) + _FULL_RATE
        elif not route.traffic.is_immediate and not any(route.offset):
            tiles += 1
        elif any(route.offset) and pace.slowest > pace.step:
            # A PE falls behind its neighbours while it runs a slow operator on a block.
            waits += math.prod(self.timeline.block.values()) * pace.slowest
            waits += pace.longest_latency
        slack = math.ceil(tile * waits / pace.step)
        # A single beat more would only push the memory past a power of two.
        is_deep = tiles * tile >= cost.SHALLOW_DEPTH
        return tiles * tile + (0 if slack == 1 and is_deep else slack) + _FULL_RATE

    def _results_at_once(self) -> int:
        """The tiles that wait in a PE for the drain."""
        flows, space = self.timeline.order.carried, self.system.mapping.space
        block = math.prod(self.timeline.block.values())
        # PEs that keep their results, or that drift apart, finish whole blocks at once.
        if flows and flows.isdisjoint(space):
            return block
        if self.pace.slowest > self.pace.step:
            return max(block, 2)
        # Otherwise one PE of each chain delivers in every step, and the chains take turns.
        return 1 if flows.issuperset(space) else 2

    def _is_only_taker(self, route: Route) -> bool:
        """Whether no other channel gets these tiles, apart from a router's link to the next PE.

        The sender can then wait until the receiver takes the tile, within the same moment, without
        holding up anyone else in that moment. So the tile need not fit in the queue.
        """
        sender = route.sender
        is_router = isinstance(sender.node.operation, Load)
        return all(
            other is route
            or (is_router and other.receiver is sender)
            or route.traffic.sent.is_disjoint(other.traffic.sent)
            for other in self._from[sender]
        )


def stored(route: Route) -> Stream:
    """A channel is as wide as its wider end, so that neither end holds up the other."""
    assert route.sender.output is not None
    ends = route.sender.output, route.receiver.inputs[route.port]
    return max(ends, key=lambda stream: stream.lanes)
