"""Places operators on the array, and gives each tile a route from its maker to its readers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from cosmotron.ir.network import Site
from cosmotron.ir.system import affines, map_affines
from cosmotron.ops.operation import Forward, Load, Operation, Store
from cosmotron.ops.stream import Stream
from cosmotron.poly.affine import Affine, Condition
from cosmotron.poly.sets import Map, Set, for_any_parameters, isl, keep
from cosmotron.schedule.graph import Operator, stays
from cosmotron.schedule.names import Names
from cosmotron.schedule.occupancy import TileOrder
from cosmotron.schedule.pace import Pace
from cosmotron.schedule.timeline import Timeline

# A read that reaches more neighbours than this goes through one shared hub, not a link to each.
_MOST_LINKS = 4


@dataclass(eq=False)
class Task:
    """A process in the making."""

    name: str
    operation: Operation
    site: Site
    group: str
    """Tasks of one group share a nest."""
    moments: Set
    inputs: tuple[Stream, ...]
    output: Stream | None
    node: Operator


@dataclass(frozen=True, eq=False)
class Route:
    """A channel in the making."""

    sender: Task
    receiver: Task
    port: int
    offset: tuple[int, ...]
    traffic: TileOrder

    @property
    def site(self) -> Site:
        return max(self.sender.site, self.receiver.site, key=len)


class Router:
    def __init__(
        self, nodes: list[Operator], timeline: Timeline, pace: Pace, moves: Mapping[str, str]
    ) -> None:
        self.timeline, self.pace, self.moves = timeline, pace, moves
        self.mapping = timeline.system.mapping
        self.everywhere: Site = tuple(range(len(self.mapping.array)))
        self.tasks: list[Task] = []
        self.routes: list[Route] = []
        self._names = Names()
        placed = {node: self._place(node) for node in nodes}
        for node, task in placed.items():
            if isinstance(node.operation, Load):
                self._feed(task, node.operation)
            for port, operands in enumerate(node.ports):
                for operand in operands:
                    source = timeline.relation(operand.source, node.phase, operand.node.phase)
                    self._connect(placed[operand.node], task, port, source)

    def _add(self, task: Task) -> Task:
        task.name = self._names.fresh(task.name)
        self.tasks.append(task)
        return task

    def _add_apart(self, task: Task) -> Task:
        """Adds a task with a nest of its own, so that it can run far ahead."""
        self._add(task)
        task.group = f"{task.name}_loops"
        return task

    def _place(self, node: Operator) -> Task:
        group = ("drain" if node.drain else "pe") + (f"_{node.phase + 1}" if node.phase else "")
        return self._add(
            Task(
                node.name,
                map_affines(
                    node.operation, lambda value: self.timeline.at_moment(value, node.phase)
                ),
                () if node.drain else self.everywhere,
                group,
                self.timeline.moments(node.points, node.phase),
                self.pace.inputs[node],
                None if isinstance(node.operation, Store) else self.pace.outputs[node],
                node,
            )
        )

    def _feed(self, task: Task, load: Load) -> None:
        """Turns a memory read into a loader, a feeder at the array's edge, and routers."""
        assert task.output is not None
        read, last = task.operation, task
        uses = {symbol for start in affines(read) for symbol in start.symbols}
        task.operation, task.inputs = Forward(), (task.output,)
        for axis in reversed(task.site):
            coordinate = self.timeline.coordinates[axis]
            if self.timeline.lockstep and self.mapping.array[axis] > 1 and coordinate not in uses:
                last = self._spread(last, axis, self.moves.get(load.tensor, "shift"))

        first_use = self._first_use(last, affines(read))
        wide = self.pace.bus_wide(task.output.tile)
        loader = replace(
            last, name=f"{load.tensor}_load", operation=read, site=(), inputs=(), output=wide
        )
        loader.moments = first_use.range().coalesce()
        self._connect(self._add_apart(loader), last, 0, first_use)

    def _spread(self, task: Task, axis: int, move: str) -> Task:
        """Brings one tile to all of a task's copies along an axis; returns the task at the edge."""
        timeline = self.timeline
        coordinate = timeline.coordinates[axis]
        to_edge = timeline.replacing({coordinate: 0})
        edge = replace(
            task,
            name=f"{task.node.name}_feed",
            site=tuple(other for other in task.site if other != axis),
            moments=task.moments.apply(to_edge).coalesce(),
        )
        self._add_apart(edge)
        if move == "broadcast":
            self._connect(edge, task, 0, to_edge.intersect_domain(task.moments))
            return edge
        # A PE passes on what any PE behind it needs, whether or not it needs the tile itself.
        before = along(timeline, timeline.axes[axis]).reverse()
        inside = timeline.ranges(task.node.phase)
        task.moments = task.moments.union(task.moments.apply(before)).intersect(inside).coalesce()
        inner = timeline.universe.set(Condition.at_least(Affine.of(coordinate), 1), timeline.names)
        neighbour = timeline.replacing({coordinate: Affine.of(coordinate) - 1})
        self._connect(edge, task, 0, edge.moments.identity())
        self._connect(task, task, 0, neighbour.intersect_domain(task.moments.intersect(inner)))
        return edge

    def _first_use(self, feeder: Task, starts: tuple[Affine, ...]) -> Map:
        """When each tile is fetched: once for the loops inside the last outer one that moves it."""
        dimensions = self.timeline.dimensions
        uses = {symbol for start in starts for symbol in start.symbols}
        moving = [n for n, d in enumerate(dimensions) if d.extent is None and d.name in uses]
        fixed = {*uses, *self.timeline.passes, *(self.timeline.coordinates[a] for a in feeder.site)}
        reusing = [d.name for d in dimensions[max(moving, default=-1) + 1 :] if d.name not in fixed]
        first = self.timeline.replacing(dict.fromkeys(reusing, 0)).intersect_domain(feeder.moments)
        first = self._shared_by_quotient(first, starts)
        return feeder.moments.identity() if first.is_injective() else first

    def _shared_by_quotient(self, first: Map, starts: tuple[Affine, ...]) -> Map:
        """One fetch for the PEs and interleaved points that a division gives the same tile."""
        timeline = self.timeline
        divided = {symbol for start in starts for symbol in start.divided_symbols}
        sharing = {d.name for d in timeline.dimensions if d.extent and d.name in divided}
        # With several indices under the division, isl can take minutes to find the first.
        if len({d.index for d in timeline.dimensions if d.name in sharing}) != 1:
            return first
        others = (Affine.of(name) for name in timeline.names if name not in sharing)
        tile = timeline.universe.map([*starts, *others], timeline.names)
        tile = tile.intersect_domain(first.range())
        if tile.is_injective():
            return first
        return first.apply_range(tile.apply_range(tile.reverse()).lexmin()).coalesce()

    def _connect(self, sender: Task, receiver: Task, port: int, source: Map) -> None:
        if source.is_empty():
            return
        gathers = len(sender.site) > len(receiver.site)
        site = sender.site if gathers else receiver.site
        parts = self._by_offset(source, site) if sender.site == receiver.site else None
        if sender.site == receiver.site and parts is None:
            return self._connect_through_hub(sender, receiver, port, source)
        for offset, part in parts or [((0,) * len(self.everywhere), source)]:
            whole = TileOrder(part, tuple(self.timeline.axes[axis] for axis in site), gathers)
            pieces = whole.queues()
            if pieces is None and gathers:
                return self._connect_through_hub(sender, receiver, port, source)
            for traffic in pieces or [whole]:
                self.routes.append(Route(sender, receiver, port, offset, traffic))

    def _connect_through_hub(self, sender: Task, receiver: Task, port: int, source: Map) -> None:
        assert sender.output is not None
        hub = replace(
            sender,
            name=f"{sender.name}_hub",
            operation=Forward(),
            site=(),
            moments=source.range().coalesce(),
            inputs=(sender.output,),
        )
        self._connect(sender, self._add_apart(hub), 0, hub.moments.identity())
        self._connect(hub, receiver, port, source)

    def _by_offset(self, source: Map, site: Site) -> list[tuple[tuple[int, ...], Map]] | None:
        """Splits a read by how far away its sender lies; None if there are too many distances."""
        if not site or stays(source):
            return [((0,) * len(self.everywhere), source)]
        timeline = self.timeline
        dims = sorted(timeline.axes[axis] for axis in site)
        distances = for_any_parameters(keep(source.deltas(), dims))
        if distances.count_val().to_python() > _MOST_LINKS:
            return None
        points: list[Any] = []
        distances.foreach_point(points.append)
        parts = []
        for point in points:
            apart = {
                dim: point.get_coordinate_val(isl.dim_type.set, n).to_python()
                for n, dim in enumerate(dims)
            }
            here = [Affine.of(timeline.names[dim]) for dim in dims]
            there = [value + apart[dim] for value, dim in zip(here, dims, strict=True)]
            link = timeline.universe.map(there, timeline.names).apply_range(
                timeline.universe.map(here, timeline.names).reverse()
            )
            offset = tuple(-apart.get(dim, 0) for dim in timeline.axes)
            parts.append((offset, source.intersect(link).detect_equalities().coalesce()))
        return sorted(parts, key=lambda part: part[0])


def along(timeline: Timeline, dim: int) -> Map:
    """From a moment to those that differ from it only in a larger number at `dim`."""
    later = isl.Map.universe(timeline.replacing({}).get_space())
    for other in range(len(timeline.names)):
        if other != dim:
            later = later.equate(isl.dim_type.in_, other, isl.dim_type.out, other)
    return later.order_lt(isl.dim_type.in_, dim, isl.dim_type.out, dim)
