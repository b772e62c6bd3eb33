"""Turns a group's moments into a loop nest, and sets of moments into guards within it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from cosmotron.ir.network import Loop, Nest, peer
from cosmotron.ir.system import MAX_SIZE
from cosmotron.poly.affine import ALWAYS, Affine, Condition, Piecewise
from cosmotron.poly.sets import Map, Set, for_any_parameters, hull, isl, keep, union
from cosmotron.schedule.routing import Task, along
from cosmotron.schedule.timeline import Dimension, Timeline

_SET = isl.dim_type.set

# An exact loop bound with more alternatives than this costs more logic than it saves steps.
_MOST_ALTERNATIVES = 3
_MOST_PIECES_OF_A_NEST = 48


class Loops:
    """The nest of one group of tasks."""

    def __init__(self, tasks: list[Task], timeline: Timeline, limits: Mapping[str, int]) -> None:
        self.timeline, self.universe = timeline, timeline.universe
        self._limits = limits
        site, phase = tasks[0].site, tasks[0].node.phase
        self._own = [timeline.axes[axis] for axis in site]
        self._moments = _all_moments(tasks)
        self._has_gaps = all(_has_gaps(task.node.points) for task in tasks)
        self._counted: list[int] = []
        self.known = timeline.turns(phase)
        """The numbers of a moment that follow from the others, and so need no loop."""
        for dim, name in enumerate(timeline.names):
            if dim in self._own or name in timeline.passes:
                continue
            if (value := self._follows(dim)) is not None:
                self.known[name] = value
            else:
                self._counted.append(dim)
        self._visited = timeline.ranges(phase, without=tuple(self.known))
        whole = timeline.moments(self.universe.box, phase)
        loops = (self._loop(level, whole) for level in range(len(self._counted)))
        self.nest = Nest(tasks[0].group, site, tuple(loops))

    def _follows(self, dim: int) -> Affine | None:
        names = self.timeline.names
        given = [names[other] for other in self._own + self._counted]
        projection = self.universe.map(map(Affine.of, given), names).intersect_domain(self._moments)
        function = projection.reverse().apply_range(
            self.universe.map([Affine.of(names[dim])], names)
        )
        if not function.is_single_valued():
            return None
        value = self.universe.affine(function, given)
        return value if value is not None and _is_cheap(value) else None

    def _loop(self, level: int, whole: Set) -> Loop:
        dim = self._counted[level]
        outside = self._own + self._counted[: level + 1]
        earlier = along(self.timeline, dim).reverse()

        def continues(moments: Set) -> Set:
            for other in range(len(self.timeline.names)):
                if other not in outside:
                    moments = moments.eliminate(_SET, other, 1)
            return moments.apply(earlier)

        # A hull may lose bounds; the problem's box keeps the loop finite.
        exact = continues(self._moments)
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
        size = system.sizes[system.indices[dimension.index]]
        elements = size.value if size.fixed else self._limits.get(size.name, MAX_SIZE)
        return (elements - 1) // size.tile // dimension.stride

    def guard(self, moments: Set, given: Set | None = None, peers: Sequence[int] = ()) -> Condition:
        """A test for `moments` among `given`. Both may be followed by peers' coordinates."""
        given = self._visited if given is None else given
        for dim, name in enumerate(self.timeline.names):
            if name in self.known:
                moments, given = moments.eliminate(_SET, dim, 1), given.eliminate(_SET, dim, 1)
        if given.is_subset(moments):
            return ALWAYS
        names = [*self.timeline.names, *map(peer, peers)]
        simple = moments.compute_divs().coalesce().gist(given)
        return self.universe.condition(simple, names).substitute(self.known)

    def value(self, value: Affine, source: Map) -> Piecewise:
        """What an expression is at the moment to which `source` leads."""
        found = self.universe.piecewise(source, self.timeline.names, value)
        pieces = ((c.substitute(self.known), v.substitute(self.known)) for c, v in found.pieces)
        return Piecewise(tuple(pieces))


def presence(timeline: Timeline, moments: Set, site: Sequence[int]) -> Condition:
    """The coordinates at which some of these moments can fall."""
    dims = sorted(timeline.axes[axis] for axis in site)
    places = for_any_parameters(keep(moments, dims))
    array = for_any_parameters(keep(timeline.ranges(0), dims))
    simple = places.compute_divs().coalesce().gist(array)
    return timeline.universe.condition(simple, [timeline.names[dim] for dim in dims])


def _all_moments(tasks: list[Task]) -> Set:
    """The moments of a group; or more, where they lie too scattered to shape the loops."""
    moments = [task.moments for task in tasks]
    if sum(part.n_basic_set() for part in moments) > _MOST_PIECES_OF_A_NEST:
        moments = list({str(part): part for part in moments}.values())
    if sum(part.n_basic_set() for part in moments) > _MOST_PIECES_OF_A_NEST:
        return hull(moments)
    return union(moments)


def _has_gaps(points: Set) -> bool:
    """Whether a condition with `//` or `%` leaves out points between others."""
    return not points.remove_divs().is_subset(points)


def _is_cheap(value: Affine) -> bool:
    """Whether hardware needs no divider for it."""
    floors = (atom for atom, _ in value.terms if not isinstance(atom, str))
    return all(floor.divisor.bit_count() == 1 and _is_cheap(floor.numerator) for floor in floors)
