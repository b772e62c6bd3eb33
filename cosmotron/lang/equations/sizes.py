"""The values of sizes, some of which are expressions in others."""

import operator
from collections.abc import Callable, Mapping
from graphlib import CycleError, TopologicalSorter

from cosmotron.errors import CosmotronError, suggest
from cosmotron.inputs.located import Located
from cosmotron.ir.system import MAX_SIZE
from cosmotron.lang.equations.syntax import Syntax, parse_expression

_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
    "//": operator.floordiv,
    "%": operator.mod,
}


class SizeTable:
    """The `sizes` of a spec: numbers, and formulas in dependence order."""

    def __init__(self, declared: Mapping[str, int | str], node: Located) -> None:
        self.node = node
        self.given = {name: v for name, v in declared.items() if isinstance(v, int)}
        formulas = {n: parse_expression(node.at(n)) for n in declared if n not in self.given}
        for formula in formulas.values():
            for part in formula.walk():
                if part.kind == "name" and part.text not in declared:
                    raise part.error(f"unknown size '{part.text}'", suggest(part.text, declared))
        graph = {name: formula.names() for name, formula in formulas.items()}
        try:
            order = list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            cycle = error.args[1]
            cause = f"sizes are defined in a circle: {' -> '.join(cycle)}"
            raise CosmotronError(cause, node.at(cycle[0]).position, "Give one a number.") from None
        self.formulas = {name: formulas[name] for name in order if name in formulas}
        self._roots: dict[str, frozenset[str]] = {}
        for name in self.formulas:
            self._roots[name] = frozenset().union(*map(self.roots, graph[name]))

    def values(self, changed: Mapping[str, int] | None = None) -> dict[str, int]:
        values = self.given | dict(changed or {})
        for name, formula in self.formulas.items():
            values[name] = _evaluate(formula, values)
            if not 1 <= values[name] <= MAX_SIZE:
                inputs = ", ".join(f"{used} = {values[used]}" for used in formula.names())
                cause = f"size {name} comes to {values[name]}" + (inputs and f" with {inputs}")
                remedy = f"A size lies between 1 and {MAX_SIZE}."
                raise CosmotronError(cause, self.node.at(name).position, remedy)
        return values

    def roots(self, size: str) -> frozenset[str]:
        """The sizes given as numbers from which this one is computed."""
        return self._roots.get(size, frozenset({size}))

    def solve(self, wanted: Mapping[str, int]) -> dict[str, int]:
        """Values for the sizes given as numbers that make derived sizes come out as wanted."""
        chosen = {name: value for name, value in wanted.items() if name in self.given}
        for name in (name for name in self.formulas if name in wanted):
            free = [root for root in self.given if root in self.roots(name) and root not in chosen]
            if free and self._attempt(name, chosen) != wanted[name]:
                chosen |= self._search(name, wanted[name], free[0], chosen)
        return chosen

    def _search(self, name: str, goal: int, root: str, chosen: dict[str, int]) -> dict[str, int]:
        """Bisects for the least `root` that gives the goal, if the size grows with it."""
        low, high = 1, MAX_SIZE
        while low < high:
            middle = (low + high) // 2
            if self._attempt(name, chosen | {root: middle}) < goal:
                low = middle + 1
            else:
                high = middle
        return {root: low} if self._attempt(name, chosen | {root: low}) == goal else {}

    def _attempt(self, size: str, changed: Mapping[str, int]) -> int:
        values = self.given | dict(changed)
        for name, formula in self.formulas.items():
            try:
                values[name] = max(-MAX_SIZE, min(_evaluate(formula, values, False), 2 * MAX_SIZE))
            except CosmotronError:
                values[name] = 0
        return values[size]


def _evaluate(formula: Syntax, values: Mapping[str, int], exact: bool = True) -> int:
    operands = [_evaluate(child, values, exact) for child in formula.children]
    if formula.kind == "name":
        return values[formula.text]
    if formula.kind == "number" and formula.text.isdigit():
        return int(formula.text)
    if formula.kind == "unary" and formula.text in "+-":
        return _OPERATORS[formula.text](0, operands[0])
    if formula.is_call("min", "max") and operands:
        return min(operands) if formula.text == "min" else max(operands)
    if formula.kind == "binary" and formula.text in _OPERATORS:
        left, right = operands
        if formula.text in ("/", "//", "%") and right == 0:
            raise formula.error("division by zero in a size", "Divide by a positive number.")
        if exact and formula.text == "/" and left % right:
            raise formula.error(f"{left} / {right} is not whole", "Write `//` to round down.")
        return _OPERATORS[formula.text](left, right)
    remedy = "Use whole numbers, other sizes, + - * // %, min and max."
    raise formula.error(f"'{formula.text}' cannot stand in a size", remedy)
