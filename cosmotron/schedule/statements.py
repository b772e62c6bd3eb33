"""Finds the points at which each equation is evaluated, and the dependences between them.

A statement is what the scheduler orders as a whole: a variable with all its equations, or one
output equation. The equations of a variable are its cases.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

import networkx as nx

from cosmotron.ir.system import Equation, Expression, Read, System, affines, map_affines, tile_count
from cosmotron.ir.universe import Universe
from cosmotron.ops.operation import Store
from cosmotron.poly.affine import Affine
from cosmotron.poly.sets import Map, Set, is_intricate, isl, union
from cosmotron.poly.unimodular import Unimodular
from cosmotron.schedule.cascades import cascaded
from cosmotron.schedule.effort import remainder

# A closure in more pieces than this costs more in guards than it saves in work.
_MOST_CLOSURE_PIECES = 4


@dataclass(eq=False)
class EquationCase:
    """An equation and the points at which the hardware evaluates it."""

    statement: str
    """The variable that it defines. An output equation, or a split case, has a name of its own."""
    equation: Equation
    points: Set
    runs_at: Mapping[str, Affine] = field(default_factory=dict)
    """After a skew, each loop's index in terms of the spec's. The rest is in the loops' terms."""

    def reads(self) -> Iterator[tuple[Expression, Read]]:
        for part in self.equation.value.walk():
            if isinstance(part.operation, Read):
                yield part, part.operation


@dataclass(frozen=True, eq=False)
class Dependence:
    """One read in an equation, as far as it finds values that one statement makes."""

    case: EquationCase
    expression: Expression
    read: Read
    producer: str
    """The statement whose values it reads."""
    source: Map
    """From each reading point to the point that it reads."""

    def __str__(self) -> str:
        """The read as a spec would write it, such as `c(i, j, last)`."""
        point = [at.substitute(self.case.runs_at) for at in self.read.point]
        counts = {s for at in point for s in at.symbols if s.endswith(tile_count(""))}
        as_written = dict.fromkeys(counts, Affine.of("last") + 1)
        return f"{self.read.variable}({', '.join(str(at.substitute(as_written)) for at in point)})"


