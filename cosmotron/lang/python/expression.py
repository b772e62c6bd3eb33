"""Python's operators on the symbols of a kernel, and what Python must not do with them."""

from __future__ import annotations

import math
import reprlib
import sys
from collections.abc import Callable
from numbers import Real
from typing import Any, NoReturn, TypeAlias

import numpy as np

from cosmotron.lang.python import text
from cosmotron.lang.python.draft import Draft
from cosmotron.lang.python.text import Phrase, Precedence, mistake, word

Operand: TypeAlias = "Expression | float | np.number[Any] | np.bool_"


def _infix(symbol: str, reflected: bool = False) -> Callable[[Expression, Operand], Expression]:
    def apply(self: Expression, other: Operand) -> Expression:
        read = condition_of if symbol in ("and", "or") else phrase_of
        left, right = (read(side, self._draft) for side in (self, other))
        left, right = (right, left) if reflected else (left, right)
        return Expression(self._draft, text.infix(left, symbol, right))

    return apply


def _both_ways(symbol: str) -> tuple[Callable[[Expression, Operand], Expression], ...]:
    return _infix(symbol), _infix(symbol, reflected=True)


def _function(name: str) -> Callable[[Expression], Expression]:
    return lambda self: Expression(self._draft, text.call(name, [self._value()]))


class Expression:
    """An integer, a condition or a tile. It has no value in Python: operators write it down."""

    __slots__ = ("_draft", "_phrase")
    __array_ufunc__ = None  # A numpy scalar on the left then leaves the operator to this class.

    def __init__(self, draft: Draft, phrase: Phrase) -> None:
        self._draft = draft
        self._phrase = phrase

    def _value(self) -> Phrase:
        """The text, where it stands as an operand."""
        return self._phrase

    def __repr__(self) -> str:
        return self._phrase.text

    def __add__(self, other: Operand) -> Expression:
        if isinstance(other, int | np.integer) and other < 0:
            return self - abs(int(other))
        return _infix("+")(self, other)

    def __radd__(self, other: Operand) -> Expression:
        # Python's `sum` starts from 0, which would cost an adder. A bare index keeps it, since
        # `max(i, x)` is a reduction and `max(0 + i, x)` is none.
        if type(other) is int and other == 0 and not self._value().text.isidentifier():
            return self
        return _infix("+", reflected=True)(self, other)

    __sub__, __rsub__ = _both_ways("-")
    __mul__, __rmul__ = _both_ways("*")
    __truediv__, __rtruediv__ = _both_ways("/")
    __floordiv__, __rfloordiv__ = _both_ways("//")
    __mod__, __rmod__ = _both_ways("%")
    __matmul__, __rmatmul__ = _both_ways("@")
    __pow__, __rpow__ = _both_ways("**")
    __rshift__, __rrshift__ = _both_ways(">>")
    __and__, __rand__ = _both_ways("and")
    __or__, __ror__ = _both_ways("or")
    __lt__, __le__, __gt__, __ge__ = _infix("<"), _infix("<="), _infix(">"), _infix(">=")
    __eq__, __ne__ = _infix("=="), _infix("!=")  # type: ignore[assignment]
    __hash__ = object.__hash__
    __abs__, __round__ = _function("abs"), _function("round")
    __floor__, __ceil__ = _function("floor"), _function("ceil")

    def __neg__(self) -> Expression:
        return Expression(self._draft, text.prefix("-", self._value()))

    def __pos__(self) -> Expression:
        return Expression(self._draft, text.prefix("+", self._value()))

    def __invert__(self) -> Expression:
        return Expression(self._draft, text.prefix("not", condition_of(self, self._draft)))

    @property
    def T(self) -> Expression:
        return Expression(self._draft, text.transposed(self._value()))

    def __getitem__(self, subscripts: Any) -> Expression:
        remedy = "Give a tensor or a variable all of its subscripts at once, as in A[i, j]."
        raise mistake(f"`{_shown(self)}` takes no subscripts", remedy)

    def __bool__(self) -> NoReturn:
        raise mistake(
            f"Python cannot tell whether `{_shown(self)}` holds: only the hardware will",
            "For `if` write `with k.when(c):` or k.where(c, a, b). For `and`, `or` and `not` write "
            "&, | and ~. For a <= b < c write (a <= b) & (b < c). For max and min write k.max and "
            "k.min.",
        )

    def __iter__(self) -> NoReturn:
        remedy = "For a sum over an index write k.sum(i, x), and for a maximum k.max(i, x)."
        raise mistake(f"Python cannot loop over `{_shown(self)}`", remedy)

    def __index__(self) -> NoReturn:
        raise mistake(
            f"`{_shown(self)}` has no value in Python",
            "Use the kernel's functions, such as k.sqrt(x), and Python's own numbers for loops and "
            "lists. k.indices and k.variables give tuples: write `(a,) = k.variables('a')`.",
        )

    def __array__(self, *_: object, **__: object) -> NoReturn:
        remedy = "Use the kernel's functions, such as k.where(c, a, b), in place of numpy's."
        raise mistake(f"numpy cannot compute with `{_shown(self)}`", remedy)


