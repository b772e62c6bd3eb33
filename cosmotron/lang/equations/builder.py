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
class TileAxis:
    length: int = 1
    size: str | None = None
    """The size that it runs along, if that is known."""

    def __str__(self) -> str:
        return f"{self.length} along {self.size}" if self.size else str(self.length)


@dataclass(frozen=True)
class TileShape:
    """A tile's type while it is inferred: unlike a `TileType`, it knows its axes' sizes."""

    rows: TileAxis
    cols: TileAxis
    format: Format
    origins: frozenset[Origin] = frozenset()
    """Where its MX blocks were quantized, if it holds any."""

    @property
    def type(self) -> TileType:
        return TileType(self.rows.length, self.cols.length, self.format)

    def flipped(self) -> TileShape:
        transposed = frozenset(
            Origin(origin.source, not origin.transposed) for origin in self.origins
        )
        return TileShape(self.cols, self.rows, self.format, transposed)

    def __str__(self) -> str:
        return f"{self.rows.length}x{self.cols.length}"


@dataclass(frozen=True)
class TileValue:
    """A typed expression. If `transposed`, it stands for the expression's transpose.

    That is not carried out yet, since `@` or a second transpose can absorb it.
    """

    expression: Expression
    shape: TileShape
    transposed: bool = False


Value = TileValue | float


