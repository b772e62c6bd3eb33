"""Text of the language in which each token remembers the Python line that wrote it."""

from __future__ import annotations

import inspect
import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property, lru_cache
from itertools import accumulate
from types import CodeType
from typing import NamedTuple

from cosmotron.errors import CosmotronError, Position
from cosmotron.inputs import limits
from cosmotron.inputs.located import Located

Precedence = IntEnum("Precedence", "OR AND NOT COMPARISON SHIFT SUM PRODUCT SIGN POWER ATOM")
_INFIX = {
    "or": Precedence.OR,
    "and": Precedence.AND,
    **dict.fromkeys(("<", "<=", "==", "!=", ">=", ">"), Precedence.COMPARISON),
    ">>": Precedence.SHIFT,
    **dict.fromkeys(("+", "-"), Precedence.SUM),
    **dict.fromkeys(("*", "/", "//", "%", "@"), Precedence.PRODUCT),
    "**": Precedence.POWER,
}
_SHORT_SUBSCRIPT = re.compile(r":|\w+( [+-] \w+)?")


def caller() -> Position:
    """The place in the user's program that is running: the innermost one outside this folder."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    if frame is None:
        return Position("<python>")
    column = _columns(frame.f_code)[frame.f_lasti // 2]
    return Position(frame.f_code.co_filename, frame.f_lineno, column + 1)


@lru_cache(maxsize=64)
def _columns(code: CodeType) -> list[int]:
    return [column or 0 for _, _, column, _ in code.co_positions()]


def mistake(cause: str, remedy: str) -> CosmotronError:
    return CosmotronError(cause, caller(), remedy)


class Token(NamedTuple):
    text: str
    position: Position | None = None
    """A name or a number has none of its own: it stands where it is used."""


@dataclass(frozen=True)
class Phrase:
    """An expression or an equation, with only the brackets that it needs."""

    tokens: tuple[Token, ...]
    precedence: Precedence = Precedence.ATOM
    depth: int = 1

    @cached_property
    def text(self) -> str:
        return "".join(token.text for token in self.tokens)

    def binding(self, least: int) -> Phrase:
        """In brackets, unless it binds at least as tightly as `least`."""
        if self.precedence >= least:
            return self
        return Phrase((Token("("), *self.tokens, Token(")")), depth=self.depth)


def word(text: str) -> Phrase:
    return Phrase((Token(text),))


def joined(*parts: Phrase | str, precedence: Precedence = Precedence.ATOM) -> Phrase:
    """The parts in a row. What has no position yet takes the caller's."""
    phrases = [word(part) if isinstance(part, str) else part for part in parts]
    # A loop can double an expression at each step, so this cannot wait for the parser.
    if sum(len(phrase.text) for phrase in phrases) > limits.FILE_BYTES:
        cause = f"the expression is longer than {limits.FILE_BYTES // 1024} KiB when written out"
        raise mistake(cause, "Give a part of it a variable of its own.")
    here = caller()
    tokens = (t if t.position else Token(t.text, here) for part in phrases for t in part.tokens)
    return Phrase(tuple(tokens), precedence, max(phrase.depth for phrase in phrases))


def _operation(*parts: Phrase | str, precedence: Precedence = Precedence.ATOM) -> Phrase:
    phrase = joined(*parts, precedence=precedence)
    if phrase.depth >= limits.EXPRESSION_DEPTH:
        cause = f"the expression is more than {limits.EXPRESSION_DEPTH} operators deep"
        raise mistake(cause, "Give a part of it a variable of its own.")
    return replace(phrase, depth=phrase.depth + 1)


def infix(left: Phrase, symbol: str, right: Phrase) -> Phrase:
    own = _INFIX[symbol]
    if own == Precedence.POWER:
        left, right = left.binding(Precedence.ATOM), right.binding(Precedence.SIGN)
    else:
        # Without brackets, a comparison of comparisons would be a chain.
        left, right = left.binding(own + (own == Precedence.COMPARISON)), right.binding(own + 1)
    return _operation(left, " ", symbol, " ", right, precedence=own)


def prefix(symbol: str, operand: Phrase) -> Phrase:
    own, gap = (Precedence.NOT, " ") if symbol == "not" else (Precedence.SIGN, "")
    return _operation(symbol + gap, operand.binding(own), precedence=own)


def transposed(operand: Phrase) -> Phrase:
    return _operation(operand.binding(Precedence.ATOM), ".T")


def call(name: str, arguments: Iterable[Phrase], brackets: str = "()", comma: str = ", ") -> Phrase:
    listed: list[Phrase | str] = []
    for argument in arguments:
        listed += [comma, argument]
    return _operation(name, brackets[0], *listed[1:], brackets[1])


def subscripted(name: str, subscripts: Sequence[Phrase], brackets: str) -> Phrase:
    """Short subscripts stand close together, as in `a(i,j-1)`."""
    if not all(_SHORT_SUBSCRIPT.fullmatch(subscript.text) for subscript in subscripts):
        return call(name, subscripts, brackets)
    close = (replace(s, tokens=tuple(t for t in s.tokens if t.text != " ")) for s in subscripts)
    return call(name, close, brackets, comma=",")


@dataclass(frozen=True, eq=False)
class Traced(Located):
    """A string of the document that Python wrote, in which each token has its own position."""

    tokens: tuple[Token, ...] = ()

    @staticmethod
    def from_tokens(tokens: Sequence[Token], position: Position) -> Traced:
        return Traced("".join(token.text for token in tokens), position, tokens=tuple(tokens))

    def locate(self, offset: int) -> Position:
        number = bisect_right(self._ends, offset, hi=len(self.tokens) - 1)
        return self.tokens[number].position or self.position

    @cached_property
    def _ends(self) -> list[int]:
        return list(accumulate(len(token.text) for token in self.tokens))
