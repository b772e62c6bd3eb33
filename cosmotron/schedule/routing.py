"""Places operators on the array, and gives each tile a route from its maker to its readers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_
from typing import Any

from cosmotron.ir.network import Site
from cosmotron.ir.system import affines, map_affines
from cosmotron.ops.operation import Forward, Load, Operation, Solve, Store
from cosmotron.ops.stream import Stream
from cosmotron.poly.affine import ALWAYS, Affine, Condition
from cosmotron.poly.sets import Map, Set, for_any_parameters, isl, keep
from cosmotron.schedule.graph import Operator, is_identity
from cosmotron.schedule.names import Names
from cosmotron.schedule.occupancy import TileOrder
from cosmotron.schedule.rate_match import RateMatch
from cosmotron.schedule.timeline import Timeline

# A read that reaches more neighbours than this goes through one shared hub, not a link to each.
_MOST_LINKS = 4


@dataclass(eq=False)
class Placement:
    """An operator with its site and timestamps. It becomes a `Process`."""

    name: str
    operation: Operation
    site: Site
    nest_name: str
    """The name of the loop nest that it will run in."""
    timestamps: Set
    """When, and in which PEs, it runs."""
    inputs: tuple[Stream, ...]
    output: Stream | None
    node: Operator
    """The operator that it is, or whose tiles it moves."""


@dataclass(frozen=True, eq=False)
class Route:
    """A connection from a placement to an input port of another. It becomes a `Channel`."""

    sender: Placement
    receiver: Placement
    port: int
    offset: tuple[int, ...]
    """The receiver's position in the array minus the sender's."""
    tile_order: TileOrder

    @property
    def site(self) -> Site:
        return max(self.sender.site, self.receiver.site, key=len)


class Router:
    """Makes the `placements` and `routes` of a graph.

    Besides the graph's operators it places what moves their tiles: a loader for each read from
    memory, feeders at the array's edge, and hubs between PEs that are too far apart for links.
    """

    def __init__(
        self,
        nodes: list[Operator],
        timeline: Timeline,
        rates: RateMatch,
        moves: Mapping[str, str],
        loader_words: Mapping[Operator, int],
    ) -> None:
        self._loader_words = loader_words
        self.timeline, self.rates, self.moves = timeline, rates, moves
        self.mapping = timeline.system.mapping
        self.everywhere: Site = tuple(range(len(self.mapping.array)))
        self.placements: list[Placement] = []
        self.routes: list[Route] = []
        self._names = Names()
        placed = {node: self._place(node) for node in nodes}
        for node, placement in placed.items():
            if isinstance(node.operation, Load):
                self._feed(placement, node.operation)
            for port, operands in enumerate(node.ports):
                for operand in operands:
                    source = timeline.relation(operand.source, node.phase, operand.node.phase)
                    self._connect(placed[operand.node], placement, port, source)

    def _add(self, placement: Placement) -> Placement:
        placement.name = self._names.fresh(placement.name)
        self.placements.append(placement)
        return placement

    def _add_with_own_nest(self, placement: Placement) -> Placement:
        """Adds a placement that shares no loops, so that it can run far ahead."""
        self._add(placement)
        placement.nest_name = f"{placement.name}_loops"
        return placement

    def _place(self, node: Operator) -> Placement:
        nest_name = ("drain" if node.drain else "pe") + (f"_{node.phase + 1}" if node.phase else "")
        central = self._is_central(node)
        return (self._add_with_own_nest if central else self._add)(
            Placement(
                node.name,
                map_affines(
                    node.operation, lambda value: self.timeline.at_timestamp(value, node.phase)
                ),
                () if node.drain or central else self.everywhere,
                nest_name,
                self.timeline.timestamps(node.points, node.phase),
                self.rates.inputs[node],
                None if isinstance(node.operation, Store) else self.rates.outputs[node],
                node,
            )
        )

    def _is_central(self, node: Operator) -> bool:
        """Whether it is a solve on the main diagonal, of which one unit serves all PEs in turn."""
        if not isinstance(node.operation, Solve) or max(self.mapping.array) == 1:
            return False
        universe = self.timeline.universe
        first, *others = map(Affine.of, universe.indices)
        diagonal = reduce(and_, (Condition.equal(first, other) for other in others), ALWAYS)
        return bool(others and node.points <= universe.set(diagonal, universe.indices))

    def _feed(self, placement: Placement, load: Load) -> None:
        """Turns a memory read into a loader, and a `Forward` in each PE that gets its tiles.

        Along an axis whose PEs all need the same tile, it is loaded once and spread from the edge.
        """
        assert placement.output is not None
        read, last = placement.operation, placement
        uses = {symbol for start in affines(read) for symbol in start.symbols}
        placement.operation, placement.inputs = Forward(), (placement.output,)
        for axis in reversed(placement.site):
            coordinate = self.timeline.coordinates[axis]
            if self.timeline.lockstep and self.mapping.array[axis] > 1 and coordinate not in uses:
                last = self._spread(last, axis, self.moves.get(load.tensor, "shift"))

        first_use = self._first_use(last, affines(read))
        wide = self.rates.loaded(placement.output.tile, self._loader_words[placement.node])
        if placement.node.drain and wide.tile.rows == 1:
            wide = placement.output  # An epilogue takes one row for many, so it is in no hurry.
        loader = replace(
            last, name=f"{load.tensor}_load", operation=read, site=(), inputs=(), output=wide
        )
        loader.timestamps = first_use.range().coalesce()
        self._connect(self._add_with_own_nest(loader), last, 0, first_use)

    def _spread(self, placement: Placement, axis: int, move: str) -> Placement:
        """Shifts or broadcasts one tile to all copies along an axis. Returns the edge's feeder."""
        timeline = self.timeline
        coordinate = timeline.coordinates[axis]
        to_edge = timeline.replacing({coordinate: 0})
        edge = replace(
            placement,
            name=f"{placement.node.name}_feed",
            site=tuple(other for other in placement.site if other != axis),
            timestamps=placement.timestamps.apply(to_edge).coalesce(),
        )
        self._add_with_own_nest(edge)
        if move == "broadcast":
            self._connect(edge, placement, 0, to_edge.intersect_domain(placement.timestamps))
            return edge
        # A PE passes on what any PE behind it needs, whether or not it needs the tile itself.
        before = later_along(timeline, timeline.axes[axis]).reverse()
        inside = timeline.ranges(placement.node.phase)
        placement.timestamps = (
            placement.timestamps.union(placement.timestamps.apply(before))
            .intersect(inside)
            .coalesce()
        )
        inner = timeline.universe.set(Condition.at_least(Affine.of(coordinate), 1), timeline.names)
        neighbour = timeline.replacing({coordinate: Affine.of(coordinate) - 1})
        self._connect(edge, placement, 0, edge.timestamps.identity())
        self._connect(
            placement,
            placement,
            0,
            neighbour.intersect_domain(placement.timestamps.intersect(inner)),
        )
        return edge

    def _first_use(self, feeder: Placement, starts: tuple[Affine, ...]) -> Map:
        """The map from each use of a memory tile to the timestamp at which it is loaded.

        A tile is loaded once for all the loops that do not change it and that lie inside the last
        outer loop that does. `A[i,k]` is so reused across the block of `j`.
        """
        dimensions = self.timeline.dimensions
        uses = {symbol for start in starts for symbol in start.symbols}
        moving = [n for n, d in enumerate(dimensions) if d.extent is None and d.name in uses]
        fixed = {*uses, *self.timeline.passes, *(self.timeline.coordinates[a] for a in feeder.site)}
        reusing = [d.name for d in dimensions[max(moving, default=-1) + 1 :] if d.name not in fixed]
        first = self.timeline.replacing(dict.fromkeys(reusing, 0)).intersect_domain(
            feeder.timestamps
        )
        first = self._shared_by_quotient(first, starts)
        return feeder.timestamps.identity() if first.is_injective() else first

    def _shared_by_quotient(self, first: Map, starts: tuple[Affine, ...]) -> Map:
        """Merges the loads that a division gives the same tile, as in `K[h // 4, j]`."""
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

    def _connect(self, sender: Placement, receiver: Placement, port: int, source: Map) -> None:
        """Adds the routes for one read. `source` maps its timestamps to the sender's.

        There is a route for each distance between PEs. It is split further where several FIFOs can
        do the work of a buffer.
        """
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
            for tile_order in pieces or [whole]:
                self.routes.append(Route(sender, receiver, port, offset, tile_order))

    def _connect_through_hub(
        self, sender: Placement, receiver: Placement, port: int, source: Map
    ) -> None:
        """Sends the tiles to one process outside the array, which hands them to their readers."""
        assert sender.output is not None
        hub = replace(
            sender,
            name=f"{sender.name}_hub",
            operation=Forward(),
            site=(),
            timestamps=source.range().coalesce(),
            inputs=(sender.output,),
        )
        self._connect(sender, self._add_with_own_nest(hub), 0, hub.timestamps.identity())
        self._connect(hub, receiver, port, source)

    def _by_offset(self, source: Map, site: Site) -> list[tuple[tuple[int, ...], Map]] | None:
        """Splits a read by how far away its sender lies; None if there are too many distances."""
        if not site or is_identity(source):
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


def later_along(timeline: Timeline, dim: int) -> Map:
    """The map from a timestamp to those that are larger in one dimension and otherwise equal."""
    later = isl.Map.universe(timeline.replacing({}).get_space())
    for other in range(len(timeline.names)):
        if other != dim:
            later = later.equate(isl.dim_type.in_, other, isl.dim_type.out, other)
    return later.order_lt(isl.dim_type.in_, dim, isl.dim_type.out, dim)
