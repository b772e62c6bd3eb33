"""Turns the equations into a dataflow graph of operators on tiles.

`c(i,j,k) = c(i,j,k-1) + A[i,k] @ B[k,j]` gives two loads, a product, a sum, and a `Forward` for the
read of `c`. A variable is a `Forward` too, which merges the results of its cases. Common
subexpressions become one operator.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from cosmotron.ir.system import Expression, Read, affines, map_affines
from cosmotron.ops.operation import (
    Constant,
    Elementwise,
    Forward,
    Load,
    MatrixOperation,
    Operation,
    Parameter,
    Reduce,
    Store,
    TileType,
)
from cosmotron.poly.affine import Affine
from cosmotron.poly.sets import Map, Set, is_intricate, isl, union
from cosmotron.schedule.order import LoopOrder
from cosmotron.schedule.statements import EquationCase, Statements

# The drain takes a result from every PE in this many steps. It adds that time to the end of a run.
_STEPS_TO_DRAIN = 4


@dataclass(eq=False)
class Operator:
    """A node of the graph: one operation, with the sources of its operands."""

    name: str
    operation: Operation
    type: TileType
    points: Set
    """The iterations in which it runs."""
    phase: int
    comment: str
    """The text of the equations that it comes from."""
    subject: str
    """The variable or tensor whose tiles it computes or moves."""
    drain: bool = False
    """Whether it lies in the drain, which collects the PEs' results, and so exists only once."""
    ports: list[list[Operand]] = field(default_factory=list, repr=False)
    """For each operand, its sources. They exclude each other and cover `points`."""
    rate: int = 1
    """Tiles that it should take in one step."""

    def operands(self) -> Iterator[Operand]:
        return (operand for port in self.ports for operand in port)


@dataclass(frozen=True, eq=False)
class Operand:
    """An edge of the graph: at some of its points, an operator reads the result of `node`."""

    node: Operator
    source: Map
    """From each reading point to the point that it reads."""

    @cached_property
    def is_local(self) -> bool:
        """Whether the tile is made at the same point as it is read."""
        return is_identity(self.source)


def is_identity(source: Map) -> bool:
    """Whether every point reads itself."""
    return bool(source.is_subset(isl.Map.identity(source.get_space())))


def build_graph(statements: Statements, order: LoopOrder) -> list[Operator]:
    nodes = _GraphBuilder(statements, order).build()
    return _share_matrix_units(bypass_plain_forwards(nodes))


_Subscripts = tuple[Affine, ...]


class _SimilarOperators:
    """Operators that differ only in their subscripts, indexed to find common subexpressions."""

    def __init__(self) -> None:
        self._by_terms: dict[Hashable, dict[_Subscripts, Operator]] = {}

    def add(self, where: _Subscripts, node: Operator) -> None:
        self._by_terms.setdefault(tuple(at.terms for at in where), {})[where] = node

    def candidates(self, where: _Subscripts) -> Iterator[tuple[_Subscripts, Operator]]:
        """Those whose subscripts may equal these somewhere: `X[0]` may be `X[i]`, `X[i+1]` not."""
        for terms, nodes in self._by_terms.items():
            if terms != tuple(at.terms for at in where):
                yield from nodes.items()
            elif where in nodes:
                yield where, nodes[where]


