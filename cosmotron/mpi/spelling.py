"""A spec's names, integers and conditions in Python."""

import keyword
import math
from collections.abc import Collection
from graphlib import TopologicalSorter

from cosmotron.inputs.located import Located
from cosmotron.ir.system import System, tile_count
from cosmotron.lang.equations.syntax import Syntax, parse_expression
from cosmotron.poly.affine import Affine, Condition


def fresh_name(wanted: str, taken: set[str]) -> str:
    """An identifier like `wanted`, which joins `taken`."""
    name = wanted.replace(".", "_")
    if not name.isidentifier() or name.startswith("__"):
        name = "v" + "".join(c if c.isalnum() else "_" for c in name)
    while name in taken or keyword.iskeyword(name):
        name += "_"
    taken.add(name)
    return name


def runtime_name(operator: str) -> str:
    """An element-wise operator's function in `runtime.operators`, which hides no built-in."""
    renamed = {"abs": "absolute", "max": "maximum", "min": "minimum", "round": "rint"}
    return renamed.get(operator, operator)


def text(value: str) -> str:
    """A string literal, in double quotes where that needs no escape."""
    literal = ascii(value)
    return literal if '"' in value or "'" in value else f'"{literal[1:-1]}"'


def number(value: float) -> str:
    if math.isfinite(value):
        return repr(value)
    return "np.nan" if math.isnan(value) else "np.inf" if value > 0 else "-np.inf"


def formulas(system: System) -> dict[str, str]:
    """The sizes that follow from others at run time, each after those that it names."""

    def spelt(part: Syntax, nested: bool = True) -> str:
        operands = [spelt(child, part.kind != "call") for child in part.children]
        if part.kind in ("name", "number"):
            return f"size[{text(part.text)}]" if part.kind == "name" else str(int(part.text))
        if part.kind == "call":
            return f"{part.text}([{', '.join(operands)}])"
        operator = "//" if part.text == "/" else part.text
        whole = f" {operator} ".join(operands) if operands[1:] else operator + operands[0]
        return f"({whole})" if nested else whole

    trees = {
        name: parse_expression(Located.of(size.expression, size.position))
        for name, size in system.sizes.items()
        if size.expression
    }
    order = TopologicalSorter({name: tree.names() for name, tree in trees.items()}).static_order()
    return {name: spelt(trees[name], nested=False) for name in order if name in trees}


class Symbols:
    """Python names for indices, sizes and parameters. It notes those that get used."""

    def __init__(self, system: System, reserved: Collection[str]) -> None:
        self.taken = set(reserved)
        self._values: dict[str, str] = {}
        for name, size in system.sizes.items():
            whole = self._values[name] = f"problem.sizes[{text(name)}]"
            tiles = whole if size.tile == 1 else f"({whole} + {size.tile - 1}) // {size.tile}"
            self._values[tile_count(name)] = tiles
        self._values |= {name: f"problem.params[{text(name)}]" for name in system.params}
        self._names = {s: fresh_name(s, self.taken) for s in (*system.indices, *self._values)}
        self._used: set[str] = set()
        self.indices = [self._names[index] for index in system.indices]

    def __call__(self, symbol: str) -> str:
        self._used.add(symbol)
        return self._names[symbol]

    def definitions(self) -> list[str]:
        return [f"{self._names[s]} = {v}" for s, v in self._values.items() if s in self._used]

    def integer(self, value: Affine) -> str:
        return value.render(self)

    def condition(self, condition: Condition) -> str:
        """A condition written with `&` and `|`, so that it works on arrays."""

        def joined(operator: str, parts: list[str]) -> str:
            return parts[0] if len(parts) == 1 else operator.join(f"({part})" for part in parts)

        clauses = [[c.render(self) for c in clause] or ["True"] for clause in condition.clauses]
        return joined(" | ", [joined(" & ", clause) for clause in clauses] or ["False"])

    def of_point(self, result: str, *others: str) -> str:
        return f"lambda {', '.join([*self.indices, *others])}: {result}"
