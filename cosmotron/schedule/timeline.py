"""Folding and blocking: from the points of the iteration space to moments.

Tile `t` of an index becomes `(outer * block + inner) * PEs + pe`, counted from the far end where
the index runs downward. A moment is all these numbers in one vector, and their lexicographic order
is one legal sequential order of the whole network.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from cosmotron.ir.network import Role
from cosmotron.poly.affine import ALWAYS, Affine, Condition
from cosmotron.poly.sets import Map, Set, isl
from cosmotron.schedule.cycles import drop_cycles_at_one_point
from cosmotron.schedule.order import LoopOrder, dependence_error, find_order, order_for_rings
from cosmotron.schedule.statements import Dependence, Statements


@dataclass(frozen=True)
class Dimension:
    name: str
    index: str
    role: Role
    stride: int
    extent: int | None
    """None for an outer loop, which grows with the problem."""


class Timeline:
    def __init__(
        self, statements: Statements, order: LoopOrder, block: Mapping[str, int], lockstep: bool
    ) -> None:
        self.system, self.universe = statements.system, statements.universe
        self.order = order
        self.block = {index: block[index] for index in order.indices}
        self.lockstep = lockstep
        """Whether the PEs come last in the order, so that one step spans the whole array."""
        mapping = self.system.mapping
        self.coordinates = tuple(f"{index}.pe" for index in mapping.space)
        self.passes = {
            f"{index}.pass": level
            for level, index in enumerate(order.indices)
            if any(phase.turns[level] for phase in order.phases)
        }
        """The numbers of a moment that tell phases apart, each with the level of its loop."""
        self.dimensions = self._dimensions(dict(zip(mapping.space, mapping.array, strict=True)))
        self.names = tuple(dimension.name for dimension in self.dimensions)
        self.axes = tuple(self.names.index(name) for name in self.coordinates)
        """The place of each array axis in a moment."""
        self.ranges = cache(self._ranges)
        self._embeddings = [self._embedding(phase) for phase in range(len(order.phases))]

    def _dimensions(self, pes: dict[str, int]) -> list[Dimension]:
        outer: list[Dimension] = []
        inner: list[Dimension] = []
        across: list[Dimension] = []
        for level, index in enumerate(self.order.indices):
            if turns := max(phase.turns[level] for phase in self.order.phases):
                outer.append(Dimension(f"{index}.pass", index, "pass", 0, turns + 1))
            count, block = pes.get(index, 1), self.block[index]
            name = f"{index}.outer" if block > 1 or index in pes else index
            outer.append(Dimension(name, index, "outer", block * count, None))
            if block > 1:
                inner.append(Dimension(f"{index}.inner", index, "inner", count, block))
            if index in pes:
                pe = Dimension(f"{index}.pe", index, "pe", 1, count)
                (across if self.lockstep else outer).append(pe)
        return outer + inner + across

    def point(self, phase: int) -> dict[str, Affine]:
        """Each index in terms of a moment."""
        point = {}
        for index, size in self.system.indices.items():
            count = Affine.sum((d.name, d.stride) for d in self.dimensions if d.index == index)
            last = self.system.sizes[size].tiles - 1
            point[index] = last - count if index in self.order.phases[phase].downward else count
        return point

    def at_moment(self, value: Affine, phase: int) -> Affine:
        """An expression in the indices, in terms of a moment."""
        extents = {d.name: d.extent for d in self.dimensions if d.extent is not None}
        return value.substitute(self.point(phase)).within(extents)

    def turns(self, phase: int) -> dict[str, Affine]:
        """The numbers that all moments of a phase have in common."""
        turns = self.order.phases[phase].turns
        return {name: Affine.of(turns[level]) for name, level in self.passes.items()}

    def _ranges(self, phase: int, without: tuple[str, ...] = ()) -> Set:
        """What holds of every moment of a phase, inside the problem or not."""
        holds = ALWAYS
        for dimension in self.dimensions:
            value = Affine.of(dimension.name)
            if dimension.name in self.passes:
                holds &= Condition.equal(value, self.turns(phase)[dimension.name])
            elif dimension.name not in without:
                holds &= Condition.at_least(value, 0)
                if dimension.extent is not None:
                    holds &= Condition.at_least(Affine.of(dimension.extent - 1), value)
        return self.universe.set(holds, self.names).intersect_params(self.universe.context)

    def _embedding(self, phase: int) -> Map:
        to_point = self.universe.map(self.point(phase).values(), self.names)
        return to_point.intersect_domain(self.ranges(phase)).reverse()

    def moments(self, points: Set, phase: int) -> Set:
        return points.apply(self._embeddings[phase]).detect_equalities().coalesce()

    def relation(self, source: Map, reader_phase: int, source_phase: int) -> Map:
        """A map between points as a map between moments."""
        moved = source.apply_domain(self._embeddings[reader_phase])
        return moved.apply_range(self._embeddings[source_phase]).detect_equalities().coalesce()

    def replacing(self, values: Mapping[str, Affine | int]) -> Map:
        """The map that changes some numbers of a moment."""
        return self.universe.map((Affine.of(values.get(n, n)) for n in self.names), self.names)

    def broken(self, statements: Statements) -> Dependence | None:
        """A dependence whose value would come after its reader, if there is one."""
        for dependence in statements.dependences:
            phases = map(self.order.phase_of, (dependence.case.statement, dependence.producer))
            relation = self.relation(dependence.source, *phases)
            if not relation.intersect(isl.Map.lex_lt(relation.domain().get_space())).is_empty():
                return dependence
        return None


def choose_order(statements: Statements) -> LoopOrder:
    drop_cycles_at_one_point(statements)
    order = order_for_rings(statements)
    if order is None or Timeline(statements, order, _asked(statements), True).broken(statements):
        return find_order(statements)
    return order


def _asked(statements: Statements) -> dict[str, int]:
    system = statements.system
    return {index: system.mapping.block.get(index, 1) for index in system.indices}


def lay_out(statements: Statements, order: LoopOrder, block: Mapping[str, int]) -> Timeline:
    """The most parallel legal timeline. Unblocked and out of lockstep, it is `order` itself."""
    asked, fault = _asked(statements), None
    for candidate, lockstep in ((block, True), (asked, True), (block, False), (asked, False)):
        timeline = Timeline(statements, order, candidate, lockstep)
        if (fault := timeline.broken(statements)) is None:
            return timeline
    assert fault is not None
    raise dependence_error(
        fault,
        "which mapping.block would have computed only later",
        "Block only the indices along which no value flows, or leave mapping.block out.",
    )
