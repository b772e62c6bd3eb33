"""The scheduler's passes, in order."""

from __future__ import annotations

import math

from cosmotron.errors import CosmotronError
from cosmotron.ir.copies import resolve_copies
from cosmotron.ir.network import Buffer, Channel, Network, Process
from cosmotron.ir.system import System, map_affines
from cosmotron.ir.universe import Universe
from cosmotron.poly.affine import ALWAYS, Condition, Piecewise
from cosmotron.poly.sets import Map, Set, isl
from cosmotron.schedule.blocking import choose_block, loader_words
from cosmotron.schedule.depths import Depths, stored
from cosmotron.schedule.effort import TooIntricate, within_effort
from cosmotron.schedule.epilogues import move_epilogues_to_drain
from cosmotron.schedule.graph import build_graph
from cosmotron.schedule.loops import NestBuilder, presence
from cosmotron.schedule.names import Names
from cosmotron.schedule.overtaking import let_fast_cases_overtake
from cosmotron.schedule.pools import without_lone_pools
from cosmotron.schedule.rate_match import RateMatch
from cosmotron.schedule.routing import Placement, Route, Router
from cosmotron.schedule.statements import Statements
from cosmotron.schedule.strips import overlaps, strips
from cosmotron.schedule.timeline import Timeline, choose_order, choose_timeline

# Operands arrive a double buffer ahead of the operator that starts first.
_STEPS_OF_PREFETCH = 3


def build_network(system: System) -> Network:
    """Schedules a system under its mapping, for all values of its run-time sizes.

    The first attempt may compute values that nothing reads, where that keeps the sets of points
    simple. If it is refused, a second attempt uses the exact sets.
    """
    _check_bus(system)
    with within_effort(system):
        resolved, moves = resolve_copies(system)
        universe = Universe(resolved)
        statements = Statements(resolved, universe, exact=False)
        try:
            return _network(system, statements, moves)
        except CosmotronError as error:
            if not statements.widened:
                raise
            refusal = error
    # The points that were added may be all that stood in the way.
    try:
        with within_effort(system):
            return _network(system, Statements(resolved, universe), moves)
    except TooIntricate:
        raise refusal from None


def _check_bus(system: System) -> None:
    bus = system.mapping.bus
    for tensor in system.tensors.values():
        if tensor.format.bits > bus:
            cause = f"an element of {tensor.name} is {tensor.format}, wider than the {bus}-bit bus"
            place = system.mapping.origins.get("bus", tensor.position)
            raise CosmotronError(cause, place, f"Set mapping.bus={tensor.format.bits}.")


def _network(system: System, statements: Statements, moves: dict[str, str]) -> Network:
    if not statements.cases:
        raise CosmotronError(
            "no equation writes an output at any point",
            system.position,
            "Check the domain and the conditions of the output equations.",
        )
    order = choose_order(statements)
    graph = build_graph(statements, order)
    if system.mapping.share != "kernels":
        graph = without_lone_pools(graph)
    nodes = let_fast_cases_overtake(move_epilogues_to_drain(graph, system.indices))
    rates = RateMatch(nodes, system.mapping)
    block = choose_block(statements.system, nodes, order, rates)
    timeline = choose_timeline(statements, order, block)
    words = loader_words(statements.system, nodes, order, rates, block)
    router = Router(nodes, timeline, rates, {**moves, **system.mapping.move}, words)
    builder = _NetworkBuilder(router, timeline, rates)
    skews = ((c.equation.name, tuple(c.runs_at.values())) for c in statements.cases if c.runs_at)
    return Network(
        system=system,
        coordinates=timeline.coordinates,
        processes=tuple(builder.processes.values()),
        channels=tuple(builder.channels()),
        limits=builder.depths.limits,
        order={dimension.name: dimension.index for dimension in timeline.dimensions},
        block=timeline.block,
        carried=tuple(index for index in system.indices if index in order.carried),
        step_cycles=rates.slowest,
        downward=tuple(i for i in order.indices if any(i in p.downward for p in order.phases)),
        skew=tuple(dict.fromkeys(skews)),
        sliding=_sliding_loops(timeline),
        strips=order.innermost_independent if strips(statements.system, order.carried) else None,
    )


