"""The scheduler's passes, in order."""

from __future__ import annotations

import math

from cosmotron.errors import CosmotronError
from cosmotron.ir.copies import resolve_copies
from cosmotron.ir.network import Buffer, Channel, Network, Process
from cosmotron.ir.system import System, map_affines
from cosmotron.ir.universe import Universe
from cosmotron.ops.operation import Solve
from cosmotron.poly.affine import ALWAYS, Condition, Piecewise
from cosmotron.poly.sets import Map, Set, isl
from cosmotron.schedule.blocking import choose_block
from cosmotron.schedule.depths import Depths, stored
from cosmotron.schedule.effort import TooIntricate, within_effort
from cosmotron.schedule.graph import build_graph
from cosmotron.schedule.loops import Loops, presence
from cosmotron.schedule.names import Names
from cosmotron.schedule.overtaking import let_fast_cases_overtake
from cosmotron.schedule.pace import Pace
from cosmotron.schedule.routing import Route, Router, Task
from cosmotron.schedule.statements import Statements
from cosmotron.schedule.timeline import Timeline, choose_order, lay_out

# Operands arrive a double buffer ahead of the operator that starts first.
_STEPS_OF_PREFETCH = 3


def build_network(system: System) -> Network:
    """Schedules a system under its mapping, for all values of its run-time sizes."""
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


def _network(system: System, statements: Statements, moves: dict[str, str]) -> Network:
    if not statements.cases:
        raise CosmotronError(
            "no equation writes an output at any point",
            system.position,
            "Check the domain and the conditions of the output equations.",
        )
    order = choose_order(statements)
    nodes = let_fast_cases_overtake(build_graph(statements, order))
    pace = Pace(nodes, system.mapping)
    timeline = lay_out(statements, order, choose_block(statements.system, nodes, order, pace))
    router = Router(nodes, timeline, pace, {**moves, **system.mapping.move})
    assembly = _Assembly(router, timeline, pace)
    return Network(
        system=system,
        coordinates=timeline.coordinates,
        processes=tuple(assembly.processes.values()),
        channels=tuple(assembly.channels()),
        limits=assembly.depths.limits,
        order={dimension.name: dimension.index for dimension in timeline.dimensions},
        block=timeline.block,
        carried=tuple(index for index in system.indices if index in order.carried),
        step_cycles=pace.slowest,
        downward=tuple(i for i in order.indices if any(i in p.downward for p in order.phases)),
    )


class _Assembly:
    """Writes tasks and routes down in the terms of their nests."""

    def __init__(self, router: Router, timeline: Timeline, pace: Pace) -> None:
        self.routes, self.timeline, self.pace = router.routes, timeline, pace
        self.depths = Depths(router.routes, timeline, pace)
        groups: dict[str, list[Task]] = {}
        for task in sorted(router.tasks, key=self._turn):
            groups.setdefault(task.group, []).append(task)
        self.loops = {
            name: Loops(tasks, timeline, self.depths.limits) for name, tasks in groups.items()
        }
        self.processes = {task: self._process(task) for tasks in groups.values() for task in tasks}

    def _turn(self, task: Task) -> tuple[bool, int, int]:
        """Sorts tasks as tiles flow: from memory to the PEs, through them, and to the drain."""
        return task.node.drain, len(task.site), self.pace.earliest[task.node]

    def _process(self, task: Task) -> Process:
        loops, node = self.loops[task.group], task.node
        point = self.timeline.point(node.phase)
        behind = self.pace.latest[node] + self.pace.latency[node]
        return Process(
            name=task.name,
            operation=map_affines(task.operation, lambda value: value.substitute(loops.known)),
            nest=loops.nest,
            present=presence(self.timeline, task.moments, task.site),
            domain=loops.guard(task.moments),
            inputs=task.inputs,
            output=task.output,
            lag=math.ceil(behind / self.pace.step) + _STEPS_OF_PREFETCH,
            comment=node.comment,
            point=tuple(index.substitute(loops.known) for index in point.values()),
            diagonal=self._tied_indices(node.points) if isinstance(node.operation, Solve) else (),
        )

    def _tied_indices(self, points: Set) -> tuple[str, ...]:
        universe = self.timeline.universe
        tied = universe.condition(isl.Set.from_basic_set(points.affine_hull()), universe.indices)
        return tuple(index for index in universe.indices if index in tied.symbols)

    def channels(self) -> list[Channel]:
        names = Names()
        return [
            self._channel(names.fresh(f"{route.sender.name}_to_{route.receiver.name}"), route)
            for route in self.routes
        ]

    def _channel(self, name: str, route: Route) -> Channel:
        source = route.traffic.source
        buffer = None if route.traffic.in_order else self._buffer(route)
        stream = stored(route)
        holder = source.range() if route.traffic.at_sender else source.domain()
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
            carried=not route.traffic.is_immediate,
        )

    def _guard(self, task: Task, route: Route, far_end: Map) -> Condition:
        """When a task uses a channel, and with which of the copies that it meets."""
        peers = [axis for axis in route.site if axis not in task.site]
        rank = len(self.timeline.names)
        uses: Set = far_end.wrap().flatten().add_dims(isl.dim_type.set, len(peers))
        given: Set = task.moments.add_dims(isl.dim_type.set, len(peers))
        for n, axis in enumerate(peers):
            far = rank + self.timeline.axes[axis]
            uses = uses.equate(isl.dim_type.set, far, isl.dim_type.set, 2 * rank + n)
            last = self.timeline.system.mapping.array[axis] - 1
            given = given.lower_bound_val(isl.dim_type.set, rank + n, 0)
            given = given.upper_bound_val(isl.dim_type.set, rank + n, last)
        uses = uses.project_out(isl.dim_type.set, rank, rank)
        return self.loops[task.group].guard(uses, given, peers)

    def _buffer(self, route: Route) -> Buffer:
        slots, source = self.depths.slots(route), route.traffic.source
        sending, receiving = self.loops[route.sender.group], self.loops[route.receiver.group]
        return Buffer(
            slots=slots.count,
            write_slot=Piecewise(((ALWAYS, slots.address.substitute(sending.known)),)),
            read_slot=receiving.value(slots.address, source),
            release=receiving.guard(route.traffic.last_reads, source.domain()),
        )