def _shown(expression: Expression) -> str:
    whole = repr(expression)
    return whole if len(whole) <= 70 else f"{whole[:67]}..."


def python_value(value: object) -> object:
    """Python's own number in place of numpy's."""
    return value.item() if isinstance(value, np.generic | np.ndarray) and not value.ndim else value


def own_text(expression: Expression, draft: Draft) -> Phrase:
    """The text of a symbol or an expression, which must be this kernel's."""
    if (owner := expression._draft) is not draft:
        raise mistake(
            f"`{_shown(expression)}` belongs to another kernel: {owner.name} ({owner.position})",
            f"Use the symbols that {draft.name} ({draft.position}) declared.",
        )
    return expression._phrase


def phrase_of(operand: object, draft: Draft) -> Phrase:
    if isinstance(operand, Expression):
        own_text(operand, draft)
        return operand._value()
    number = python_value(operand)
    if isinstance(number, bool):
        return text.infix(word("0"), "==" if number else "!=", word("0"))
    if isinstance(number, Real):
        return _number(number)
    remedy = "Data enters through k.input(...), and a run-time number through k.param(...)."
    if isinstance(operand, tuple):
        remedy = "k.indices and k.variables give tuples: write `(i,) = k.indices(i='N')`."
    elif isinstance(operand, str):
        remedy = "Use the symbol, as k.size('N') gives it."
    raise mistake(f"expected an expression or a number, found {_kind(operand)}", remedy)


def _kind(value: object) -> str:
    return "a numpy array" if isinstance(value, np.ndarray) else reprlib.repr(value)


def _number(number: Any) -> Phrase:
    magnitude = abs(number)
    if not (magnitude <= sys.float_info.max or magnitude == math.inf):
        raise mistake("this number is NaN, or too large for float64", "Give a number or math.inf.")
    is_whole = isinstance(number, int) and magnitude < 1 << 64
    digits = word(repr(int(magnitude) if is_whole else float(magnitude)))
    return text.prefix("-", digits) if math.copysign(1, number) < 0 else digits


def condition_of(operand: object, draft: Draft) -> Phrase:
    """Refuses all but conditions, since Python reads `i == 0 | c` as `i == (0 | c)`."""
    phrase = phrase_of(operand, draft)
    is_last = phrase.precedence == Precedence.ATOM and phrase.text.startswith("last(")
    if phrase.precedence > Precedence.COMPARISON and not is_last:
        raise mistake(
            f"expected a condition, found `{_shown(Expression(draft, phrase))}`",
            "&, | and ~ bind tighter than comparisons: write (i == 0) | (j == 0). To take a value "
            "as a mask, write (x != 0).",
        )
    return phrase
