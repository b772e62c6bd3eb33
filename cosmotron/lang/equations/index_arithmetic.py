"""Subscripts, arguments and conditions, as affine expressions."""

from collections.abc import Iterable
from dataclasses import replace

from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.inputs import limits
from cosmotron.lang.equations.scope import Scope
from cosmotron.lang.equations.syntax import Syntax
from cosmotron.ops.operation import Window
from cosmotron.poly.affine import ALWAYS, NEVER, Affine, Condition

_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
_LARGEST = (1 << 31) - 1
_CONSTANTS = "a number, a size, last(k), tile(S) or array(i)"


def affine(syntax: Syntax, scope: Scope, along: str | None = None) -> Affine:
    """`along` is the size whose last tile a bare `last` means."""
    result = _affine(syntax, scope, along)
    if any(abs(n) > _LARGEST for n in (result.constant, *(c for _, c in result.terms))):
        raise syntax.error("this integer does not fit in 32 bits", "Use a smaller number.")
    return result


def _affine(syntax: Syntax, scope: Scope, along: str | None) -> Affine:
    kind, text = syntax.kind, syntax.text
    if kind == "number" and text.isdigit():
        return Affine.of(int(text))
    if kind == "name":
        return _name(syntax, scope, along)
    if syntax.is_call("last"):
        return scope.last(_size_argument(syntax, scope))
    if syntax.is_call("tile"):
        return Affine.of(scope.sizes[_size_argument(syntax, scope)].tile)
    if syntax.is_call("array"):
        return Affine.of(scope.pes(_index_argument(syntax, scope)))
    if syntax.is_call("min", "max") and len(syntax.children) > 1:
        return _extreme(syntax, [affine(child, scope, along) for child in syntax.children])
    if syntax.is_call("element"):
        remedy = "Add it to a tensor's subscript, as in X[i + element(k)]."
        raise syntax.error("element() cannot stand here", remedy)
    if kind == "unary" and text in "+-":
        return affine(syntax.children[0], scope, along) * (-1 if text == "-" else 1)
    if kind == "binary" and text in ("+", "-", "*", "//", "%"):
        left, right = (affine(child, scope, along) for child in syntax.children)
        return _combine(syntax, left, right)
    remedy = (
        "Use whole numbers, indices, sizes and parameters with + and -, and * // % by a constant."
    )
    raise syntax.error(f"'{text}' cannot stand in an index or a condition", remedy)


def _extreme(call: Syntax, values: list[Affine]) -> Affine:
    if any(value.terms for value in values):
        remedy = (
            f"Write an equation for each case. In a condition, {call.text} may be a whole side of "
            "a comparison."
        )
        raise call.error(f"'{call.text}' takes only constants inside an index", remedy)
    return Affine.of((min if call.text == "min" else max)(value.constant for value in values))


def _combine(syntax: Syntax, left: Affine, right: Affine) -> Affine:
    if syntax.text in "+-":
        return left + right if syntax.text == "+" else left - right
    if syntax.text == "*":
        if left.terms and right.terms:
            remedy = f"One factor must be a constant: {_CONSTANTS}."
            raise syntax.error(f"({left}) * ({right}) is not affine", remedy)
        return left * right.constant if left.terms else right * left.constant
    if right.terms:
        cause = f"cannot divide an index by {right}, which is known only at run time"
        remedy = f"Divide by a constant: {_CONSTANTS}. A parameter can move to `sizes`."
        raise syntax.error(cause, remedy)
    if right.constant <= 0:
        raise syntax.error(f"cannot divide an index by {right}", "Divide by a positive constant.")
    result = left // right.constant if syntax.text == "//" else left % right.constant
    # `%` repeats its operand, so nesting it doubles the expression.
    if len(str(result)) > limits.OPERATIONS:
        raise syntax.error("this index expression is too long", "Nest fewer divisions.")
    return result


