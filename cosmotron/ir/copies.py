"""Replaces variables that only hand a memory tile from point to point by reads of that tile.

Systolic equations often say `a(i,0,k) = A[i,k]` and `a(i,j,k) = a(i,j-1,k)`. Such a copy chain
gives `A[i,k]` at every point. Written that way, the scheduler is free to choose its route.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

import networkx

from cosmotron.errors import Position
from cosmotron.ir.memory_tiles import absorb_transposes, load_of, with_load
from cosmotron.ir.system import Equation, Expression, Read, System, map_affines
from cosmotron.ir.universe import Universe
from cosmotron.ops.operation import Load
from cosmotron.poly.affine import Affine, Condition
from cosmotron.poly.sets import Set, is_intricate, isl, union


@dataclass(frozen=True, eq=False)
class _Case:
    number: int
    equation: Equation
    points: Set
    """Where this equation, and no earlier one, applies."""

    @property
    def operation(self) -> object:
        return self.equation.value.operation


@dataclass(frozen=True)
class _Chain:
    """Cases that all give one memory tile."""

    cases: list[_Case]
    load: Load
    value: Expression
    """That read, transposed if the chain starts so."""


def resolve_copies(system: System, *, rings: bool = False) -> tuple[System, dict[str, str]]:
    """An equivalent system without copy chains, and `shift` or `broadcast` for their tensors.

    A chain is resolved only where that is proved for every size; anything else is left as it is.
    So is a chain that passes tiles round the array, unless `rings` is set: no memory read takes
    that route.
    """
    if not _copy_groups(system):
        return system, {}
    resolver = _Resolver(system)
    groups = _copy_groups(system, resolver.intricate)
    broadcasting = {c.equation.name for c in resolver.cases if resolver.is_broadcast(c)}
    resolved: list[str] = []
    moves: dict[str, str] = {}
    for group in groups:
        chain = resolver.chain(group)
        if chain is None or (not rings and _is_ring(chain, system)):
            continue
        resolver.substitute(chain)
        resolved += group
        if broadcasting.intersection(group):
            moves[chain.load.tensor] = "broadcast"
        moves.setdefault(chain.load.tensor, "shift")

    equations = [case.equation for case in resolver.cases]
    reads = (part.operation for equation in equations for part in equation.value.walk())
    unread = set(resolved) - {read.variable for read in reads if isinstance(read, Read)}
    return replace(
        system,
        variables={name: type for name, type in system.variables.items() if name not in unread},
        equations=tuple(equation for equation in equations if equation.target not in unread),
    ), moves


def _is_ring(chain: _Chain, system: System) -> bool:
    """Whether the tile moves along a space index that its subscripts divide."""
    divided = {s for window in chain.load.windows for s in window.start.divided_symbols}
    return any(
        index in divided and index in system.mapping.space and at != Affine.of(index)
        for case in chain.cases
        if isinstance(case.operation, Read)
        for index, at in zip(system.indices, case.operation.point, strict=True)
    )


def _copy_groups(system: System, excluded: Collection[str] = ()) -> list[list[str]]:
    """The variables that compute nothing, grouped where they copy each other, sources first."""
    graph: networkx.DiGraph[str] = networkx.DiGraph()
    graph.add_nodes_from(system.variables)
    computed = set(excluded)
    for equation in system.equations:
        operation = equation.value.operation
        if isinstance(equation.target, str) and isinstance(operation, Read):
            graph.add_edge(operation.variable, equation.target)
        elif isinstance(equation.target, str) and load_of(equation.value) is None:
            computed.add(equation.target)
    graph.remove_nodes_from([v for layer in networkx.bfs_layers(graph, computed) for v in layer])
    groups = networkx.condensation(graph)
    members = {node: sorted(groups.nodes[node]["members"]) for node in groups}
    order = networkx.lexicographical_topological_sort(groups, key=lambda node: members[node][0])
    return [members[node] for node in order]


class _Resolver:
    """Proves that chains are reads from memory, and rewrites the equations one chain at a time."""

    def __init__(self, system: System) -> None:
        self.universe = Universe(system)
        self.indices = tuple(system.indices)
        self.defined: dict[str, Set] = {}
        self.intricate: set[str] = set()
        """Variables whose later cases keep the points that earlier ones take from them."""
        self._cases: dict[int, _Case] = {}
        self._writers: dict[object, list[int]] = defaultdict(list)
        self._readers: dict[str, set[int]] = defaultdict(set)
        for number, equation in enumerate(system.equations):
            self._cases[number] = _Case(number, equation, self._own_points(equation))
            self._writers[equation.target].append(number)
            for part in equation.value.walk():
                if isinstance(part.operation, Read):
                    self._readers[part.operation.variable].add(number)
        self._unvisited = set(self._cases)

    @property
    def cases(self) -> Collection[_Case]:
        return self._cases.values()

    def _own_points(self, equation: Equation) -> Set:
        points = self._where(equation.guard).intersect(self.universe.domain)
        if not isinstance(name := equation.target, str) or name in self.intricate:
            return points
        earlier = self.defined.get(name, isl.Set.empty(points.get_space()))
        self.defined[name] = union([earlier, points])
        points = points.subtract(earlier)
        if is_intricate(earlier) or is_intricate(points.coalesce()):
            self.intricate.add(name)
        return points

    def is_broadcast(self, case: _Case) -> bool:
        """Whether points with different values of an index read one constant coordinate."""
        return isinstance(case.operation, Read) and any(
            coordinate.symbols.isdisjoint(self.indices)
            and not self._equal(case.points, Affine.of(index), coordinate)
            for index, coordinate in zip(self.indices, case.operation.point, strict=True)
        )

    def chain(self, group: Sequence[str]) -> _Chain | None:
        """The cases of these variables as one read from memory, if they are one.

        Leading cases that load another tile are left out, provided that nothing copies them.
        """
        cases = [self._cases[n] for n in sorted(n for name in group for n in self._writers[name])]
        while (chain := self._common_read(cases)) is None:
            if len(cases) == 1 or load_of(cases[0].equation.value) is None:
                return None
            cases = cases[1:]
        return chain

    def _common_read(self, cases: list[_Case]) -> _Chain | None:
        """The one read from memory that gives all these cases, if there is one.

        The proof is by induction. The subscripts must be those of each case that loads, and must be
        the same at both ends of each copy.
        """
        live = [case for case in cases if not case.points.is_empty()]
        bases = [(c, load) for c in live if (load := load_of(c.equation.value))]
        copies = [(c, c.operation) for c in live if isinstance(c.operation, Read)]
        kinds = {
            with_load(case.equation.value, map_affines(load, lambda _: Affine()))
            for case, load in bases
        }
        if len(kinds) != 1 or not all(self._finds(c.points, read, cases) for c, read in copies):
            return None

        def fits(start: Affine, axis: int) -> bool:
            return all(
                self._equal(case.points, start, load.windows[axis].start) for case, load in bases
            ) and all(self._equal(c.points, start, self._at(start, read)) for c, read in copies)

        example, first = bases[0]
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
        common = Load(first.tensor, tuple(windows))
        chain = _Chain(cases, common, with_load(example.equation.value, common))
        return None if self._loops(copies) else chain

    def substitute(self, chain: _Chain) -> None:
        """Gives each variable of the chain one equation, and inlines the reads that are safe."""

        def inlined(value: Expression, points: Set) -> Expression:
            read = value.operation
            if isinstance(read, Read) and self._finds(points, read, chain.cases):
                there = map_affines(chain.load, lambda start: self._at(start, read))
                return _placed(with_load(chain.value, there), value.position)
            operands = tuple(inlined(part, points) for part in value.operands)
            return absorb_transposes(replace(value, operands=operands))

        names = dict.fromkeys(case.equation.name for case in chain.cases)
        # Every product absorbs its transposes once; after that only the chain's readers change.
        readers = self._unvisited.union(*(self._readers[name] for name in names))
        self._unvisited = set()
        for number in readers.difference(case.number for case in chain.cases):
            if case := self._cases.get(number):
                value = inlined(case.equation.value, case.points)
                self._cases[number] = replace(case, equation=replace(case.equation, value=value))
        for name in names:
            first, *others = own = [case for case in chain.cases if case.equation.name == name]
            guard = reduce(or_, (each.equation.guard for each in own))
            value = _placed(chain.value, first.equation.value.position)
            merged = replace(first.equation, guard=guard, value=value)
            self._cases[first.number] = _Case(first.number, merged, union(c.points for c in own))
            for case in others:
                del self._cases[case.number]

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
        if not copies or any(
            all(_steps_back(read.point[dim], index) for _, read in copies)
            for dim, index in enumerate(self.indices)
        ):
            return False
        ends = (name for case, read in copies for name in (case.equation.name, read.variable))
        names = {name: f"v{number}" for number, name in enumerate(dict.fromkeys(ends))}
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
        """An expression in the indices, at the point that a read refers to."""
        return value.substitute(dict(zip(self.indices, read.point, strict=True)))

    def _finds(self, points: Set, read: Read, cases: Sequence[_Case]) -> bool:
        """Whether one of these cases defines the value at each point that reads it."""
        own = [case.points for case in cases if case.equation.target == read.variable]
        if not own:
            return False
        sources = points.apply(self.universe.map(read.point, self.indices))
        return bool(sources.is_subset(union(own)))


def _steps_back(at: Affine, index: str) -> bool:
    step = at - Affine.of(index)
    return not step.terms and step.constant < 0


def _placed(value: Expression, position: Position) -> Expression:
    operands = tuple(_placed(operand, position) for operand in value.operands)
    return replace(value, operands=operands, position=position)


def _ratio(value: Affine, unit: Affine) -> int | None:
    """The integer by which `unit` must be multiplied to match `value`'s leading part."""
    if unit.terms:
        atom, coefficient = unit.terms[0]
        return dict(value.terms).get(atom, 0) // coefficient
    return value.constant // unit.constant if unit.constant else None