class _GraphBuilder:
    def __init__(self, statements: Statements, order: LoopOrder) -> None:
        self.statements = statements
        self.universe = statements.universe
        self.order = order
        self.nodes: list[Operator] = []
        self.variables: dict[str, Operator] = {}
        self._known: dict[Hashable, _SimilarOperators] = {}

    def build(self) -> list[Operator]:
        cases, cases_of = self.statements.cases, self.statements.by_statement()
        for name, points in self.statements.points.items():
            if own := [case.equation for case in cases_of.get(name, ())]:
                variable, texts = own[0].name, "; ".join(equation.text for equation in own)
                tile, phase = self.statements.system.variables[variable], self.order.phase_of(name)
                self.variables[name] = Operator(
                    variable, Forward(), tile, points, phase, texts, variable, ports=[[]]
                )
        # General cases go first, so that `V[h,0,:]` at j = 0 finds `V[h,j,:]` and shares its unit.
        for case in sorted(cases, key=lambda case: equalities(case.points)):
            target = case.equation.target
            if isinstance(target, Store):
                reduces = target.reduces(self.universe.indices)
                value = self._expression(case.equation.value, case, drain=reduces)
                store = self._new(case, f"{target.tensor}_store", target, value.type, drain=True)
                store.ports = [[Operand(value, case.points.identity())]]
            else:
                value = self._expression(case.equation.value, case, drain=False)
                variable_node = self.variables[case.statement]
                variable_node.ports[0].append(Operand(value, case.points.identity()))
        return [*self.variables.values(), *self.nodes]

    def _new(
        self, case: EquationCase, name: str, operation: Operation, tile: TileType, drain: bool
    ) -> Operator:
        phase = self.order.phase_of(case.statement)
        rate = max(self._pes_with_results(case) // _STEPS_TO_DRAIN, 1) if drain else 1
        subject = operation.tensor if isinstance(operation, Load) else case.equation.name
        text = case.equation.text
        self.nodes.append(
            Operator(name, operation, tile, case.points, phase, text, subject, drain, rate=rate)
        )
        return self.nodes[-1]

    def _pes_with_results(self, case: EquationCase) -> int:
        """How many PEs hold different tiles of an output at one time."""
        mapping = self.statements.system.mapping
        used = {symbol for start in affines(case.equation.target) for symbol in start.symbols}
        return math.prod(n for i, n in zip(mapping.space, mapping.array, strict=True) if i in used)

    def _expression(self, expression: Expression, case: EquationCase, drain: bool) -> Operator:
        """The operator that gives an expression's value at the points of a case.

        With `drain`, it lies in the drain. Matrix operations and their operands never do.
        """
        operation = expression.operation
        drain = drain and not isinstance(operation, MatrixOperation)
        if isinstance(operation, Read):
            for name, source in self.statements.sources(operation, case.points).items():
                same_phase = self.variables[name].phase == self.order.phase_of(case.statement)
                if same_phase and is_identity(source) and case.points <= source.domain():
                    return self.variables[name]
        operands = [self._expression(operand, case, drain) for operand in expression.operands]
        node, where = self._find_or_add(expression, tuple(operands), case, drain)
        if isinstance(operation, Read):
            self._connect_read(node, replace(operation, point=where), case)
        else:
            node.ports = [[Operand(operand, node.points.identity())] for operand in operands]
        return node

    def _find_or_add(
        self,
        expression: Expression,
        operands: tuple[Operator, ...],
        case: EquationCase,
        drain: bool,
    ) -> tuple[Operator, tuple[Affine, ...]]:
        """An operator for this expression, and its subscripts.

        One that exists is extended to the case's points if it would give the same tiles there.
        """
        operation, indices = expression.operation, self.universe.indices
        where = affines(operation)
        # Its text tells 0.0 from -0.0, which compare equal.
        kind = repr(map_affines(operation, lambda _: Affine()))
        key = (kind, expression.type, operands, self.order.phase_of(case.statement), drain)
        mine = self.universe.map(where, indices).intersect_domain(case.points)
        for theirs, node in self._known.setdefault(key, _SimilarOperators()).candidates(where):
            if mine.is_subset(self.universe.map(theirs, indices)):
                points = union([node.points, case.points])
                if is_intricate(points):
                    # Only what has no operands can simply run at more points.
                    if operands or isinstance(operation, Read):
                        continue
                    points = self.universe.around(points)
                node.points = points
                return node, theirs
        name = _name(case.equation.name, operation)
        made = Forward() if isinstance(operation, Read) else operation
        node = self._new(case, name, made, expression.type, drain)
        self._known[key].add(where, node)
        return node, where

    def _connect_read(self, node: Operator, read: Read, case: EquationCase) -> None:
        """Connects the `Forward` that stands for a read to the statements that make its values."""
        sources = self.statements.sources(read, node.points)
        port = [Operand(self.variables[name], source) for name, source in sources.items()]
        # No output needs a point whose read finds nothing, so any tile will do there.
        missing = node.points
        for source in sources.values():
            missing = missing.subtract(source.domain()).coalesce()
        if not missing.is_empty():
            filler = self._new(case, f"{node.name}_unused", Constant(0.0), node.type, node.drain)
            filler.points = missing
            port.append(Operand(filler, missing.identity()))
        for earlier in node.operands():
            if isinstance(earlier.node.operation, Constant):
                self.nodes.remove(earlier.node)
        node.ports = [port]


def equalities(points: Set) -> int:
    return len(points.affine_hull().get_constraints())


def _name(owner: str, operation: object) -> str:
    match operation:
        case Read(variable=variable):
            return f"{variable}_read"
        case Load(tensor=name) | Parameter(name=name):
            return name
        case Elementwise(name=name):
            return f"{owner}_{name}"
        case Reduce(name=name):
            return f"{owner}_row{name}"
    return f"{owner}_{type(operation).__name__.lower()}"


class _Replacements:
    """Nodes whose readers read another node in their place."""

    def __init__(self) -> None:
        self._by: dict[Operator, Operator] = {}

    def add(self, old: Operator, new: Operator) -> None:
        self._by[old] = new

    def port(self, port: list[Operand]) -> list[Operand]:
        """The port with one operand for each node that it now reads."""
        sources: dict[Operator, list[Map]] = {}
        for operand in port:
            sources.setdefault(self._last(operand.node), []).append(operand.source)
        return [Operand(node, union(parts)) for node, parts in sources.items()]

    def apply(self, nodes: list[Operator]) -> list[Operator]:
        """The nodes that remain."""
        if self._by:
            nodes = [node for node in nodes if node not in self._by]
            for node in nodes:
                node.ports = [self.port(port) for port in node.ports]
        return nodes

    def _last(self, node: Operator) -> Operator:
        passed = []
        while node in self._by:
            passed.append(node)
            node = self._by[node]
        self._by |= dict.fromkeys(passed, node)
        return node


def bypass_plain_forwards(nodes: list[Operator]) -> list[Operator]:
    """Removes each `Forward` that has one local source. Its readers read that source."""
    bypassed = _Replacements()
    for node in nodes:
        if isinstance(node.operation, Forward):
            first, *others = node.ports[0] = bypassed.port(node.ports[0])
            if not others and first.is_local and first.node.phase == node.phase:
                bypassed.add(node, first.node)
    return bypassed.apply(nodes)


def _share_matrix_units(nodes: list[Operator]) -> list[Operator]:
    """Merges matrix operators of one kind and shape that never run at the same point."""
    units: dict[Hashable, list[Operator]] = {}
    shared = _Replacements()
    for node in [node for node in nodes if isinstance(node.operation, MatrixOperation)]:
        like = units.setdefault(_signature(node), [])
        unit = next((unit for unit in like if unit.points.is_disjoint(node.points)), None)
        if unit is None:
            like.append(node)
            continue
        unit.points = union([unit.points, node.points])
        unit.comment += f"; {node.comment}"
        unit.ports = [mine + theirs for mine, theirs in zip(unit.ports, node.ports, strict=True)]
        shared.add(node, unit)
    return shared.apply(nodes)


def _signature(node: Operator) -> Hashable:
    return node.operation, node.type, node.phase, tuple(port[0].node.type for port in node.ports)
