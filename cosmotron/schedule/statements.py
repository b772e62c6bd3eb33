"""Where each equation applies, and where its value can be needed."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import networkx as nx

from cosmotron.affine import Affine
from cosmotron.integer_sets import Map, Set, Universe, isl, union
from cosmotron.lang.system import Equation, Expression, Read, System, affines, tile_count
from cosmotron.ops.operation import Store

# A closure in more pieces than this costs more in guards than it saves in work.
_MOST_CLOSURE_PIECES = 4


@dataclass(eq=False)
class Case:
    """An equation and the points at which the hardware evaluates it."""

    statement: str
    """The variable that it defines. An output equation, or one set apart, has a name of its own."""
    equation: Equation
    points: Set

    def reads(self) -> Iterator[tuple[Expression, Read]]:
        for part in self.equation.value.walk():
            if isinstance(part.operation, Read):
                yield part, part.operation


@dataclass(frozen=True, eq=False)
class Dependence:
    case: Case
    expression: Expression
    read: Read
    producer: str
    """The statement whose values it reads."""
    source: Map
    """From each reading point to the point that it reads."""

    def __str__(self) -> str:
        counts = {s for at in self.read.point for s in at.symbols if s.endswith(tile_count(""))}
        as_written = dict.fromkeys(counts, Affine.of("last") + 1)
        point = (str(at.substitute(as_written)) for at in self.read.point)
        return f"{self.read.variable}({', '.join(point)})"


class Statements:
    """The equations with their points.

    The points include every one that an output needs. Exact demand would take a transitive
    closure, so they may include others, whose values go nowhere.
    """

    def __init__(self, system: System, universe: Universe) -> None:
        self.system = system
        self.universe = universe
        self._nowhere = isl.Set.empty(universe.domain.get_space())
        self.points: dict[str, Set] = dict.fromkeys(system.variables, self._nowhere)
        """Where each statement but the outputs is computed."""
        self._makers = {name: [name] for name in system.variables}
        self._written: dict[str, Set] = {}
        self.cases = [self._case(n, equation) for n, equation in enumerate(system.equations)]
        self._prune()
        self.cases = [case for case in self.cases if not case.points.is_empty()]
        self.dependences = self._dependences()

    def sources(self, read: Read, points: Set) -> dict[str, Map]:
        """The parts of a read that find a value, by the statement that makes it."""
        function = self.universe.map(read.point, self.universe.indices).intersect_domain(points)
        parts = {
            name: function.intersect_range(self.points[name])
            for name in self._makers[read.variable]
        }
        return {name: part for name, part in parts.items() if not part.is_empty()}

    def set_apart(self, names: Collection[str]) -> bool:
        """Makes each equation of these statements a statement, which can get loops of its own.

        Tells whether that changed anything.
        """
        before = len(self.points)
        for name in names:
            cases = [case for case in self.cases if case.statement == name]
            if len(cases) > 1:
                for number, case in enumerate(cases):
                    case.statement = f"{name}({number})"
                    self.points[case.statement] = case.points
                self._makers[name] = [case.statement for case in cases]
                del self.points[name]
        self.dependences = self._dependences()
        return len(self.points) > before

    def drop(self, statement: str, points: Set) -> bool:
        """Leaves a statement undefined at some points. Tells whether it had any of them."""
        if self.points[statement].is_disjoint(points):
            return False
        self.points[statement] = self.points[statement].subtract(points).coalesce()
        for case in self.cases:
            if case.statement == statement:
                case.points = case.points.subtract(points).coalesce()
        self.cases = [case for case in self.cases if not case.points.is_empty()]
        self.dependences = self._dependences()
        return True

    def _dependences(self) -> list[Dependence]:
        return [
            Dependence(case, part, read, producer, source)
            for case in self.cases
            for part, read in case.reads()
            for producer, source in self.sources(read, case.points).items()
        ]

    def _case(self, number: int, equation: Equation) -> Case:
        universe = self.universe
        points = universe.domain.intersect(universe.set(equation.guard, universe.indices))
        target = equation.target
        if isinstance(target, Store):
            case = Case(f"{target.tensor}[{number}]", equation, points)
            case.points = self._holding_points(case, target)
            return case
        own = points.subtract(self.points[target]).coalesce()
        self.points[target] = union([self.points[target], points])
        return Case(target, equation, own)

    def _holding_points(self, case: Case, store: Store) -> Set:
        """One point for each tile that an output equation writes: where its value lies."""
        universe, indices = self.universe, self.universe.indices
        tile = universe.map(affines(store), indices)
        points = case.points
        if store.tensor in self._written:
            earlier = self._written[store.tensor]
            points = points.subtract(tile.intersect_range(earlier).domain())
            self._written[store.tensor] = earlier.union(points.apply(tile))
        else:
            self._written[store.tensor] = points.apply(tile)

        mentioned = self.system.mentioned(case.equation)
        anchors = [
            [
                Affine.of(i) if i in mentioned else at
                for i, at in zip(indices, read.point, strict=True)
            ]
            for _, read in case.reads()
        ] or [[Affine.of(i if i in mentioned else 0) for i in indices]]
        latest = union(universe.map(anchor, indices) for anchor in anchors).lexmax()
        return points.apply(latest).intersect(universe.box).coalesce()

    def _prune(self) -> None:
        """One backward pass from the outputs, a group of mutually recursive variables at a time."""
        graph: nx.DiGraph = nx.DiGraph()
        graph.add_nodes_from(case.statement for case in self.cases)
        graph.add_edges_from(
            (case.statement, read.variable) for case in self.cases for _, read in case.reads()
        )
        groups = nx.condensation(graph)
        wanted = dict.fromkeys(self.points, self._nowhere)
        for group in nx.topological_sort(groups):
            members = groups.nodes[group]["members"]
            cases = [case for case in self.cases if case.statement in members]
            variables = [name for name in self.points if name in members]
            if all(wanted[name].is_empty() for name in variables):
                self.points |= dict.fromkeys(variables, self._nowhere)
            elif len(variables) == 1:
                self.points[variables[0]] = self._closure(variables[0], cases, wanted[variables[0]])
            for case in cases:
                if case.statement in self.points:
                    case.points = case.points.intersect(self.points[case.statement]).coalesce()
                for _, read in case.reads():
                    for name, source in self.sources(read, case.points).items():
                        wanted[name] = union([wanted[name], source.range()])

    def _closure(self, variable: str, cases: list[Case], wanted: Set) -> Set:
        steps = [
            source
            for case in cases
            for _, read in case.reads()
            if read.variable == variable
            for source in self.sources(read, case.points).values()
        ]
        if not steps:
            return wanted
        if len(steps) == 1:
            closure, exact = steps[0].transitive_closure()
            reached = union([wanted, wanted.apply(closure)])
            if exact and reached.n_basic_set() <= _MOST_CLOSURE_PIECES:
                return reached
        return self.points[variable]
