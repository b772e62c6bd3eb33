"""Code generation: turns sets of timestamps into a loop nest, and into guards within it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from cosmotron.ir.network import Loop, Nest, peer
from cosmotron.ir.system import MAX_SIZE
from cosmotron.poly.affine import ALWAYS, Affine, Condition, Piecewise
from cosmotron.poly.sets import Map, Set, for_any_parameters, hull, isl, keep, union
from cosmotron.schedule.routing import Placement, later_along
from cosmotron.schedule.timeline import Dimension, Timeline

_SET = isl.dim_type.set

# An exact loop bound with more alternatives than this costs more logic than it saves steps.
_MOST_ALTERNATIVES = 3
_MOST_PIECES_OF_A_NEST = 48


class NestBuilder:
    """Makes one loop nest that visits the timestamps of all the given placements.

    The nest may visit more than those. `guard` gives the test that picks out a placement's own.
    """

    def __init__(
        self, placements: list[Placement], timeline: Timeline, limits: Mapping[str, int]
    ) -> None:
        self.timeline, self.universe = timeline, timeline.universe
        self._limits = limits
        site, phase = placements[0].site, placements[0].node.phase
        self._own = [timeline.axes[axis] for axis in site]
        self._timestamps = _all_timestamps(placements)
        self._has_gaps = all(_has_gaps(placement.node.points) for placement in placements)
        self._counted: list[int] = []
        self.known = timeline.pass_numbers(phase)
        """The value of each dimension that follows from the others, and so needs no loop."""
        for dim, name in enumerate(timeline.names):
            if dim in self._own or name in timeline.passes:
                continue
            if (value := self._follows(dim)) is not None:
                self.known[name] = value
            else:
                self._counted.append(dim)
        self._visited = timeline.ranges(phase, without=tuple(self.known))
        whole = timeline.timestamps(self.universe.box, phase)
        loops = (self._loop(level, whole) for level in range(len(self._counted)))
        self.nest = Nest(placements[0].nest_name, site, tuple(loops))

    def _follows(self, dim: int) -> Affine | None:
        """A dimension as a cheap function of the counters outside it, if it is one.

        Where everything runs at `j == k`, say, the inner of the two needs no loop.
        """
        names = self.timeline.names
        given = [names[other] for other in self._own + self._counted]
        projection = self.universe.map(map(Affine.of, given), names).intersect_domain(
            self._timestamps
        )
        function = projection.reverse().apply_range(
            self.universe.map([Affine.of(names[dim])], names)
        )
        if not function.is_single_valued():
            return None
        value = self.universe.affine(function, given)
        return value if value is not None and _is_cheap(value) else None

    def _loop(self, level: int, whole: Set) -> Loop:
        """The loop at one level. It goes on while a later value of its counter has work."""
        dim = self._counted[level]
        outside = self._own + self._counted[: level + 1]
        earlier = later_along(self.timeline, dim).reverse()

        def continues(timestamps: Set) -> Set:
            for other in range(len(self.timeline.names)):
                if other not in outside:
                    timestamps = timestamps.eliminate(_SET, other, 1)
            return timestamps.apply(earlier)

        # A hull may lose bounds; the problem's box keeps the loop finite.
        exact = continues(self._timestamps)
        more = hull([exact]).intersect(hull([continues(whole)]))
        bound = self.guard(more)
        # Inner loops would otherwise run in full at each outer step that a remainder leaves out.
        if self._has_gaps and self.timeline.dimensions[dim].extent:
            tighter = self.guard(exact.intersect(more))
            bound = tighter if len(tighter.clauses) <= _MOST_ALTERNATIVES else bound
        dimension = self.timeline.dimensions[dim]
        loop = Loop(
            dimension.name, bound, self._maximum(dimension), dimension.index, dimension.role
        )
        # Inner guards need not test again what this loop's own bounds ensure.
        step = self.timeline.replacing({dimension.name: Affine.of(dimension.name) + 1})
        reached = self._visited.fix_val(_SET, dim, 0).union(
            self._visited.intersect(more).apply(step)
        )
        self._visited = self._visited.intersect(isl.Set.from_basic_set(reached.simple_hull()))
        return loop

    def _maximum(self, dimension: Dimension) -> int:
        if dimension.extent is not None:
            return dimension.extent - 1
        system = self.timeline.system
        largest = system.symbol_values({n: self._limits.get(n, MAX_SIZE) for n in system.sizes})
        return int(self.universe.last[dimension.index].evaluate(largest)) // dimension.stride

    def guard(
        self, timestamps: Set, given: Set | None = None, peers: Sequence[int] = ()
    ) -> Condition:
        """A condition that tells which of the timestamps `given` are in `timestamps`.

        `given` defaults to those that the nest visits. Both sets may have further dimensions, for
        the `peer` coordinates along the axes in `peers`.
        """
        given = self._visited if given is None else given
        for dim, name in enumerate(self.timeline.names):
            if name in self.known:
                timestamps, given = (
                    timestamps.eliminate(_SET, dim, 1),
                    given.eliminate(_SET, dim, 1),
                )
        if given.is_subset(timestamps):
            return ALWAYS
        names = [*self.timeline.names, *map(peer, peers)]
        simple = timestamps.compute_divs().coalesce().gist(given)
        return self.universe.condition(simple, names).substitute(self.known)

    def value(self, value: Affine, source: Map) -> Piecewise:
        """What an expression is at the timestamp to which `source` leads."""
        found = self.universe.piecewise(source, self.timeline.names, value)
        pieces = ((c.substitute(self.known), v.substitute(self.known)) for c, v in found.pieces)
        return Piecewise(tuple(pieces))


def presence(timeline: Timeline, timestamps: Set, site: Sequence[int]) -> Condition:
    """The coordinates at which some of these timestamps can fall."""
    dims = sorted(timeline.axes[axis] for axis in site)
    places = for_any_parameters(keep(timestamps, dims))
    array = for_any_parameters(keep(timeline.ranges(0), dims))
    simple = places.compute_divs().coalesce().gist(array)
    return timeline.universe.condition(simple, [timeline.names[dim] for dim in dims])


def _all_timestamps(placements: list[Placement]) -> Set:
    """The union of the placements' timestamps, or its hull if it has too many pieces."""
    timestamps = [placement.timestamps for placement in placements]
    if sum(part.n_basic_set() for part in timestamps) > _MOST_PIECES_OF_A_NEST:
        timestamps = list({str(part): part for part in timestamps}.values())
    if sum(part.n_basic_set() for part in timestamps) > _MOST_PIECES_OF_A_NEST:
        return hull(timestamps)
    return union(timestamps)


def _has_gaps(points: Set) -> bool:
    """Whether a condition with `//` or `%` leaves out points between others."""
    return not points.remove_divs().is_subset(points)


def _is_cheap(value: Affine) -> bool:
    """Whether hardware needs no divider for it."""
    floors = (atom for atom, _ in value.terms if not isinstance(atom, str))
    return all(floor.divisor.bit_count() == 1 and _is_cheap(floor.numerator) for floor in floors)
