"""Builds typed expressions: the shape rules, constant folding and explicit conversions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cosmotron.errors import CosmotronError, Position
from cosmotron.formats.format import Format
from cosmotron.lang import limits
from cosmotron.lang.scope import Scope
from cosmotron.lang.system import Expression, Read
from cosmotron.ops.operation import (
    Compute,
    Constant,
    Elementwise,
    Matmul,
    Potrf,
    Reduce,
    Source,
    TileType,
    Transpose,
    Trsm,
)

_FOLD: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
    "max": np.maximum,
    "min": np.minimum,
    "abs": np.abs,
    "ceil": np.ceil,
    "sqrt": np.sqrt,
    "exp2": np.exp2,
    "ldexp": lambda x, n: np.ldexp(x, int(np.clip(n, -4096, 4096))),
    "lt": np.less,
    "le": np.less_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "where": lambda mask, a, b: a if mask else b,
    "pow": np.power,
}
_CONVERT = Elementwise("convert", (None,))


@dataclass(frozen=True)
class Axis:
    length: int = 1
    size: str | None = None
    """The size that it runs along, if that is known."""

    def __str__(self) -> str:
        return f"{self.length} along {self.size}" if self.size else str(self.length)


@dataclass(frozen=True)
class Layout:
    rows: Axis
    cols: Axis
    format: Format

    @property
    def type(self) -> TileType:
        return TileType(self.rows.length, self.cols.length, self.format)

    def flipped(self) -> Layout:
        return Layout(self.cols, self.rows, self.format)

    def __str__(self) -> str:
        return f"{self.rows.length}x{self.cols.length}"


@dataclass(frozen=True)
class Tile:
    """A transpose is kept pending, so that `@` or a second transpose can absorb it."""

    expression: Expression
    layout: Layout
    transposed: bool = False


Value = Tile | float


class TileBuilder:
    """With `strict` off shapes need not agree, as they do not while variables' types still grow."""

    def __init__(self, scope: Scope, strict: bool) -> None:
        self.scope = scope
        self.strict = strict
        self.scalar = Layout(Axis(), Axis(), scope.wide)

    def make(
        self,
        operation: Compute | Source | Read,
        layout: Layout,
        at: Position,
        *operands: Expression,
    ) -> Tile:
        rows, cols = layout.rows.length, layout.cols.length
        if max(rows, cols) > limits.TILE_LENGTH or rows * cols > limits.TILE_ELEMENTS:
            remedy = (
                f"A tile has at most {limits.TILE_LENGTH} elements a side and "
                f"{limits.TILE_ELEMENTS} in all. Use a smaller tile, or an index in place of `:`."
            )
            raise CosmotronError(f"a tile of {layout} is too large", at, remedy)
        return Tile(Expression(operation, operands, layout.type, at), layout)

    def tile(self, value: Value, at: Position) -> Tile:
        return value if isinstance(value, Tile) else self.make(Constant(value), self.scalar, at)

    def layout(self, value: Value) -> Layout:
        return value.layout if isinstance(value, Tile) else self.scalar

    def convert(self, value: Value, format: Format, at: Position) -> Tile:
        tile = self.tile(value, at)
        if tile.layout.format == format:
            return tile
        converted = replace(tile.expression.type, format=format)
        expression = Expression(_CONVERT, (tile.expression,), converted, at)
        return Tile(expression, replace(tile.layout, format=format), tile.transposed)

    def operand(self, value: Value, at: Position) -> Expression:
        """The value in the format of arithmetic, with any transpose carried out."""
        tile = self.convert(value, self.scope.wide, at)
        if tile.transposed:
            return Expression(Transpose(), (tile.expression,), tile.layout.type, at)
        return tile.expression

    def coerce(self, value: Value, layout: Layout, at: Position) -> Expression:
        """The value converted and broadcast to exactly this layout's type."""
        if not isinstance(value, Tile):
            value = self.make(Constant(value), replace(layout, format=self.scope.wide), at)
        expression = self.operand(value, at) if value.transposed else value.expression
        if expression.type == layout.type:
            return expression
        return self.make(_CONVERT, layout, at, expression).expression

    def transpose(self, value: Value) -> Value:
        if not isinstance(value, Tile) or value.layout.rows.length == value.layout.cols.length == 1:
            return value
        return Tile(value.expression, value.layout.flipped(), not value.transposed)

    def elementwise(self, name: str, at: Position, *values: Value) -> Value:
        tiles = [value for value in values if isinstance(value, Tile)]
        if not tiles:
            return _fold(name, at, values)
        layout = self.scalar
        for tile in tiles:
            layout = self.broadcast(layout, tile.layout, at, "the operands")
        immediates = tuple(None if isinstance(value, Tile) else value for value in values)
        operands = (self.operand(tile, at) for tile in tiles)
        return self.make(Elementwise(name, immediates), layout, at, *operands)

    def broadcast(self, a: Layout, b: Layout, at: Position, what: str) -> Layout:
        """The shape that both fill, in the format of the first."""
        axes = []
        for kind, x, y in (("rows", a.rows, b.rows), ("columns", a.cols, b.cols)):
            if min(x.length, y.length) > 1:
                self.match(x, y, at, f"{what} are {a} and {b}, and their {kind} differ")
            axes.append(max(x, y, key=lambda axis: (axis.length, axis.size is not None)))
        return Layout(axes[0], axes[1], a.format)

    def match(self, a: Axis, b: Axis, at: Position, cause: str) -> None:
        if not self.strict:
            return
        unrelated = a.size and b.size and not self.scope.related(a.size, b.size)
        if a.length != b.length or (unrelated and a.length > 1):
            remedy = "Check the subscripts and any `.T`. Axes that meet need one size and one tile."
            raise CosmotronError(f"mismatched shapes: {cause}: {a} against {b}", at, remedy)

    def matmul(self, a: Value, b: Value, multipliers: int | None, at: Position) -> Tile:
        left, right = (self.convert(value, self.scope.format, at) for value in (a, b))
        inner = left.layout.cols
        cause = f"{left.layout} @ {right.layout} has different inner axes"
        self.match(inner, right.layout.rows, at, cause)
        layout = Layout(left.layout.rows, right.layout.cols, self.scope.wide)
        terms = _power_of_two_above(inner.length)
        if multipliers is None:
            macs = layout.rows.length * inner.length * layout.cols.length
            multipliers = min(terms, 32, max(16, _power_of_two_below(macs // 32)))
        group = min(terms, multipliers, 32)
        lanes = min(multipliers // group, _power_of_two_above(layout.cols.length))
        operation = Matmul(group, lanes, left.transposed, right.transposed)
        return self.make(operation, layout, at, left.expression, right.expression)

    def reduce_rows(self, name: str, value: Value, at: Position) -> Value:
        if not isinstance(value, Tile) or value.layout.cols.length == 1:
            return value
        if name == "min":
            largest = self.reduce_rows("max", self.elementwise("neg", at, value), at)
            return self.elementwise("neg", at, largest)
        layout = Layout(value.layout.rows, Axis(), self.scope.wide)
        return self.make(Reduce(name), layout, at, self.operand(value, at))

    def potrf(self, value: Value, at: Position) -> Tile:
        layout = replace(self.layout(value), format=self.scope.wide)
        self.match(layout.rows, layout.cols, at, f"potrf needs a square tile, not {layout}")
        return self.make(Potrf(), layout, at, self.operand(value, at))

    def trsm(self, lower: Value, right: Value, at: Position) -> Tile:
        square, sides = self.layout(lower), self.layout(right)
        self.match(square.rows, square.cols, at, f"trsm needs a square tile first, not {square}")
        self.match(square.cols, sides.rows, at, f"trsm of {square} and {sides} differ in rows")
        layout = Layout(square.rows, sides.cols, self.scope.wide)
        return self.make(Trsm(), layout, at, self.operand(lower, at), self.operand(right, at))


def _fold(name: str, at: Position, values: tuple[Value, ...]) -> float:
    with np.errstate(all="ignore"):
        result = float(_FOLD[name](*values))
    if np.isnan(result):
        cause = f"{name}({', '.join(map(str, values))}) is not a number"
        raise CosmotronError(cause, at, "Check the constants here.")
    return result


def _power_of_two_above(number: int) -> int:
    return 1 << (number - 1).bit_length()


def _power_of_two_below(number: int) -> int:
    return 1 << max(number.bit_length() - 1, 0)