def _sliding_loops(timeline: Timeline) -> dict[str, int]:
    system, carried = timeline.system, timeline.order.carried
    if not any(overlaps(system, carried)):
        return {}
    sizes = {index: system.sizes[system.indices[index]] for index in carried}
    return {
        d.name: d.extent or -(-sizes[d.index].value // (sizes[d.index].tile * d.stride))
        for d in timeline.dimensions
        if d.index in carried
    }


class _NetworkBuilder:
    """Turns placements into processes and routes into channels.

    Their sets of timestamps become conditions on the counters of each one's loop nest.
    """

    def __init__(self, router: Router, timeline: Timeline, rates: RateMatch) -> None:
        self.routes, self.timeline, self.rates = router.routes, timeline, rates
        self.depths = Depths(router.routes, timeline, rates)
        nests: dict[str, list[Placement]] = {}
        for placement in sorted(router.placements, key=self._flow_order):
            nests.setdefault(placement.nest_name, []).append(placement)
        self.loops = {
            name: NestBuilder(placements, timeline, self.depths.limits)
            for name, placements in nests.items()
        }
        self.processes = {
            placement: self._process(placement)
            for placements in nests.values()
            for placement in placements
        }

    def _flow_order(self, placement: Placement) -> tuple[bool, int, int]:
        """Sorts placements as tiles flow: from memory to the PEs, and on to the drain."""
        return placement.node.drain, len(placement.site), self.rates.earliest[placement.node]

    def _process(self, placement: Placement) -> Process:
        loops, node = self.loops[placement.nest_name], placement.node
        point = self.timeline.written_point(node.phase, node.comment)
        behind = self.rates.latest[node] + self.rates.latency[node]
        return Process(
            name=placement.name,
            operation=map_affines(placement.operation, lambda value: value.substitute(loops.known)),
            nest=loops.nest,
            present=presence(self.timeline, placement.timestamps, placement.site),
            domain=loops.guard(placement.timestamps),
            inputs=placement.inputs,
            output=placement.output,
            lag=math.ceil(behind / self.rates.step) + _STEPS_OF_PREFETCH,
            comment=node.comment,
            subject=node.subject,
            point=tuple(index.substitute(loops.known) for index in point.values()),
            points=node.points,
        )

    def channels(self) -> list[Channel]:
        names = Names()
        return [
            self._channel(names.fresh(f"{route.sender.name}_to_{route.receiver.name}"), route)
            for route in self.routes
        ]

    def _channel(self, name: str, route: Route) -> Channel:
        source = route.tile_order.source
        buffer = None if route.tile_order.in_order else self._buffer(route)
        stream = stored(route)
        moduli = zip(self.timeline.names, self.depths.moduli(route), strict=True)
        holder = source.range() if route.tile_order.at_sender else source.domain()
        return Channel(
            name=name,
            sender=self.processes[route.sender],
            receiver=self.processes[route.receiver],
            port=route.port,
            present=presence(self.timeline, holder, route.site),
            offset=route.offset,
            send=self._guard(route.sender, route, source.reverse()),
            receive=self._guard(route.receiver, route, source),
            stream=stream,
            depth=buffer.slots * stream.beats if buffer else self.depths.beats(route),
            buffer=buffer,
            carried=not route.tile_order.is_immediate,
            waiting=tuple((c, n) for c, n in moduli if n > 1),
        )

    def _guard(self, placement: Placement, route: Route, far_end: Map) -> Condition:
        """The condition under which one end of a route uses it.

        `far_end` leads from this end's timestamps to those of the other. Where this end meets many
        copies of the channel, the condition also picks one by its `peer` coordinates.
        """
        peers = [axis for axis in route.site if axis not in placement.site]
        rank = len(self.timeline.names)
        uses: Set = far_end.wrap().flatten().add_dims(isl.dim_type.set, len(peers))
        given: Set = placement.timestamps.add_dims(isl.dim_type.set, len(peers))
        for n, axis in enumerate(peers):
            far = rank + self.timeline.axes[axis]
            uses = uses.equate(isl.dim_type.set, far, isl.dim_type.set, 2 * rank + n)
            last = self.timeline.system.mapping.array[axis] - 1
            given = given.lower_bound_val(isl.dim_type.set, rank + n, 0)
            given = given.upper_bound_val(isl.dim_type.set, rank + n, last)
        uses = uses.project_out(isl.dim_type.set, rank, rank)
        return self.loops[placement.nest_name].guard(uses, given, peers)

    def _buffer(self, route: Route) -> Buffer:
        layout, source = self.depths.layout(route), route.tile_order.source
        sending, receiving = (
            self.loops[route.sender.nest_name],
            self.loops[route.receiver.nest_name],
        )
        return Buffer(
            slots=layout.count,
            write_slot=Piecewise(((ALWAYS, layout.address.substitute(sending.known)),)),
            read_slot=receiving.value(layout.address, source),
            release=receiving.guard(route.tile_order.last_reads, source.domain()),
        )
