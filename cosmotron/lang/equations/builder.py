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
    Count,
    Elementwise,
    Matmul,
    Potrf,
    Reduce,
    Source,
    TileType,
    Transpose,
    Trsm,
)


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


def scalar(format: Format) -> TileShape:
    return TileShape(TileAxis(), TileAxis(), format)


class TileBuilder:
    """Applies operators to values, and inserts the conversions that they need.

    `strict` is off while the variables' shapes are still being inferred and may disagree.
    """

    def __init__(self, scope: Scope, strict: bool, contractions: Contractions) -> None:
        self.contractions = contractions
        self.scope = scope
        self.strict = strict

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
        if isinstance(value, TileValue):
            return value
        return self.make(Constant(value), self.shape(value), at)

    def shape(self, value: Value) -> TileShape:
        if isinstance(value, TileValue):
            return value.shape
        is_whole = INT32.lowest <= value <= INT32.largest and value == int(value)
        return scalar(self.scope.whole if is_whole else self.scope.real)

    def wide(self, *values: Value) -> Format:
        return self.scope.wide(*(self.shape(value).format for value in values))

    def convert(self, value: Value, format: Format, at: Position, axis: int = -1) -> TileValue:
        """The value in another format. New MX blocks run along `axis`."""
        tile = self.tile(value, at)
        if tile.shape.format == format:
            return tile
        if format.is_scaled:
            return self.quantize(tile, format, at, axis)
        tile = self._convertible(tile, format, at)
        converted = replace(tile.expression.type, format=format)
        if isinstance(tile.expression.operation, Constant | Count) and format == self.scope.real:
            expression = replace(tile.expression, type=converted)
        else:
            expression = Expression(CONVERT, (tile.expression,), converted, at)
        return TileValue(expression, replace(tile.shape, format=format), tile.transposed)

    def _convertible(self, tile: TileValue, target: Format, at: Position) -> TileValue:
        """The tile in a format that one converter takes to `target`: as it is, or else FP32."""
        pair = tile.shape.format, target
        is_direct = (
            self.scope.real in pair
            or pair[0] == target
            or all(format.is_integer for format in pair)
            or all(format.stored_bits > 8 and not format.is_integer for format in pair)
        )
        return tile if is_direct else self.convert(tile, self.scope.real, at)

    def saturate(self, value: Value, format: Format, at: Position) -> TileValue:
        """A conversion that the spec calls for by the format's name."""
        tile = self.convert(value, format, at)
        if self.shape(value).format == format:
            return tile
        stated = replace(tile.expression, operation=replace(CONVERT, means_to_saturate=True))
        return replace(tile, expression=stated)

    def quantize(self, tile: TileValue, format: Format, at: Position, axis: int) -> TileValue:
        """Makes MX blocks. Hardware makes them along rows, so columns are transposed first."""
        transposed = axis == -2
        wide = self.operand(_transposed(tile) if transposed else tile, self.scope.real, at)
        expression = Expression(CONVERT, (wide,), replace(wide.type, format=format), at)
        shape = TileShape(tile.shape.rows, tile.shape.cols, format)
        return TileValue(expression, shape, transposed and wide.type.rows * wide.type.cols > 1)

    def narrow(self, value: Value, at: Position) -> TileValue:
        format = self.scope.format
        if not format.is_scaled or self.shape(value).format == format:
            return self.convert(value, format, at)
        tile = self.convert(value, format, at, self.contractions.of_narrow(at))
        return replace(tile, shape=replace(tile.shape, origins=frozenset({Origin(at)})))

    def operand(self, value: Value, format: Format, at: Position) -> Expression:
        """The value in a format of arithmetic, with any transpose carried out."""
        tile = self.convert(value, format, at)
        if tile.transposed:
            return Expression(Transpose(), (tile.expression,), tile.shape.type, at)
        return tile.expression

    def coerce(self, value: Value, shape: TileShape, at: Position) -> Expression:
        """The value converted and broadcast to exactly this shape's type."""
        if not isinstance(value, TileValue):
            format = self.scope.wide(self.shape(value).format, shape.format)
            value = self.make(Constant(value), TileShape(shape.rows, shape.cols, format), at)
        if shape.format.is_scaled:
            return self._coerce_blocks(value, shape, at)
        if value.shape.format.is_scaled:
            value = self.convert(value, self.scope.real, at)
        value = self._convertible(value, shape.format, at)
        expression = value.expression
        if value.transposed:
            expression = self.operand(value, self.scope.wide(value.shape.format, shape.format), at)
        if expression.type == shape.type:
            return expression
        return self.make(CONVERT, shape, at, expression).expression

    def _coerce_blocks(self, tile: TileValue, shape: TileShape, at: Position) -> Expression:
        """A variable keeps the blocks that it is given. An output gets blocks along its rows."""
        if not shape.origins:
            wide = self.coerce(tile, replace(shape, format=self.scope.real), at)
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
        format = self.wide(*values)
        if format.is_integer and name in ("ceil", "round"):
            return self.convert(tiles[0], format, at)
        own = {self.shape(value).format for value in values}
        if format.is_integer and name in ("max", "min") and len(own) == 1:
            format = own.pop()  # The result is one of the operands, so it needs no more bits.
        shape = scalar(format if ELEMENTWISE[name].int32 else self.scope.real)
        for tile in tiles:
            shape = self.broadcast(shape, tile.shape, at, "the operands")
        immediates = tuple(None if isinstance(value, TileValue) else value for value in values)
        operands = (self.operand(tile, shape.format, at) for tile in tiles)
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
        left, right = self._factor(a, at, -1), self._factor(b, at, -2)
        inner = left.shape.cols
        cause = f"{left.shape} @ {right.shape} has different inner axes"
        self.match(inner, right.shape.rows, at, cause)
        shape = TileShape(left.shape.rows, right.shape.cols, self.wide(left, right))
        operation = Matmul(transpose_a=left.transposed, transpose_b=right.transposed)
        return self.make(operation, shape, at, left.expression, right.expression)

    def _factor(self, value: Value, at: Position, axis: int) -> TileValue:
        """An operand of `@`. Integers and floats of up to 8 bits reach the multipliers as they are.

        Other floats are rounded to the design's format, unless that is an integer one.
        """
        own, format = self.shape(value).format, self.scope.format
        if format.is_integer:
            format = own if own.stored_bits <= self.scope.real.bits else self.scope.real
        # Of the two MXFP8 formats, a design multiplies in one.
        is_twin = own.is_scaled and format.is_scaled and own.stored_bits == format.stored_bits
        stays = own.is_integer or (own.stored_bits <= 8 and not is_twin)
        return self.convert(value, own if stays else format, at, axis)

    def reduce_rows(self, name: str, value: Value, at: Position) -> Value:
        if not isinstance(value, TileValue) or value.shape.cols.length == 1:
            return value
        if name == "min":
            largest = self.reduce_rows("max", self.elementwise("neg", at, value), at)
            return self.elementwise("neg", at, largest)
        shape = TileShape(value.shape.rows, TileAxis(), self.wide(value))
        return self.make(Reduce(name), shape, at, self.operand(value, shape.format, at))

    def potrf(self, value: Value, at: Position) -> TileValue:
        shape = replace(self.shape(value), format=self.scope.real, origins=frozenset())
        self.match(shape.rows, shape.cols, at, f"potrf needs a square tile, not {shape}")
        return self.make(Potrf(), shape, at, self.operand(value, shape.format, at))

    def trsm(self, lower: Value, right: Value, at: Position) -> TileValue:
        square, sides = self.shape(lower), self.shape(right)
        self.match(square.rows, square.cols, at, f"trsm needs a square tile first, not {square}")
        self.match(square.cols, sides.rows, at, f"trsm of {square} and {sides} differ in rows")
        shape = TileShape(square.rows, sides.cols, self.scope.real)
        operands = (self.operand(value, shape.format, at) for value in (lower, right))
        return self.make(Trsm(), shape, at, *operands)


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
