"""The space-time mapping: gives each point a timestamp, which says when and where it runs.

Tile `t` of an index is split as `t = (outer * block + inner) * PEs + pe`, counted from the far end
if the index runs downward. With 4 PEs and a block of 2, tile 13 has outer 1, inner 1 and pe 1. A
timestamp is the vector of these counters for all indices. Running the points in the lexicographic
order of their timestamps is a legal sequential schedule, on which the channel depths are based. The
hardware itself runs each process as soon as its operands arrive.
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
    """One counter of a timestamp."""

    name: str
    index: str
    role: Role
    stride: int
    """The tiles by which the index advances when this counter does by one."""
    extent: int | None
    """How many values it takes. None for an outer loop, which grows with the problem."""


class Timeline:
    """The dimensions of a timestamp, and the conversions from points to timestamps."""

    def __init__(
        self, statements: Statements, order: LoopOrder, block: Mapping[str, int], lockstep: bool
    ) -> None:
        self.system, self.universe = statements.system, statements.universe
        self.order, self._statements = order, statements
        self.block = {index: block[index] for index in order.indices}
        self.lockstep = lockstep
        """Whether the PE coordinates come last, so that all PEs take each step together."""
        mapping = self.system.mapping
        self.coordinates = tuple(f"{index}.pe" for index in mapping.space)
        self.passes = {
            f"{index}.pass": level
            for level, index in enumerate(order.indices)
            if any(phase.pass_numbers[level] for phase in order.phases)
        }
        """The dimensions that tell phases apart, each with the level of its index's loop."""
        self.dimensions = self._dimensions(dict(zip(mapping.space, mapping.array, strict=True)))
        self.names = tuple(dimension.name for dimension in self.dimensions)
        self.axes = tuple(self.names.index(name) for name in self.coordinates)
        """For each array axis, the number of its dimension."""
        self.ranges = cache(self._ranges)
        self._embeddings = [self._embedding(phase) for phase in range(len(order.phases))]

    def _dimensions(self, pes: dict[str, int]) -> list[Dimension]:
        outer: list[Dimension] = []
        inner: list[Dimension] = []
        across: list[Dimension] = []
        for level, index in enumerate(self.order.indices):
            if last_pass := max(phase.pass_numbers[level] for phase in self.order.phases):
                outer.append(Dimension(f"{index}.pass", index, "pass", 0, last_pass + 1))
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
        """Each index in terms of a timestamp."""
        point = {}
        for index, last in self.universe.last.items():
            count = Affine.sum((d.name, d.stride) for d in self.dimensions if d.index == index)
            point[index] = last - count if index in self.order.phases[phase].downward else count
        return point

    def written_point(self, phase: int, equations: str) -> dict[str, Affine]:
        """Each index as the spec counts it, in the first equation that this text quotes."""
        point, statements = self.point(phase), self._statements
        for case in statements.cases if statements.skew else ():
            if self.order.phase_of(case.statement) == phase and case.equation.text in equations:
                backward = statements.skew[case.statement].backward
                return {index: value.substitute(point) for index, value in backward.items()}
        return point

    def at_timestamp(self, value: Affine, phase: int) -> Affine:
        """An expression in the indices, in terms of a timestamp."""
        extents = {d.name: d.extent for d in self.dimensions if d.extent is not None}
        return value.substitute(self.point(phase)).within(extents)

    def pass_numbers(self, phase: int) -> dict[str, Affine]:
        """The value of each `pass` dimension throughout a phase."""
        pass_numbers = self.order.phases[phase].pass_numbers
        return {name: Affine.of(pass_numbers[level]) for name, level in self.passes.items()}

    def _ranges(self, phase: int, without: tuple[str, ...] = ()) -> Set:
        """All timestamps of a phase, at any size. Dimensions in `without` are unconstrained."""
        holds = ALWAYS
        for dimension in self.dimensions:
            value = Affine.of(dimension.name)
            if dimension.name in self.passes:
                holds &= Condition.equal(value, self.pass_numbers(phase)[dimension.name])
            elif dimension.name not in without:
                holds &= Condition.at_least(value, 0)
                if dimension.extent is not None:
                    holds &= Condition.at_least(Affine.of(dimension.extent - 1), value)
        return self.universe.set(holds, self.names).intersect_params(self.universe.context)

    def _embedding(self, phase: int) -> Map:
        """The map from each point to its timestamp."""
        to_point = self.universe.map(self.point(phase).values(), self.names)
        return to_point.intersect_domain(self.ranges(phase)).reverse()

    def timestamps(self, points: Set, phase: int) -> Set:
        return points.apply(self._embeddings[phase]).detect_equalities().coalesce()

    def relation(self, source: Map, reader_phase: int, source_phase: int) -> Map:
        """A map between points as a map between timestamps."""
        moved = source.apply_domain(self._embeddings[reader_phase])
        return moved.apply_range(self._embeddings[source_phase]).detect_equalities().coalesce()

    def replacing(self, values: Mapping[str, Affine | int]) -> Map:
        """The map that sets some dimensions of a timestamp, and keeps the others."""
        return self.universe.map((Affine.of(values.get(n, n)) for n in self.names), self.names)

    def violated_dependence(self, statements: Statements) -> Dependence | None:
        """A dependence whose value would come after its reader, if there is one."""
        for dependence in statements.dependences:
            phases = map(self.order.phase_of, (dependence.case.statement, dependence.producer))
            relation = self.relation(dependence.source, *phases)
            if not relation.intersect(isl.Map.lex_lt(relation.domain().get_space())).is_empty():
                return dependence
        return None


def choose_order(statements: Statements) -> LoopOrder:
    """The order for rings of PEs if there are any and it is legal, or else the usual one."""
    drop_cycles_at_one_point(statements)
    order = order_for_rings(statements)
    if order is None or Timeline(statements, order, _asked(statements), True).violated_dependence(
        statements
    ):
        return find_order(statements)
    return order


def _asked(statements: Statements) -> dict[str, int]:
    """The block that the mapping sets, with 1 for the other indices."""
    system = statements.system
    return {index: system.mapping.block.get(index, 1) for index in system.indices}


def choose_timeline(statements: Statements, order: LoopOrder, block: Mapping[str, int]) -> Timeline:
    """The most parallel timeline that violates no dependence.

    It first gives up the chosen block for the mapping's, and then lockstep. With neither a block
    nor lockstep the timeline is `order` itself, so only `mapping.block` can make it fail.
    """
    asked, fault = _asked(statements), None
    for candidate, lockstep in ((block, True), (asked, True), (block, False), (asked, False)):
        timeline = Timeline(statements, order, candidate, lockstep)
        if (fault := timeline.violated_dependence(statements)) is None:
            return timeline
    assert fault is not None
    raise dependence_error(
        fault,
        "which mapping.block would have computed only later",
        "Block only the indices along which no value flows, or leave mapping.block out.",
    )