class TileBuilder:
    """Applies operators to values, and inserts the conversions that they need.

    `strict` is off while the variables' shapes are still being inferred and may disagree.
    """

    def __init__(self, scope: Scope, strict: bool, contractions: Contractions) -> None:
        self.contractions = contractions
        self.scope = scope
        self.strict = strict
        self.scalar = TileShape(TileAxis(), TileAxis(), scope.wide)

    def make(
        self,
        operation: Compute | Source | Read,
        shape: TileShape,
        at: Position,
        *operands: Expression,
    ) -> TileValue:
        rows, cols = shape.rows.length, shape.cols.length
        if max(rows, cols) > limits.TILE_LENGTH or rows * cols > limits.TILE_ELEMENTS:
            remedy = (
                f"A tile has at most {limits.TILE_LENGTH} elements a side and "
                f"{limits.TILE_ELEMENTS} in all. Use a smaller tile, or an index in place of `:`."
            )
            raise CosmotronError(f"a tile of {shape} is too large", at, remedy)
        return TileValue(Expression(operation, operands, shape.type, at), shape)

    def tile(self, value: Value, at: Position) -> TileValue:
        return value if isinstance(value, TileValue) else self.constant(value, self.scalar, at)

    def constant(self, value: float, shape: TileShape, at: Position) -> TileValue:
        wide = TileShape(shape.rows, shape.cols, self.scope.wide)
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

    def shape(self, value: Value) -> TileShape:
        return value.shape if isinstance(value, TileValue) else self.scalar

    def convert(self, value: Value, format: Format, at: Position, axis: int = -1) -> TileValue:
        """The value in another format. New MX blocks run along `axis`."""
        tile = self.tile(value, at)
        if tile.shape.format == format:
            return tile
        if format.is_scaled:
            return self.quantize(tile, format, at, axis)
        if tile.shape.format.is_scaled and format != self.scope.wide:
            tile = self.convert(tile, self.scope.wide, at)
        converted = replace(tile.expression.type, format=format)
        expression = Expression(CONVERT, (tile.expression,), converted, at)
        return TileValue(expression, replace(tile.shape, format=format), tile.transposed)

    def quantize(self, tile: TileValue, format: Format, at: Position, axis: int) -> TileValue:
        """Makes MX blocks. Hardware makes them along rows, so columns are transposed first."""
        transposed = axis == -2
        wide = self.operand(_transposed(tile) if transposed else tile, at)
        expression = Expression(CONVERT, (wide,), replace(wide.type, format=format), at)
        shape = TileShape(tile.shape.rows, tile.shape.cols, format)
        return TileValue(expression, shape, transposed and wide.type.rows * wide.type.cols > 1)

    def narrow(self, value: Value, at: Position) -> TileValue:
        format = self.scope.format
        if not format.is_scaled or self.shape(value).format == format:
            return self.convert(value, format, at)
        tile = self.convert(value, format, at, self.contractions.of_narrow(at))
        return replace(tile, shape=replace(tile.shape, origins=frozenset({Origin(at)})))

    def operand(self, value: Value, at: Position) -> Expression:
        """The value in the format of arithmetic, with any transpose carried out."""
        tile = self.convert(value, self.scope.wide, at)
        if tile.transposed:
            return Expression(Transpose(), (tile.expression,), tile.shape.type, at)
        return tile.expression

    def coerce(self, value: Value, shape: TileShape, at: Position) -> Expression:
        """The value converted and broadcast to exactly this shape's type."""
        if not isinstance(value, TileValue):
            value = self.constant(value, shape, at)
        if shape.format.is_scaled:
            return self._coerce_blocks(value, shape, at)
        if value.shape.format.is_scaled:
            value = self.convert(value, self.scope.wide, at)
        expression = self.operand(value, at) if value.transposed else value.expression
        if expression.type == shape.type:
            return expression
        return self.make(CONVERT, shape, at, expression).expression

    def _coerce_blocks(self, tile: TileValue, shape: TileShape, at: Position) -> Expression:
        """A variable keeps the blocks that it is given. An output gets blocks along its rows."""
        if not shape.origins:
            wide = self.coerce(tile, replace(shape, format=self.scope.wide), at)
            return self.make(CONVERT, shape, at, wide).expression
        expression = tile.expression
        if tile.transposed:
            expression = Expression(Transpose(), (expression,), tile.shape.type, at)
        if expression.type == shape.type:
            return expression
        return self.make(CONVERT, shape, at, expression).expression

    def transpose(self, value: Value) -> Value:
        return _transposed(value) if isinstance(value, TileValue) else value

    def elementwise(self, name: str, at: Position, *values: Value) -> Value:
        tiles = [value for value in values if isinstance(value, TileValue)]
        if not tiles:
            return fold(name, ELEMENTWISE[name].exact, at, *values)
        if name == "ceil" and self.scope.wide.is_integer:
            return self.convert(tiles[0], INT32, at)
        if not ELEMENTWISE[name].int32:
            self.require_floats(name, at)
        shape = self.scalar
        for tile in tiles:
            shape = self.broadcast(shape, tile.shape, at, "the operands")
        immediates = tuple(None if isinstance(v, TileValue) else self.number(v, at) for v in values)
        operands = (self.operand(tile, at) for tile in tiles)
        return self.make(Elementwise(name, immediates), shape, at, *operands)

    def broadcast(self, a: TileShape, b: TileShape, at: Position, what: str) -> TileShape:
        """The shape to which both broadcast, in the format of the first."""
        axes = []
        for kind, x, y in (("rows", a.rows, b.rows), ("columns", a.cols, b.cols)):
            if min(x.length, y.length) > 1:
                self.match(x, y, at, f"{what} are {a} and {b}, and their {kind} differ")
            axes.append(max(x, y, key=lambda axis: (axis.length, axis.size is not None)))
        return TileShape(axes[0], axes[1], a.format)

    def match(self, a: TileAxis, b: TileAxis, at: Position, cause: str) -> None:
        if not self.strict:
            return
        unrelated = a.size and b.size and not self.scope.related(a.size, b.size)
        if a.length != b.length or (unrelated and a.length > 1):
            remedy = "Check the subscripts and any `.T`. Axes that meet need one size and one tile."
            raise CosmotronError(f"mismatched shapes: {cause}: {a} against {b}", at, remedy)

    def matmul(self, a: Value, b: Value, at: Position) -> TileValue:
        for value, axis in ((a, -1), (b, -2)):
            self.contractions.note(self.shape(value).origins, axis, at)
        format = self.scope.format
        left, right = self.convert(a, format, at, -1), self.convert(b, format, at, -2)
        inner = left.shape.cols
        cause = f"{left.shape} @ {right.shape} has different inner axes"
        self.match(inner, right.shape.rows, at, cause)
        shape = TileShape(left.shape.rows, right.shape.cols, self.scope.wide)
        operation = Matmul(transpose_a=left.transposed, transpose_b=right.transposed)
        return self.make(operation, shape, at, left.expression, right.expression)

    def reduce_rows(self, name: str, value: Value, at: Position) -> Value:
        if not isinstance(value, TileValue) or value.shape.cols.length == 1:
            return value
        if name == "min":
            largest = self.reduce_rows("max", self.elementwise("neg", at, value), at)
            return self.elementwise("neg", at, largest)
        shape = TileShape(value.shape.rows, TileAxis(), self.scope.wide)
        return self.make(Reduce(name), shape, at, self.operand(value, at))

    def potrf(self, value: Value, at: Position) -> TileValue:
        self.require_floats("potrf", at)
        shape = replace(self.shape(value), format=self.scope.wide, origins=frozenset())
        self.match(shape.rows, shape.cols, at, f"potrf needs a square tile, not {shape}")
        return self.make(Potrf(), shape, at, self.operand(value, at))

    def trsm(self, lower: Value, right: Value, at: Position) -> TileValue:
        self.require_floats("trsm", at)
        square, sides = self.shape(lower), self.shape(right)
        self.match(square.rows, square.cols, at, f"trsm needs a square tile first, not {square}")
        self.match(square.cols, sides.rows, at, f"trsm of {square} and {sides} differ in rows")
        shape = TileShape(square.rows, sides.cols, self.scope.wide)
        return self.make(Trsm(), shape, at, self.operand(lower, at), self.operand(right, at))


def _transposed(tile: TileValue) -> TileValue:
    flipped = tile.shape.flipped()
    if tile.shape.rows.length == tile.shape.cols.length == 1:
        return TileValue(tile.expression, replace(tile.shape, origins=flipped.origins))
    return TileValue(tile.expression, flipped, not tile.transposed)


def fold(name: str, function: Callable[..., Any], at: Position, *values: Value) -> float:
    """Applies an operator to constants."""
    with np.errstate(all="ignore"):
        result = float(function(*values))
    if np.isnan(result):
        cause = f"{name}({', '.join(map(str, values))}) is not a number"
        raise CosmotronError(cause, at, "Check the constants here.")
    return result
