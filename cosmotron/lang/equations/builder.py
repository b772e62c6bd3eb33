"""Builds typed expressions: the shape rules, constant folding and explicit conversions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cosmotron.errors import CosmotronError, Position
from cosmotron.formats.format import INT32, Format
from cosmotron.inputs import limits
from cosmotron.ir.system import Expression, Read
from cosmotron.lang.equations.mx_axes import Contractions, Origin
from cosmotron.lang.equations.scope import Scope
from cosmotron.ops.elementwise import ELEMENTWISE
from cosmotron.ops.operation import (
    CONVERT,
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

_SPELLINGS = {"div": "division", "exp2": "exp or exp2"}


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
    origins: frozenset[Origin] = frozenset()
    """The makers of the MX blocks that it holds unchanged."""

    @property
    def type(self) -> TileType:
        return TileType(self.rows.length, self.cols.length, self.format)

    def flipped(self) -> Layout:
        turned = frozenset(Origin(origin.maker, not origin.turned) for origin in self.origins)
        return Layout(self.cols, self.rows, self.format, turned)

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

    def __init__(self, scope: Scope, strict: bool, contractions: Contractions) -> None:
        self.contractions = contractions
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
        return value if isinstance(value, Tile) else self.constant(value, self.scalar, at)

    def constant(self, value: float, layout: Layout, at: Position) -> Tile:
        wide = Layout(layout.rows, layout.cols, self.scope.wide)
        return self.make(Constant(self.number(value, at)), wide, at)

    def number(self, value: float, at: Position) -> float:
        fits = INT32.lowest <= value <= INT32.largest and value == int(value)
        if self.scope.wide.is_integer and not fits:
            cause = f"{self.scope.format} computes in INT32, which cannot hold {value:g}"
            raise CosmotronError(cause, at, "Use a whole number, or a floating-point format.")
        return value

    def require_floats(self, name: str, at: Position) -> None:
        if self.scope.wide.is_integer:
            cause = (
                f"{self.scope.format} computes in INT32, which has no {_SPELLINGS.get(name, name)}"
            )
            raise CosmotronError(cause, at, "Choose a floating-point format, such as mxfp8.")

    def layout(self, value: Value) -> Layout:
        return value.layout if isinstance(value, Tile) else self.scalar

    def convert(self, value: Value, format: Format, at: Position, axis: int = -1) -> Tile:
        """The value in another format. New MX blocks run along `axis`."""
        tile = self.tile(value, at)
        if tile.layout.format == format:
            return tile
        if format.is_scaled:
            return self.quantize(tile, format, at, axis)
        if tile.layout.format.is_scaled and format != self.scope.wide:
            tile = self.convert(tile, self.scope.wide, at)
        converted = replace(tile.expression.type, format=format)
        expression = Expression(CONVERT, (tile.expression,), converted, at)
        return Tile(expression, replace(tile.layout, format=format), tile.transposed)

    def quantize(self, tile: Tile, format: Format, at: Position, axis: int) -> Tile:
        """A quantizer works along rows, so the tile is turned first if its columns are meant."""
        turned = axis == -2
        wide = self.operand(_turned(tile) if turned else tile, at)
        expression = Expression(CONVERT, (wide,), replace(wide.type, format=format), at)
        layout = Layout(tile.layout.rows, tile.layout.cols, format)
        return Tile(expression, layout, turned and wide.type.rows * wide.type.cols > 1)

    def narrow(self, value: Value, at: Position) -> Tile:
        format = self.scope.format
        if not format.is_scaled or self.layout(value).format == format:
            return self.convert(value, format, at)
        tile = self.convert(value, format, at, self.contractions.of_narrow(at))
        return replace(tile, layout=replace(tile.layout, origins=frozenset({Origin(at)})))

    def operand(self, value: Value, at: Position) -> Expression:
        """The value in the format of arithmetic, with any transpose carried out."""
        tile = self.convert(value, self.scope.wide, at)
        if tile.transposed:
            return Expression(Transpose(), (tile.expression,), tile.layout.type, at)
        return tile.expression

    def coerce(self, value: Value, layout: Layout, at: Position) -> Expression:
        """The value converted and broadcast to exactly this layout's type."""
        if not isinstance(value, Tile):
            value = self.constant(value, layout, at)
        if layout.format.is_scaled:
            return self._coerce_blocks(value, layout, at)
        if value.layout.format.is_scaled:
            value = self.convert(value, self.scope.wide, at)
        expression = self.operand(value, at) if value.transposed else value.expression
        if expression.type == layout.type:
            return expression
        return self.make(CONVERT, layout, at, expression).expression

    def _coerce_blocks(self, tile: Tile, layout: Layout, at: Position) -> Expression:
        """A variable keeps the blocks that it is given. An output gets blocks along its rows."""
        if not layout.origins:
            wide = self.coerce(tile, replace(layout, format=self.scope.wide), at)
            return self.make(CONVERT, layout, at, wide).expression
        expression = tile.expression
        if tile.transposed:
            expression = Expression(Transpose(), (expression,), tile.layout.type, at)
        if expression.type == layout.type:
            return expression
        return self.make(CONVERT, layout, at, expression).expression

    def transpose(self, value: Value) -> Value:
        return _turned(value) if isinstance(value, Tile) else value

    def elementwise(self, name: str, at: Position, *values: Value) -> Value:
        tiles = [value for value in values if isinstance(value, Tile)]
        if not tiles:
            return fold(name, ELEMENTWISE[name].exact, at, *values)
        if name == "ceil" and self.scope.wide.is_integer:
            return self.convert(tiles[0], INT32, at)
        if not ELEMENTWISE[name].int32:
            self.require_floats(name, at)
        layout = self.scalar
        for tile in tiles:
            layout = self.broadcast(layout, tile.layout, at, "the operands")
        immediates = tuple(None if isinstance(v, Tile) else self.number(v, at) for v in values)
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

    def matmul(self, a: Value, b: Value, at: Position) -> Tile:
        for value, axis in ((a, -1), (b, -2)):
            self.contractions.note(self.layout(value).origins, axis, at)
        format = self.scope.format
        left, right = self.convert(a, format, at, -1), self.convert(b, format, at, -2)
        inner = left.layout.cols
        cause = f"{left.layout} @ {right.layout} has different inner axes"
        self.match(inner, right.layout.rows, at, cause)
        layout = Layout(left.layout.rows, right.layout.cols, self.scope.wide)
        operation = Matmul(transpose_a=left.transposed, transpose_b=right.transposed)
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
        self.require_floats("potrf", at)
        layout = replace(self.layout(value), format=self.scope.wide, origins=frozenset())
        self.match(layout.rows, layout.cols, at, f"potrf needs a square tile, not {layout}")
        return self.make(Potrf(), layout, at, self.operand(value, at))

    def trsm(self, lower: Value, right: Value, at: Position) -> Tile:
        self.require_floats("trsm", at)
        square, sides = self.layout(lower), self.layout(right)
        self.match(square.rows, square.cols, at, f"trsm needs a square tile first, not {square}")
        self.match(square.cols, sides.rows, at, f"trsm of {square} and {sides} differ in rows")
        layout = Layout(square.rows, sides.cols, self.scope.wide)
        return self.make(Trsm(), layout, at, self.operand(lower, at), self.operand(right, at))


def _turned(tile: Tile) -> Tile:
    flipped = tile.layout.flipped()
    if tile.layout.rows.length == tile.layout.cols.length == 1:
        return Tile(tile.expression, replace(tile.layout, origins=flipped.origins))
    return Tile(tile.expression, flipped, not tile.transposed)


def fold(name: str, function: Callable[..., Any], at: Position, *values: Value) -> float:
    """Applies an operator to constants."""
    with np.errstate(all="ignore"):
        result = float(function(*values))
    if np.isnan(result):
        cause = f"{name}({', '.join(map(str, values))}) is not a number"
        raise CosmotronError(cause, at, "Check the constants here.")
    return result