def _name(syntax: Syntax, scope: Scope, along: str | None) -> Affine:
    name = syntax.text
    if name == "last":
        if along is None:
            raise syntax.error("`last` needs an index here", "Write last(k), as in k == last(k).")
        return scope.last(along)
    if name in scope.sizes:
        return scope.extent(name)
    if name in scope.spec.indices or (name in scope.params and scope.params[name].integer):
        return Affine.of(name)
    if name in ("inf", "log2e", *scope.params):
        raise syntax.error(f"{name} is not an integer", "Use a whole number here.")
    raise scope.unknown_name(syntax)


def _size_argument(call: Syntax, scope: Scope) -> str:
    if len(call.children) != 1 or call.children[0].kind != "name":
        raise call.error(f"{call.text} takes one index or size", "Write last(k) or tile(S).")
    name = call.children[0].text
    if name not in scope.indices and name not in scope.sizes:
        remedy = suggest(name, [*scope.indices, *scope.sizes])
        raise call.children[0].error(f"unknown index or size '{name}'", remedy)
    return scope.indices.get(name, name)


def _index_argument(call: Syntax, scope: Scope) -> str:
    if len(call.children) != 1 or call.children[0].kind != "name":
        raise call.error(f"{call.text} takes one index", f"Write {call.text}(i).")
    (name,) = call.children
    if name.text not in scope.indices:
        raise name.error(f"'{name.text}' is not an index", suggest(name.text, scope.indices))
    return name.text


def point(call: Syntax, scope: Scope) -> tuple[Affine, ...]:
    """The arguments of a variable."""
    if len(call.children) != len(scope.indices):
        cause = f"{call.text} has {len(call.children)} arguments for {len(scope.indices)} indices"
        raise call.error(cause, f"Give one for each: {call.text}({','.join(scope.indices)}).")
    pairs = zip(call.children, scope.indices.values(), strict=True)
    return tuple(affine(argument, scope, size) for argument, size in pairs)


def window(subscript: Syntax, size: str, scope: Scope, padded: bool) -> Window:
    """The elements that a subscript picks along an axis."""
    if subscript.kind == "whole":
        return Window(Affine.of(0), scope.sizes[size].value)
    tile, first = scope.sizes[size].tile, _in_elements(subscript, size, scope)
    step, span = 1, None
    if index := sliding_index(subscript, size, scope):
        along = scope.sizes[scope.indices[index]]
        tile, step = along.tile, dict(first.terms)[_in_tile(index)]
        first = first.substitute({_in_tile(index): 0})
        span = scope.extent(along.name) - Affine.of(index) * tile
    aligned = step == 1 and first % tile == Affine.of(0)
    return Window(first, tile, padded and not aligned, step, span)


def sliding_index(subscript: Syntax, size: str, scope: Scope) -> str | None:
    """The tiled index inside `element` whose elements the subscript follows, if there is one."""
    if subscript.kind == "whole":
        return None
    position = _in_elements(subscript, size, scope)
    found = [index for index in scope.indices if _in_tile(index) in position.symbols]
    for index in found:
        along = scope.sizes[scope.indices[index]]
        remedy = f"Set the tile of {along.name} to 1."
        for floor in position.floors:
            if _in_tile(index) in floor.numerator.symbols:
                cause = f"a tile of {along.tile} elements of {index} does not lie in one group"
                remedy = f"Give {along.name} a tile that divides {floor.divisor}."
                raise subscript.error(cause, remedy)
        if dict(position.terms)[_in_tile(index)] < 0:
            raise subscript.error(f"a tile along {index} would run backwards here", remedy)
        outside = (i for i in scope.indices_in(subscript) if scope.sizes[scope.indices[i]].tile > 1)
        if other := next((i for i in (*found, *outside) if i != index), None):
            raise subscript.error(f"{index} and {other} both have tiles in one subscript", remedy)
    return found[0] if found else None


def _in_tile(index: str) -> str:
    """The symbol for the place of an element within its index's tile."""
    return f"{index}.in_tile"


def _in_elements(syntax: Syntax, size: str, scope: Scope) -> Affine:
    if not any(part.is_call("element") for part in syntax.walk()):
        return affine(syntax, scope, size) * scope.sizes[size].tile
    if syntax.is_call("element"):
        return _element_offset(syntax, scope)
    if syntax.kind in ("unary", "binary") and syntax.text in "+-":
        *left, right = (_in_elements(child, size, scope) for child in syntax.children)
        return _combine(syntax, left[0] if left else Affine.of(0), right)
    remedy = "Add or subtract it, and put any factor inside: X[i + element(2*k)]."
    raise syntax.error(f"element() cannot stand under '{syntax.text}'", remedy)


