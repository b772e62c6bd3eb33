"""Replaces variables that only hand a memory tile from point to point by reads of that tile."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

import networkx

from cosmotron.affine import Affine, Condition
from cosmotron.integer_sets import Set, Universe, isl, union
from cosmotron.lang.system import Equation, Expression, Read, System
from cosmotron.ops.operation import Load


@dataclass(frozen=True)
class _Case:
    equation: Equation
    points: Set
    """Where this equation, and no earlier one, applies."""

    @property
    def operation(self) -> object:
        return self.equation.value.operation


def resolve_copies(system: System) -> tuple[System, dict[str, str]]:
    """An equivalent system without copy chains, and `shift` or `broadcast` for their tensors.

    A chain is resolved only where that is proved for every size; anything else is left as it is.
    """
    groups = _copy_groups(system)
    if not groups:
        return system, {}
    resolver = _Resolver(system)
    broadcasting = {c.equation.name for c in resolver.cases if resolver.is_broadcast(c)}
    resolved: list[str] = []
    moves: dict[str, str] = {}
    for group in groups:
        if (load := resolver.common_load(group)) is None:
            continue
        resolver.substitute(group, load)
        resolved += group
        if broadcasting.intersection(group):
            moves[load.tensor] = "broadcast"
        moves.setdefault(load.tensor, "shift")

    equations = [case.equation for case in resolver.cases]
    reads = (part.operation for equation in equations for part in equation.value.walk())
    unread = set(resolved) - {read.variable for read in reads if isinstance(read, Read)}
    return replace(
        system,
        variables={name: type for name, type in system.variables.items() if name not in unread},
        equations=tuple(equation for equation in equations if equation.target not in unread),
    ), moves


def _copy_groups(system: System) -> list[list[str]]:
    """The variables that compute nothing, grouped where they copy each other, sources first."""
    graph: networkx.DiGraph[str] = networkx.DiGraph()
    graph.add_nodes_from(system.variables)
    computed = set()
    for equation in system.equations:
        operation = equation.value.operation
        if isinstance(equation.target, str) and isinstance(operation, Read):
            graph.add_edge(operation.variable, equation.target)
        elif isinstance(equation.target, str) and not isinstance(operation, Load):
            computed.add(equation.target)
    graph.remove_nodes_from(computed.union(*(networkx.descendants(graph, v) for v in computed)))
    groups = networkx.condensation(graph)
    members = {node: sorted(groups.nodes[node]["members"]) for node in groups}
    order = networkx.lexicographical_topological_sort(groups, key=lambda node: members[node][0])
    return [members[node] for node in order]


class _Resolver:
    def __init__(self, system: System) -> None:
        self.universe = Universe(system)
        self.indices = tuple(system.indices)
        self.defined: dict[str, Set] = {}
        self.cases: list[_Case] = []
        for equation in system.equations:
            points = self._where(equation.guard).intersect(self.universe.domain)
            if isinstance(equation.target, str):
                earlier = self.defined.get(equation.target, isl.Set.empty(points.get_space()))
                self.defined[equation.target] = union([earlier, points])
                points = points.subtract(earlier)
            self.cases.append(_Case(equation, points))

    def is_broadcast(self, case: _Case) -> bool:
        """Whether points with different values of an index read one constant coordinate."""
        return isinstance(case.operation, Read) and any(
            coordinate.symbols.isdisjoint(self.indices)
            and not self._equal(case.points, Affine.of(index), coordinate)
            for index, coordinate in zip(self.indices, case.operation.point, strict=True)
        )

    def common_load(self, group: Sequence[str]) -> Load | None:
        """The one access that gives every variable of a group, by induction along its copies."""
        cases = [c for c in self.cases if c.equation.target in group and not c.points.is_empty()]
        bases = [(c, c.operation) for c in cases if isinstance(c.operation, Load)]
        copies = [(c, c.operation) for c in cases if isinstance(c.operation, Read)]
        kinds = {
            (load.tensor, *((window.length, window.fill) for window in load.windows))
            for _, load in bases
        }
        if len(kinds) != 1 or any(read.variable not in group for _, read in copies):
            return None
        if not all(self._is_defined(c.points, read) for c, read in copies) or self._loops(copies):
            return None

        def fits(start: Affine, axis: int) -> bool:
            return all(
                self._equal(case.points, start, load.windows[axis].start) for case, load in bases
            ) and all(self._equal(c.points, start, self._at(start, read)) for c, read in copies)

        first = bases[0][1]
        reads = [read for _, read in copies]
        windows = []
        for axis, window in enumerate(first.windows):
            guesses = (
                guess
                for case, load in bases
                for guess in self._generalised(load.windows[axis].start, case.points, reads)
            )
            if (start := next((guess for guess in guesses if fits(guess, axis)), None)) is None:
                return None
            windows.append(replace(window, start=start))
        return Load(first.tensor, tuple(windows))

    def substitute(self, group: Sequence[str], load: Load) -> None:
        """Gives each variable of the group one equation, and inlines the reads that are safe."""

        def inlined(value: Expression, points: Set) -> Expression:
            read = value.operation
            if isinstance(read, Read) and read.variable in group and self._is_defined(points, read):
                windows = tuple(replace(w, start=self._at(w.start, read)) for w in load.windows)
                return replace(value, operation=Load(load.tensor, windows))
            return replace(value, operands=tuple(inlined(part, points) for part in value.operands))

        cases = []
        for case in self.cases:
            equation = case.equation
            if equation.target not in group:
                value = inlined(equation.value, case.points)
                cases.append(_Case(replace(equation, value=value), case.points))
                continue
            own = [c.equation for c in self.cases if c.equation.target == equation.target]
            if equation is own[0]:
                guard = reduce(or_, (each.guard for each in own))
                value = replace(equation.value, operation=load)
                merged = replace(equation, guard=guard, value=value)
                cases.append(_Case(merged, self.defined[equation.name]))
        self.cases = cases

    def _generalised(self, start: Affine, points: Set, reads: Sequence[Read]) -> Iterator[Affine]:
        """Expressions that equal `start` on a base case's points, the unchanged one first.

        Each adds a multiple of something that is zero there, so as to cancel one copy's step:
        `X[i]` at `k == 0`, copied from `(i+1, k-1)`, becomes `X[i+k]`.
        """
        yield start
        guesses = [start]
        (equalities,) = self.universe.condition(
            isl.Set.from_basic_set(points.affine_hull()), self.indices
        ).clauses
        for zero in (constraint.expression for constraint in equalities if constraint.equality):
            for guess in list(guesses):
                for read in reads:
                    step = self._at(zero, read) - zero
                    factor = _ratio(self._at(guess, read) - guess, step)
                    if factor and (adjusted := guess - zero * factor) not in guesses:
                        guesses.append(adjusted)
                        yield adjusted

    def _loops(self, copies: Sequence[tuple[_Case, Read]]) -> bool:
        """Whether some value may be a copy of itself. isl's closure errs on the side of yes."""
        if not copies:
            return False
        names = {name: f"v{number}" for number, name in enumerate(self.defined)}
        steps = union(
            isl.UnionMap.from_map(
                self.universe.map(read.point, self.indices)
                .intersect_domain(case.points)
                .set_tuple_name(isl.dim_type.in_, names[case.equation.name])
                .set_tuple_name(isl.dim_type.out, names[read.variable])
            )
            for case, read in copies
        )
        closure, _ = steps.transitive_closure()
        return not closure.intersect(steps.domain().identity()).is_empty()

    def _where(self, condition: Condition) -> Set:
        return self.universe.set(condition, self.indices)

    def _equal(self, points: Set, left: Affine, right: Affine) -> bool:
        return left == right or bool(points.is_subset(self._where(Condition.equal(left, right))))

    def _at(self, value: Affine, read: Read) -> Affine:
        return value.substitute(dict(zip(self.indices, read.point, strict=True)))

    def _is_defined(self, points: Set, read: Read) -> bool:
        sources = points.apply(self.universe.map(read.point, self.indices))
        return bool(sources.is_subset(self.defined[read.variable]))


def _ratio(value: Affine, unit: Affine) -> int | None:
    """The integer by which `unit` must be multiplied to match `value`'s leading part."""
    if unit.terms:
        atom, coefficient = unit.terms[0]
        return dict(value.terms).get(atom, 0) // coefficient
    return value.constant // unit.constant if unit.constant else None
