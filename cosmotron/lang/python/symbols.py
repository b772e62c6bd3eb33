"""The symbols that take subscripts or arguments: tensors, variables and functions."""

from __future__ import annotations

import re
from typing import NoReturn, TypeAlias

from cosmotron.lang.equations.scope import FUNCTIONS, INTEGER_FUNCTIONS
from cosmotron.lang.python import text
from cosmotron.lang.python.draft import Draft, checked_name
from cosmotron.lang.python.expression import Expression, Operand, phrase_of, python_value
from cosmotron.lang.python.text import Phrase, caller, mistake, word

FUNCTION_NAMES = (*FUNCTIONS, "sum_before")
Subscripts: TypeAlias = "Operand | slice | tuple[Operand | slice, ...]"


class _Named(Expression):
    """It derives from `Expression` so that `A @ B` gets a remedy, and `A == 0` is not False."""

    __slots__ = ()

    def __init__(self, draft: Draft, name: str) -> None:
        super().__init__(draft, word(name))

    @property
    def name(self) -> str:
        return self._phrase.text


class Tensor(_Named):
    """An input, an output or a view. `A[i, j]` is a tile of it, and `C[i, j] = x` an equation."""

    __slots__ = ()
    _BRACKETS = "[]"

    def _value(self) -> NoReturn:
        raise mistake(f"{self.name} needs subscripts", f"Write {self.name}[...].")

    def __call__(self, *_: object) -> NoReturn:
        cause = f"in Python, {self.name} takes square brackets"
        raise mistake(cause, f"Write {self.name}[...].")

    def __getitem__(self, subscripts: Subscripts) -> Expression:
        return Expression(self._draft, self._at(subscripts))

    def __setitem__(self, subscripts: Subscripts, value: Operand) -> None:
        self._draft.add_equation(self._at(subscripts), phrase_of(value, self._draft))

    def _at(self, subscripts: Subscripts) -> Phrase:
        listed = subscripts if isinstance(subscripts, tuple) else (subscripts,)
        if not listed:
            self._value()
        return text.subscripted(self.name, [self._subscript(s) for s in listed], self._BRACKETS)

    def _subscript(self, subscript: object) -> Phrase:
        if isinstance(subscript, slice):
            if any(part is not None for part in (subscript.start, subscript.stop, subscript.step)):
                remedy = "A subscript picks one tile. For a part of a tensor, use k.view(...)."
                raise mistake("the only slice is `:`, for a whole axis", remedy)
            return word(":")
        if subscript is None or subscript is Ellipsis:
            raise mistake("`...` and None are no subscripts", "Give one for each axis.")
        if isinstance(number := python_value(subscript), int) and number < 0:
            raise mistake("a negative subscript does not count from the end", "Write k.last.")
        return phrase_of(subscript, self._draft)


class Variable(Tensor):
    """`a[i, j]` is the tile that flows through a point, and `a[i, j] = x` an equation."""

    __slots__ = ()
    _BRACKETS = "()"

    def __getitem__(self, subscripts: Subscripts) -> Expression:
        read = super().__getitem__(subscripts)
        self._draft.first_reads.setdefault(self.name, caller())
        return read

    def __setitem__(self, subscripts: Subscripts, value: Operand) -> None:
        super().__setitem__(subscripts, value)
        self._draft.defined.add(self.name)

    def _subscript(self, subscript: object) -> Phrase:
        if isinstance(subscript, slice):
            raise mistake(f"the variable {self.name} takes no `:`", "Give it one point.")
        return super()._subscript(subscript)


class Builtin(_Named):
    """A function or a constant of the language. `last` is both."""

    __slots__ = ()

    def _value(self) -> Phrase:
        if self.name in FUNCTION_NAMES and self.name != "last":
            raise mistake(f"{self.name} is a function", f"Write k.{self.name}(...).")
        return self._phrase

    def __call__(self, *arguments: Operand | str) -> Expression:
        """A string is the name of a size, a parameter or an index."""
        phrases = [self._argument(argument) for argument in arguments]
        inner = (name for phrase in phrases for name in re.findall(r"\b(\w+)[(\[]", phrase.text))
        if all(name in INTEGER_FUNCTIONS for name in inner):
            self._draft.calls_on_integers.setdefault((self.name, len(phrases)), caller())
        return Expression(self._draft, text.call(self.name, phrases))

    def _argument(self, argument: Operand | str) -> Phrase:
        if isinstance(argument, str):
            return word(checked_name(argument))
        return phrase_of(argument, self._draft)