def _element_offset(call: Syntax, scope: Scope) -> Affine:
    if len(call.children) != 1:
        raise call.error("element takes one argument", "Write X[i + element(k)].")
    tiles = {i: scope.sizes[scope.indices[i]].tile for i in scope.indices_in(call.children[0])}
    elements = {i: Affine.of(i) * n + Affine.of(_in_tile(i)) for i, n in tiles.items() if n > 1}
    offset = affine(call.children[0], scope).substitute(elements)
    # `k // G` is the same for all the elements of a tile that divides G.
    extents = {_in_tile(index): tiles[index] for index in elements}
    return offset.within(extents) if extents else offset


def condition(syntax: Syntax, scope: Scope, holds: bool = True) -> Condition:
    """Where `syntax` holds, or where it does not. Negation moves inwards, to stay small."""
    place = syntax.position
    if syntax.kind == "unary" and syntax.text == "not":
        return condition(syntax.children[0], scope, not holds)
    if syntax.kind == "binary" and syntax.text in ("and", "or"):
        parts = (condition(child, scope, holds) for child in syntax.children)
        return join(parts, (syntax.text == "and") == holds, place)
    if syntax.kind == "comparison":
        links = zip(syntax.children, syntax.text.split(), syntax.children[1:], strict=False)
        parts = (_relation(a, r if holds else _OPPOSITE[r], b, scope) for a, r, b in links)
        return join(parts, holds, place)
    if syntax.is_call("last") and syntax.children and syntax.children[0].text in scope.indices:
        return _relation(syntax.children[0], "==" if holds else "<", syntax, scope)
    raise syntax.error("expected a condition", "Compare indices, as in k <= i or k == last(k).")


def join(parts: Iterable[Condition], every: bool, position: Position) -> Condition:
    """The `and` of the parts if `every`, or else their `or`."""
    result = ALWAYS if every else NEVER
    for part in parts:
        result = result & part if every else result | part
        if len(result.clauses) > limits.CLAUSES:
            cause = f"the condition has more than {limits.CLAUSES} alternatives when multiplied out"
            raise CosmotronError(cause, position, "Use fewer `or` and `!=`, or several equations.")
        if sum(map(len, result.clauses)) > limits.OPERATIONS:
            cause = f"the condition has more than {limits.OPERATIONS} comparisons"
            raise CosmotronError(cause, position, "Simplify it.")
    return result


def _relation(left: Syntax, relation: str, right: Syntax, scope: Scope) -> Condition:
    if relation in ("<", "<="):
        return _exceeds(right, left, int(relation == "<"), scope)
    if relation in (">", ">="):
        return _exceeds(left, right, int(relation == ">"), scope)
    if relation == "==" and not (_choices(left) or _choices(right)):
        return Condition.equal(affine(left, scope), affine(right, scope))
    margin = int(relation == "!=")
    both = (_exceeds(left, right, margin, scope), _exceeds(right, left, margin, scope))
    return join(both, relation == "==", left.position)


def _exceeds(left: Syntax, right: Syntax, margin: int, scope: Scope) -> Condition:
    """`left >= right + margin`, where a whole side may be a min, max or abs."""
    if choices := _choices(left):
        parts = (_exceeds(choice, right, margin, scope) for choice in choices)
        return join(parts, left.text == "min", left.position)
    if choices := _choices(right):
        parts = (_exceeds(left, choice, margin, scope) for choice in choices)
        return join(parts, right.text != "min", right.position)
    return Condition.at_least(affine(left, scope), affine(right, scope) + margin)


def _choices(side: Syntax) -> tuple[Syntax, ...]:
    if side.is_call("abs") and len(side.children) == 1:
        return (side.children[0], replace(side, kind="unary", text="-"))
    return side.children if side.is_call("min", "max") else ()
