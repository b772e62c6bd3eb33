"""One equation as Python: its reads, the shape of its result, and a body that works in place."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from cosmotron.ir.axes import COLS, ROWS, source_axes
from cosmotron.ir.system import Equation, Expression, Read, System
from cosmotron.mpi.spelling import Symbols, fresh_name, number, runtime_name, text
from cosmotron.ops.operation import (
    Constant,
    Count,
    Elementwise,
    Load,
    Matmul,
    MatrixOperation,
    Parameter,
    Potrf,
    Reduce,
    Solve,
    Store,
    Transpose,
    Trsm,
)
from cosmotron.poly.affine import ALWAYS

_LONGEST_FIELD = 85


class EquationText:
    """The Python text of an equation.

    `fields` are the keywords of the runtime's `Equation`. `body` is empty if it only copies a tile.
    """

    def __init__(
        self,
        system: System,
        equation: Equation,
        symbols: Symbols,
        tiles: Mapping[str, tuple[int, ...]],
    ) -> None:
        self._system, self._symbols, self._tiles = system, symbols, tiles
        self._taken = set(symbols.taken)
        self._uses: Counter[Expression] = Counter()
        self._names: dict[Expression, str] = {}
        self._updates: dict[Expression, Expression | None] = {}
        self._count(value := _without_rounding(equation.value))
        reads = [part for part in self._uses if isinstance(part.operation, Read | Load)]
        for read in reads:
            alike = [other for other in reads if _name(other) == _name(read)]
            suffix = str(alike.index(read)) if len(alike) > 1 else ""
            self._names[read] = fresh_name(_name(read) + suffix, self._taken)
        self.text = text(equation.text)
        self.operands = list(self._names.values())
        self.operators: set[str] = set()
        self.body: list[str] = []

        self.fields: dict[str, str] = {}
        if isinstance(equation.target, str):
            self.fields["defines"] = text(equation.target)
        else:
            self.fields["writes"] = symbols.of_point(self._access(equation.target))
            self.fields["over"] = f"[{', '.join(map(text, system.mentioned(equation)))}]"
        if equation.guard != ALWAYS:
            self.fields["where"] = symbols.of_point(symbols.condition(equation.guard))
        if reads:
            accesses = [self._access(read.operation) for read in reads]
            self.fields["reads"] = _listing(symbols.of_point("["), accesses, "]")
        if value in reads and self._is_one_tile(value.operation):
            return

        shape = [self._length(value, axis) for axis in (ROWS, COLS)]
        self.fields["shape"] = _listing(symbols.of_point("(", *self.operands), shape, ")")
        updated = self._updated(value)
        if updated is not None:
            self.fields["updates"] = str(reads.index(updated))
        if lower := [reads.index(read) for read in self._triangles() if read in reads]:
            self.fields["lower_reads"] = str(lower)
        if self._may_be_symmetric(value, updated):
            self.fields["takes_lower"] = "True"
        self.body.append(self._into(value, "out", "takes_lower" in self.fields))

    def _count(self, part: Expression) -> None:
        if part not in self._uses:
            for operand in part.operands:
                self._count(operand)
        self._uses[part] += 1

    def _is_one_tile(self, access: object) -> bool:
        if not isinstance(access, Load | Store):
            return True
        return self._system.tensors[access.tensor].pad is None and all(
            w.length == w.reach == n and (w.start // n) * n == w.start and not (w.fill and n > 1)
            for w, n in zip(access.windows, self._tiles[access.tensor], strict=True)
        )

    def _access(self, access: object) -> str:
        integer = self._symbols.integer
        if isinstance(access, Read):
            return f"Value({', '.join([text(access.variable), *map(integer, access.point)])})"
        assert isinstance(access, Load | Store)
        if self._is_one_tile(access):
            index = [integer(window.start // window.length) for window in access.windows]
            return f"Tile({', '.join([text(access.tensor), *index])})"
        spans = [
            f"Span({integer(w.start)}, {w.reach}{', fill=True' if w.fill else ''})"
            for w in access.windows
        ]
        if any(window.step > 1 for window in access.windows):
            spans.append(f"steps={(1, *(window.step for window in access.windows))[-2:]}")
        return f"Window({', '.join([text(access.tensor), *spans])})"

    def _length(self, part: Expression, axis: int) -> str:
        limits = list(dict.fromkeys(self._limits(part, axis))) or [str(_shape(part)[axis])]
        return limits[0] if len(limits) == 1 else f"least({', '.join(limits)})"

    def _limits(self, part: Expression, axis: int) -> list[str]:
        """Expressions for the valid lengths that can cut this axis of a result short."""
        length = _shape(part)[axis]
        match part.operation:
            case _ if length == 1:
                pass
            case Read() | Load():
                return [f"{self._names[part]}.{('rows', 'cols')[axis]}"]
            case Count(start=start, stop=stop) if stop is not None:
                return [f"np.clip({self._symbols.integer(stop - start)}, 1, {length})"]
        return [limit for source in source_axes(part, axis) for limit in self._limits(*source)]

    def _accumulation(self, part: Expression) -> tuple[Expression, Expression, int] | None:
        """Splits `c + a @ b` or `c - a @ b`, one call of BLAS, into c, the product and the sign."""
        operation = part.operation
        if not isinstance(operation, Elementwise) or len(part.operands) != 2:
            return None
        first, second = part.operands
        choices = {"add": [(first, second, 1), (second, first, 1)], "sub": [(first, second, -1)]}
        for onto, product, sign in choices.get(operation.name, []):
            alone = isinstance(product.operation, Matmul) and self._uses[product] == 1
            if alone and _shape(product) == _shape(part):
                return onto, product, sign
        return None

    def _in_place_operand(self, part: Expression) -> Expression | None:
        """The operand that the result may overwrite, because nothing else uses it."""
        if accumulation := self._accumulation(part):
            choices = [accumulation[0]]
        elif isinstance(part.operation, Elementwise | Transpose | Potrf):
            choices = list(part.operands)
        else:
            choices = [part.operands[1]] if isinstance(part.operation, Trsm) else []
        turned = isinstance(part.operation, Transpose)
        fitting = [
            c for c in choices if self._uses[c] == 1 and (turned or _shape(c) == _shape(part))
        ]
        return max(fitting, key=lambda c: self._updated(c) is not None, default=None)

    def _updated(self, part: Expression) -> Expression | None:
        """The variable at the end of the chain of operands that work in place."""
        if isinstance(part.operation, Read):
            return part
        if part not in self._updates:
            operand = self._in_place_operand(part)
            self._updates[part] = None if operand is None else self._updated(operand)
        return self._updates[part]

    def _triangles(self) -> list[Expression]:
        solvers = (part for part in self._uses if isinstance(part.operation, Solve))
        return [part.operands[0] for part in solvers if self._uses[part.operands[0]] == 1]

    def _may_be_symmetric(self, value: Expression, updated: Expression | None) -> bool:
        """Whether it updates a square tile by `a @ b.T`, where `a` and `b` may be one tile."""
        onto, product, _ = self._accumulation(value) or (None, None, 0)
        if product is None or onto != updated or value.type.rows != value.type.cols:
            return False
        assert isinstance(product.operation, Matmul)
        return product.operation.transpose_a != product.operation.transpose_b

    def _call(self, operator: str, *arguments: str) -> str:
        self.operators.add(operator)
        return f"{operator}({', '.join(arguments)})"

    def _into(self, part: Expression, out: str, lower: bool = False) -> str:
        """An expression that leaves the value in `out`."""
        if isinstance(part.operation, Transpose) and self._in_place_operand(part):
            return self._into(part.operands[0], _turned(out))
        if self._takes_out(part):
            return self._operator(part, out, *["lower=lower"] * lower)
        return self._call("copy", self._value(part), out)

    def _takes_out(self, part: Expression) -> bool:
        if isinstance(part.operation, Elementwise):
            return part.operation.name != "convert" or _makes_integers(part)
        return isinstance(part.operation, MatrixOperation)

    def _value(self, part: Expression, out: str | None = None) -> str:
        """An expression for the value, which may use `out`. What is used twice gets a name."""
        if part in self._names:
            return self._names[part]
        spelt = self._operator(part, out)
        if self._uses[part] == 1:
            return spelt
        self._names[part] = fresh_name("shared", self._taken)
        self.body.append(f"{self._names[part]} = {spelt}")
        return self._names[part]

    def _operator(self, part: Expression, out: str | None, *hints: str) -> str:
        in_place = self._in_place_operand(part) if out else None
        keywords = [f"out={out}", *hints] if out else []
        rows, cols = _shape(part)

        def operand(tile: Expression) -> str:
            return self._value(tile, out if tile is in_place else None)

        def spread(tile: Expression) -> str:
            sides = zip(("rows", "cols"), (rows, cols), _shape(tile), strict=True)
            wider = [f"{side}={length}" for side, length, own in sides if own < length]
            return self._call("spread", operand(tile), *wider) if wider else operand(tile)

        if accumulation := self._accumulation(part):
            onto, product, sign = accumulation
            added = [f"onto={spread(onto)}", *["sign=-1"] * (sign < 0)]
            return self._call("gemm", *self._factors(product), *added, *keywords)
        match part.operation:
            case Elementwise(name="convert") if _makes_integers(part):
                limits = map(number, (part.type.format.lowest, part.type.format.largest))
                return self._call("saturate", spread(part.operands[0]), *limits, *keywords)
            case Elementwise(name="convert"):
                return spread(part.operands[0])
            case Elementwise(name=name, immediates=immediates):
                tiles = iter(part.operands)
                values = [spread(next(tiles)) if x is None else number(x) for x in immediates]
                return self._call(runtime_name(name), *values, *keywords)
            case Matmul():
                return self._call("gemm", *self._factors(part), *keywords)
            case Transpose():
                turned_out = _turned(out) if out and in_place else None
                return _turned(self._value(part.operands[0], turned_out))
            case Reduce(name=name):
                return self._call(f"row{name}", operand(part.operands[0]))
            case Potrf() | Trsm():
                name = type(part.operation).__name__.lower()
                return self._call(name, *map(operand, part.operands), *keywords)
            case Constant(value=value):
                return self._call("full", number(value), str(rows), str(cols), "REAL")
            case Parameter(name=name):
                return self._call("full", self._symbols(name), "1", "1", "REAL")
            case Count(start=start, stop=stop):
                ends = (start, start + rows * cols if stop is None else stop)
                row = self._call(
                    "count", *map(self._symbols.integer, ends), str(rows * cols), "REAL"
                )
                return _turned(row) if rows > 1 else row
        raise AssertionError(f"no spelling for {part.operation}")

    def _factors(self, product: Expression) -> list[str]:
        assert isinstance(product.operation, Matmul)
        turns = (product.operation.transpose_a, product.operation.transpose_b)
        factors = zip(map(self._value, product.operands), turns, strict=True)
        return [_turned(factor) if turn else factor for factor, turn in factors]


def _listing(opening: str, items: list[str], closing: str) -> str:
    line = f"{opening}{', '.join(items)}{closing}"
    lines = [opening, *(f"    {item}," for item in items), closing]
    return line if len(line) <= _LONGEST_FIELD else "\n".join(lines)


def _without_rounding(part: Expression) -> Expression:
    """Drops conversions that only round a float: all tiles of an MPI program have one format."""
    operands = tuple(map(_without_rounding, part.operands))
    converts = isinstance(part.operation, Elementwise) and part.operation.name == "convert"
    if converts and _shape(operands[0]) == _shape(part) and not _makes_integers(part):
        return operands[0]
    return replace(part, operands=operands)


def _makes_integers(conversion: Expression) -> bool:
    target = conversion.type.format
    return target.is_integer and not target.holds(conversion.operands[0].type.format)


def _shape(part: Expression) -> tuple[int, int]:
    return part.type.rows, part.type.cols


def _name(read: Expression) -> str:
    assert isinstance(read.operation, Read | Load)
    return read.operation.variable if isinstance(read.operation, Read) else read.operation.tensor


def _turned(tile: str) -> str:
    return tile.removesuffix(".T") if tile.endswith(".T") else f"{tile}.T"
