"""The grammar of equations, conditions and size expressions, and the trees that it gives."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from cosmotron.errors import CosmotronError, Position
from cosmotron.inputs import limits
from cosmotron.inputs.located import Located
from cosmotron.poly.affine import Affine

_GRAMMAR = r"""
equation: (call | access) "=" any ("if" any)?
expression: any

?any: all | any OR all -> binary
?all: negation | all AND negation -> binary
?negation: comparison | NOT negation -> unary
?comparison: shift (RELATION shift)*
?shift: sum | shift SHIFT sum -> binary
?sum: product | sum (PLUS | MINUS) product -> binary
?product: signed | product TIMES signed -> binary
?signed: power | (PLUS | MINUS) signed -> unary
?power: atom | atom POWER signed -> binary
?atom: NUMBER -> number | NAME -> name | call | access | "(" any ")" | atom TRANSPOSE -> transpose
call: NAME "(" (any ("," any)*)? ")"
access: NAME "[" _subscript ("," _subscript)* "]"
_subscript: any | whole
whole: COLON

OR: "or"
AND: "and"
NOT: "not"
RELATION.2: "<=" | ">=" | "==" | "!=" | "<" | ">"
SHIFT.3: ">>"
PLUS: "+"
MINUS: "-"
POWER.2: "**"
TIMES: "//" | "*" | "/" | "@" | "%"
TRANSPOSE: /\.T\b/
COLON: ":"
NAME: /[A-Za-z_][A-Za-z0-9_]*/
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
%ignore /[ \t\n]+/
"""

_LET = re.compile(r"\s*let\s+([A-Za-z_][A-Za-z0-9_]*)\s*=")

_REMEDIES = {
    "=": "Compare with `==`. Each equation needs its own line, under `recurrences: |`.",
    "&": "Write `and`.",
    "|": "Write `or`.",
    "!": "Write `not`.",
    "~": "Write `not`.",
    "^": "Write a power as a product, or use exp2.",
    ";": "Write one equation a line, with nothing after it.",
    ":": "`:` stands alone in square brackets, for a whole axis.",
    ".": "The only attribute is `.T`.",
    "else": "Put the other case in an equation of its own, below this one.",
}


@dataclass(frozen=True, eq=False)
class Syntax:
    """`kind` is number, name, call, access, whole, unary, binary, comparison or transpose.

    `text` is the number, name or operator; a comparison has its relations there, between spaces.
    A short-form reduction becomes the kind `read`, of the variable `text` at `point`.
    In a function's definition, the kind `argument` stands for what the call gives.
    """

    kind: str
    text: str
    children: tuple[Syntax, ...]
    position: Position
    point: tuple[Affine, ...] = ()

    def walk(self) -> Iterator[Syntax]:
        yield self
        for child in self.children:
            yield from child.walk()

    def names(self) -> list[str]:
        """The bare names in this expression, in order of appearance."""
        return list(dict.fromkeys(part.text for part in self.walk() if part.kind == "name"))

    def is_call(self, *names: str) -> bool:
        return self.kind == "call" and self.text in names

    def error(self, cause: str, remedy: str) -> CosmotronError:
        return CosmotronError(cause, self.position, remedy)


@dataclass(frozen=True)
class Statement:
    """An equation as written."""

    target: Syntax
    value: Syntax
    condition: Syntax | None
    text: str
    abbreviations: tuple[Syntax, ...] = ()
    """The names that `let` has defined above it. The three parts have them written out."""

    def walk(self) -> Iterator[Syntax]:
        for side in (self.target, self.value, self.condition):
            yield from side.walk() if side else ()


def parse_recurrences(node: Located) -> list[Statement]:
    statements: list[Statement] = []
    offset, abbreviations = 0, _Abbreviations()
    for line in node.value.split("\n"):
        text = line.partition("#")[0].rstrip()
        if let := _LET.match(text):
            (name,) = _parse(let[1], "expression", node, offset + let.start(1))
            (value,) = _parse(text[let.end() :], "expression", node, offset + let.end())
            abbreviations.define(name, value)
        elif text:
            parts = _parse(text, "equation", node, offset)
            target, value, *condition = map(abbreviations.written_out, parts)
            if len(statements) == limits.EQUATIONS:
                raise target.error(f"more than {limits.EQUATIONS} equations", "Split the design.")
            guard = condition[0] if condition else None
            text = " ".join(text.split())
            statements.append(Statement(target, value, guard, text, abbreviations.names))
        offset += len(line) + 1
    return statements


class _Abbreviations:
    def __init__(self) -> None:
        self.names: tuple[Syntax, ...] = ()
        self._values: dict[str, Syntax] = {}

    def define(self, name: Syntax, value: Syntax) -> None:
        if name.text in self._values:
            raise name.error(f"'{name.text}' is already an abbreviation", "Rename it.")
        if len(self.names) == limits.EQUATIONS:
            raise name.error(f"more than {limits.EQUATIONS} abbreviations", "Split the design.")
        self._values[name.text] = self.written_out(value)
        self.names += (name,)

    def written_out(self, whole: Syntax) -> Syntax:
        added = 0

        def copy(syntax: Syntax, depth: int, inside: bool) -> Syntax:
            nonlocal added
            if not inside and syntax.kind == "name" and syntax.text in self._values:
                return copy(self._values[syntax.text], depth, True)
            added += inside
            if added > limits.OPERATIONS or depth > limits.EXPRESSION_DEPTH:
                cause = "the expression is too large with its abbreviations written out"
                raise whole.error(cause, "Give a part of it a variable of its own.")
            children = (copy(child, depth + 1, inside) for child in syntax.children)
            return replace(syntax, children=tuple(children))

        return copy(whole, 1, False)


def parse_expression(node: Located) -> Syntax:
    return _parse(node.value, "expression", node, 0)[0]


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", start=["equation", "expression"])


def _parse(text: str, start: str, node: Located, offset: int) -> list[Syntax]:
    def locate(index: int | None) -> Position:
        return node.locate(offset + (index or 0))

    try:
        tree = _parser().parse(text, start=start)
    except UnexpectedCharacters as error:
        character = text[error.pos_in_stream or 0]
        remedy = _REMEDIES.get(character, "Write names and operators in plain ASCII.")
        named = "" if character.isascii() else f" ({unicodedata.name(character, 'unnamed')})"
        cause = f"unexpected character {character!r}{named}"
        raise CosmotronError(cause, locate(error.pos_in_stream), remedy) from None
    except UnexpectedToken as error:
        raise _unexpected(error, text, start, locate) from None
    first = locate(len(text) - len(text.lstrip()))
    return [_convert(child, locate, first, depth=1) for child in tree.children]


def _unexpected(
    error: UnexpectedToken, text: str, start: str, locate: Callable[[int | None], Position]
) -> CosmotronError:
    form = "An equation is `a(i,j) = VALUE` or `A[i,j] = VALUE`, on one line."
    if error.token.type == "$END":
        remedy = form if start == "equation" else "Complete it."
        for opening, closing in ("()", "[]"):
            if text.count(opening) > text.count(closing):
                remedy = f"Close the '{opening}' with '{closing}' on the same line."
        return CosmotronError(f"the {start} ends too early", locate(len(text)), remedy)
    if "=" not in text[: error.token.start_pos] and start == "equation":
        if text.split("=")[0].strip().isidentifier():
            form += " To name an expression, write `let NAME = VALUE`."
        remedy = _REMEDIES[":"] if error.token == ":" else form
    elif "PLUS" in error.expected and error.token.type in ("NAME", "NUMBER"):
        remedy = _REMEDIES.get(
            error.token, "An operator is missing. Each equation needs its own line."
        )
    else:
        remedy = _REMEDIES.get(error.token, "Check the brackets and operators before it.")
    return CosmotronError(f"unexpected '{error.token:.70}'", locate(error.token.start_pos), remedy)


def _convert(
    tree: Any, locate: Callable[[int | None], Position], first: Position, depth: int
) -> Syntax:
    tokens = [child for child in tree.children if isinstance(child, Token)]
    position = locate(tokens[0].start_pos)
    if depth > limits.EXPRESSION_DEPTH:
        cause = f"the expression is more than {limits.EXPRESSION_DEPTH} operators deep"
        raise CosmotronError(cause, first, "Give a part of it a variable of its own.")
    if max(map(len, tokens)) > limits.NAME_LENGTH:
        cause = f"a name or number has at most {limits.NAME_LENGTH} characters"
        raise CosmotronError(cause, position, "Shorten it.")
    subtrees = (child for child in tree.children if isinstance(child, Tree))
    children = tuple(_convert(child, locate, first, depth + 1) for child in subtrees)
    return Syntax(str(tree.data), " ".join(tokens), children, position)
