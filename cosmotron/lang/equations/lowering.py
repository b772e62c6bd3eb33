"""Turns the right side of an equation into the operators that hardware has."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce

import numpy as np

from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.ir.system import Expression, Read
from cosmotron.lang.equations import index_arithmetic
from cosmotron.lang.equations.builder import (
    TileAxis,
    TileBuilder,
    TileShape,
    TileValue,
    Value,
    fold,
    scalar,
)
from cosmotron.lang.equations.definitions import DEFINITIONS, definition
from cosmotron.lang.equations.edge_tiles import span_of
from cosmotron.lang.equations.merging import check_contraction, merged_tile
from cosmotron.lang.equations.mx_axes import Origin
from cosmotron.lang.equations.scope import (
    CONSTANTS,
    CONVERSIONS,
    FUNCTIONS,
    INTEGER_FUNCTIONS,
    Scope,
)
from cosmotron.lang.equations.syntax import Syntax
from cosmotron.ops.elementwise import COMPARISONS, INFIX
from cosmotron.ops.operation import Count, Elementwise, Load, Parameter, Window
from cosmotron.poly.affine import Affine


class Untyped(Exception):
    """The value reads a variable whose type is not known yet."""

    def __init__(self, read: Syntax) -> None:
        super().__init__(read.text)
        self.read = read


def memory_tile(access: Syntax, scope: Scope) -> tuple[tuple[Window, ...], TileShape]:
    """The windows of a tensor access, and the tile that they cut out."""
    tensor = scope.tensors[access.text]
    windows, axes = [], [TileAxis()]
    for number, (size, subscript) in enumerate(scope.axes(access)):
        if subscript.kind == "whole" and number < len(tensor.shape) - 2:
            remedy = "A tile is cut from the last two axes. Give this one an index."
            raise subscript.error(f"`:` cannot take a leading axis of {tensor.name}", remedy)
        window = index_arithmetic.window(subscript, size, scope, padded=tensor.pad is not None)
        if window.length > 1 and number < len(tensor.shape) - 2:
            cause = f"this gives a tile of {window.length} on a leading axis of {tensor.name}"
            remedy = "Tiles are cut from a tensor's last two axes only. Set its index's tile to 1."
            raise subscript.error(cause, remedy)
        if tensor.is_output and window.step > 1:
            cause = f"a tile of the output {tensor.name} cannot skip elements"
            raise subscript.error(cause, "Set the tile of its index to 1.")
        span = window.span or span_of(subscript, window, size, tensor, scope)
        window = replace(window, span=None if tensor.is_output else span)
        windows.append(window)
        axes.append(TileAxis(window.length, _runs_along(subscript, size, scope)))
    return tuple(windows), TileShape(axes[-2], axes[-1], tensor.format)


def _runs_along(subscript: Syntax, size: str, scope: Scope) -> str | None:
    if sliding := index_arithmetic.sliding_index(subscript, size, scope):
        return scope.indices[sliding]
    indices = scope.tile_indices(subscript)
    if len(indices) == 1 and scope.sizes[scope.indices[indices[0]]].tile == scope.sizes[size].tile:
        return scope.indices[indices[0]]
    if subscript.kind == "whole" or (not indices and size in scope.indices.values()):
        return size
    return None


class Lowering:
    def __init__(self, builder: TileBuilder, variables: Mapping[str, TileShape]) -> None:
        self.build = builder
        self.scope = builder.scope
        self.variables = variables
        self.arguments: Mapping[str, Value] = {}

    def value(self, syntax: Syntax) -> Value:
        integer = self.integer(syntax)
        if integer is not None:
            if not integer.terms:
                return float(integer.constant)
            return self.build.make(Count(integer), scalar(self.scope.whole), syntax.position)
        match syntax.kind:
            case "number":
                return float(syntax.text)
            case "name":
                return self.name(syntax)
            case "argument":
                return self.arguments[syntax.text]
            case "access":
                return self.load(syntax)
            case "read":
                return self.read(syntax, syntax.point)
            case "call" if self.scope.is_read(syntax):
                return self.read(syntax, index_arithmetic.point(syntax, self.scope))
            case "call":
                return self.call(syntax)
            case "transpose":
                return self.build.transpose(self.value(syntax.children[0]))
            case "comparison":
                return self.comparison(syntax)
            case "unary":
                return self.unary(syntax, self.value(syntax.children[0]))
        return self.binary(syntax, *map(self.value, syntax.children))

    def integer(self, syntax: Syntax) -> Affine | None:
        """The value as an affine expression, if it is one. That needs no arithmetic unit."""
        if any(map(self.scope.is_read, syntax.walk())):
            return None
        if syntax.kind in ("name", "unary", "binary"):
            try:
                return index_arithmetic.affine(syntax, self.scope)
            except CosmotronError:
                return None
        if syntax.is_call(*INTEGER_FUNCTIONS):
            return index_arithmetic.affine(syntax, self.scope)
        return None

    def name(self, syntax: Syntax) -> Value:
        if syntax.text in CONSTANTS:
            return CONSTANTS[syntax.text]
        if syntax.text in self.scope.params:
            return self.build.make(Parameter(syntax.text), scalar(self.scope.real), syntax.position)
        if syntax.text == "last":
            raise syntax.error("`last` needs an index here", "Write last(k).")
        raise self.scope.unknown_name(syntax)

    def load(self, access: Syntax) -> TileValue:
        if self.scope.tensors[access.text].is_output:
            remedy = "Hold the value in a variable, and write the output from that."
            raise access.error(f"the output {access.text} cannot be read", remedy)
        windows, shape = memory_tile(access, self.scope)
        if self.scope.merged.keys() & access.names():
            windows, shape = merged_tile(access, windows, shape, self.scope)
        if shape.format.is_scaled:
            shape = replace(shape, origins=frozenset({Origin(access.text)}))
        return self.build.make(Load(access.text, windows), shape, access.position)

    def read(self, syntax: Syntax, point: tuple[Affine, ...]) -> TileValue:
        if syntax.text not in self.variables:
            raise Untyped(syntax)
        shape = self.variables[syntax.text]
        return self.build.make(Read(syntax.text, point), shape, syntax.position)

    def unary(self, syntax: Syntax, operand: Value) -> Value:
        if syntax.text == "not":
            return self.build.elementwise("eq", syntax.position, operand, 0.0)
        if syntax.text == "-":
            return self.build.elementwise("neg", syntax.position, operand)
        return operand

    def binary(self, syntax: Syntax, *operands: Value) -> Value:
        operator, at = syntax.text, syntax.position
        left, right = operands
        if operator == ">>":
            return self.shifted(syntax, left, right)
        if operator in INFIX:
            return self.build.elementwise(INFIX[operator], at, left, right)
        if operator == "@":
            check_contraction(syntax, self.build.shape(left), self.build.shape(right), self.scope)
            return self.build.matmul(left, right, at)
        if operator in ("and", "or"):
            masks = (self.mask(operand, syntax) for operand in operands)
            return self.build.elementwise("min" if operator == "and" else "max", at, *masks)
        if operator != "**":
            remedy = "It divides indices and sizes by a constant. For tiles write floor(a / b)."
            raise syntax.error(f"`{operator}` is for integers", remedy)
        if not isinstance(left, TileValue) and not isinstance(right, TileValue):
            return fold("pow", np.power, at, left, right)
        if right == 2:
            return self.build.elementwise("mul", at, left, left)
        remedy = "Write a product, or use sqrt or exp2."
        raise syntax.error("`**` takes two constants, or a tile and the exponent 2", remedy)

    def shifted(self, syntax: Syntax, value: Value, distance: Value) -> Value:
        build, at = self.build, syntax.position
        if not isinstance(distance, TileValue) and (distance < 0 or distance % 1):
            remedy = "Give a whole number, 0 or more. To shift left, multiply."
            raise syntax.error(f"`>>` cannot shift by {distance:g}", remedy)
        if build.wide(value, distance).is_integer:
            return build.elementwise("shr", at, value, distance)
        exponent = build.elementwise("neg", at, build.elementwise("max", at, distance, 0.0))
        return self.floor(build.elementwise("ldexp", at, value, exponent), at)

    def floor(self, value: Value, at: Position) -> Value:
        ceiling = self.build.elementwise("ceil", at, self.build.elementwise("neg", at, value))
        return self.build.elementwise("neg", at, ceiling)

    def mask(self, value: Value, syntax: Syntax) -> Value:
        """1 where the value is not zero, and 0 elsewhere."""
        if isinstance(value, TileValue) and _is_mask(value.expression):
            return value
        return self.build.elementwise("ne", syntax.position, value, 0.0)

    def comparison(self, syntax: Syntax) -> Value:
        at, operands = syntax.position, [self.value(child) for child in syntax.children]
        masks = []
        for left, relation, right in zip(operands, syntax.text.split(), operands[1:], strict=False):
            pair = (right, left) if relation.startswith(">") else (left, right)
            masks.append(self.build.elementwise(INFIX[relation.replace(">", "<")], at, *pair))
        return self.chain("min", syntax, masks)

    def chain(self, name: str, syntax: Syntax, values: list[Value]) -> Value:
        return reduce(lambda a, b: self.build.elementwise(name, syntax.position, a, b), values)

    def call(self, syntax: Syntax) -> Value:
        name, at, build = syntax.text, syntax.position, self.build
        self.check_call(syntax)
        if name in ("rows", "cols"):
            return self.positions(syntax)
        values = [self.value(child) for child in syntax.children]
        if name in DEFINITIONS:
            return self.defined(syntax, values)
        first = values[0]
        if name in CONVERSIONS:
            return build.saturate(first, CONVERSIONS[name], at)
        match name:
            case "max" | "min":
                return self.chain(name, syntax, values)
            case "exp":
                exponent = build.elementwise("mul", at, first, CONSTANTS["log2e"])
                return build.elementwise("exp2", at, exponent)
            case "floor":
                return self.floor(first, at)
            case "rowmax" | "rowmin" | "rowsum":
                return build.reduce_rows(name[3:], first, at)
            case "colmax" | "colmin" | "colsum":
                return build.transpose(build.reduce_rows(name[3:], build.transpose(first), at))
            case "narrow":
                return build.narrow(first, at)
            case "potrf":
                return build.potrf(first, at)
            case "trsm":
                return build.trsm(first, values[1], at)
        return build.elementwise(name, at, *values)

    def defined(self, call: Syntax, values: list[Value]) -> Value:
        body = definition(call.text, call.position)
        inside = Lowering(self.build, self.variables)
        inside.arguments = dict(zip(FUNCTIONS[call.text], values, strict=True))
        return inside.value(body)

    def check_call(self, syntax: Syntax) -> None:
        name, count = syntax.text, len(syntax.children)
        if name not in FUNCTIONS:
            remedy = suggest(name, [*self.scope.variables, *FUNCTIONS])
            if name in self.scope.tensors:
                remedy = f"'{name}' is a tensor: write {name}[...], with square brackets."
            raise syntax.error(f"unknown variable or function '{name}'", remedy)
        if name in ("max", "min"):
            if count < 2:
                remedy = f"Write {name}(a, b). Inside a tile use row{name} or col{name}."
                raise syntax.error(f"{name} takes at least 2 arguments, not {count}", remedy)
        elif count != len(arguments := FUNCTIONS[name]):
            cause = (
                f"{name} takes {len(arguments)} argument{'s' * (len(arguments) > 1)}, not {count}"
            )
            raise syntax.error(cause, f"Write {name}({', '.join(arguments)}).")

    def positions(self, call: Syntax) -> TileValue:
        indices = self.scope.tile_indices(call.children[0])
        if len(indices) != 1:
            raise call.error(f"{call.text} takes one index", f"Write {call.text}(i).")
        size = self.scope.indices[indices[0]]
        window = index_arithmetic.window(call.children[0], size, self.scope, padded=False)
        column = TileShape(TileAxis(window.length, size), TileAxis(), self.scope.whole)
        count = Count(window.start, self.scope.extent(size) if window.length > 1 else None)
        shape = column if call.text == "rows" else column.flipped()
        return self.build.make(count, shape, call.position)


def _is_mask(expression: Expression) -> bool:
    match expression.operation:
        case Elementwise(name=name) if name in COMPARISONS:
            return True
        case Elementwise(name="min" | "max", immediates=(None, None)):
            return all(map(_is_mask, expression.operands))
    return False