class Statements:
    """The equations with their points.

    The points include every one that an output needs. Exact demand would take a transitive
    closure, so they may include others, whose values go nowhere. Unless `exact` is set, they
    include more of those wherever that keeps a set of points from growing intricate.
    """

    def __init__(self, system: System, universe: Universe, *, exact: bool = True) -> None:
        self._exact, self._declared = exact, system.variables
        self.system = system = system if exact else cascaded(system, universe)
        self.widened = system.variables is not self._declared
        """Whether `exact` would have given other points."""
        self.universe = universe
        self._nowhere = isl.Set.empty(universe.domain.get_space())
        self.points: dict[str, Set] = dict.fromkeys(system.variables, self._nowhere)
        """Where each statement but the outputs is computed."""
        self._makers = {name: [name] for name in system.variables}
        self._written: dict[str, Set] = {}
        self.skew: Mapping[str, Unimodular] = {}
        """For each statement, from the spec's indices to the loops'. Empty if they are the same."""
        self.cases = [self._case(n, equation) for n, equation in enumerate(system.equations)]
        self._prune()
        self.cases = [case for case in self.cases if not case.points.is_empty()]
        self.dependences = self._dependences()

    def by_statement(self) -> dict[str, list[EquationCase]]:
        cases: dict[str, list[EquationCase]] = {}
        for case in self.cases:
            cases.setdefault(case.statement, []).append(case)
        return cases

    def sources(self, read: Read, points: Set) -> dict[str, Map]:
        """For each statement that a read finds values of: the map from reader to value."""
        function = self.universe.map(read.point, self.universe.indices).intersect_domain(points)
        parts = {
            name: self._to_loops(function, name).intersect_range(self.points[name])
            for name in self._makers[read.variable]
        }
        return {name: part for name, part in parts.items() if not part.is_empty()}

    def _to_loops(self, function: Map, statement: str) -> Map:
        """A map to a statement's points as the spec counts them, as one to those of the loops."""
        return (
            function.apply_range(self._skewing(statement)) if statement in self.skew else function
        )

    def _skewing(self, statement: str) -> Map:
        return self.universe.map(self.skew[statement].forward.values(), self.universe.indices)

    def apply_skew(self, changes: Mapping[str, Unimodular]) -> None:
        """Moves each statement to its new points. A `Read` still names a point of the spec."""
        self.skew, self.universe = changes, self.universe.holding(changes.values())
        for case in self.cases:
            change = changes[case.statement]
            case.equation = _substituted(case.equation, change.backward)
            case.points = case.points.apply(self._skewing(case.statement))
            case.runs_at = change.forward
        for name in changes.keys() & self.points.keys():
            self.points[name] = self.points[name].apply(self._skewing(name))
        self.dependences = self._dependences()

    def split_cases(self, names: Collection[str]) -> bool:
        """Makes each case of these statements a statement, which can get loops of its own.

        Returns whether that changed anything.
        """
        before, cases_of = len(self.points), self.by_statement()
        for name in names:
            cases = cases_of.get(name, [])
            if len(cases) > 1:
                for number, case in enumerate(cases):
                    case.statement = f"{name}({number})"
                    self.points[case.statement] = case.points
                makers = self._makers[cases[0].equation.name]
                makers.remove(name)
                makers += [case.statement for case in cases]
                del self.points[name]
        self.dependences = self._dependences()
        return len(self.points) > before

    def split_points(self, case: EquationCase, points: Set) -> None:
        """Makes a statement of a case at some of its points, and another of it at the rest."""
        part = replace(case, points=points.coalesce())
        case.points = case.points.subtract(points).coalesce()
        self.cases.insert(self.cases.index(case), part)
        self.split_cases([case.statement])

    def drop(self, points: Mapping[str, Set]) -> bool:
        """Leaves statements undefined at these points. Returns whether that changed anything."""
        lost = {name: at for name, at in points.items() if not self.points[name].is_disjoint(at)}
        if not lost:
            return False
        self.points |= {
            name: self.points[name].subtract(at).coalesce() for name, at in lost.items()
        }
        for case in self.cases:
            if case.statement in lost:
                case.points = case.points.subtract(lost[case.statement]).coalesce()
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

    def _case(self, number: int, equation: Equation) -> EquationCase:
        """The equation at those points of its guard that no earlier equation has taken."""
        points = self.universe.where(equation.guard)
        target = equation.target
        if isinstance(target, Store):
            case = EquationCase(f"{target.tensor}[{number}]", equation, points)
            case.points = self._store_points(case, target)
            return case
        own = remainder(points, self.points[target], equation).coalesce()
        self.points[target] = union([self.points[target], points])
        return EquationCase(target, equation, own)

    def _store_points(self, case: EquationCase, store: Store) -> Set:
        """One point for each tile that an output equation writes.

        It is the point at which the value is made, so that the value need not travel to be stored.
        For `C[i,j] = c(i,j,last)` these are the points (i, j, last).
        """
        universe, indices = self.universe, self.universe.indices
        tile = universe.map(affines(store), indices)
        points = case.points
        read = case.equation.value.operation
        # The stores of a cascade write the same value wherever they overlap.
        if not isinstance(read, Read) or read.variable in self._declared:
            if (earlier := self._written.get(store.tensor)) is not None:
                points = remainder(points, tile.intersect_range(earlier).domain(), case.equation)
            tiles = points.apply(tile)
            self._written[store.tensor] = tiles if earlier is None else earlier.union(tiles)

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
        """Removes the points whose values no output needs.

        It works backward from the outputs, one group of mutually recursive variables at a time. A
        group of several variables is kept whole if any of it is needed.
        """
        graph: nx.DiGraph = nx.DiGraph()
        graph.add_nodes_from(case.statement for case in self.cases)
        graph.add_edges_from(
            (case.statement, read.variable) for case in self.cases for _, read in case.reads()
        )
        groups = nx.condensation(graph)
        wanted = dict.fromkeys(self.points, self._nowhere)
        cases_in: dict[int, list[EquationCase]] = {group: [] for group in groups}
        for case in self.cases:
            cases_in[groups.graph["mapping"][case.statement]].append(case)
        for group in nx.topological_sort(groups):
            cases = cases_in[group]
            variables = [name for name in groups.nodes[group]["members"] if name in self.points]
            if all(wanted[name].is_empty() for name in variables):
                self.points |= dict.fromkeys(variables, self._nowhere)
            elif len(variables) == 1:
                self.points[variables[0]] = self._closure(variables[0], cases, wanted[variables[0]])
            for case in cases:
                if case.statement in self.points:
                    case.points = case.points.intersect(self.points[case.statement]).coalesce()
                for _, read in case.reads():
                    for name, source in self.sources(read, case.points).items():
                        wanted[name] = self._simple(name, union([wanted[name], source.range()]))

    def _simple(self, variable: str, wanted: Set) -> Set:
        """The points at which to compute a variable that is wanted at these."""
        if self._exact or (variable in self._declared and not is_intricate(wanted)):
            return wanted
        self.widened = True
        return self.universe.around(wanted).intersect(self.points[variable])

    def _closure(self, variable: str, cases: list[EquationCase], wanted: Set) -> Set:
        """The wanted points of a variable, and those that they read, directly or not.

        Where isl cannot give that set exactly and in a few pieces, all its points are kept.
        """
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


def _substituted(equation: Equation, values: Mapping[str, Affine]) -> Equation:
    def change(value: Affine) -> Affine:
        return value.substitute(values)

    def changed(part: Expression) -> Expression:
        operands = tuple(map(changed, part.operands))
        return replace(part, operation=map_affines(part.operation, change), operands=operands)

    target, guard = map_affines(equation.target, change), equation.guard.substitute(values)
    return replace(equation, target=target, guard=guard, value=changed(equation.value))
