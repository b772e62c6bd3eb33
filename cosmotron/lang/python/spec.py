"""The declarations of a kernel in Python."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias

import numpy as np

from cosmotron.errors import suggest
from cosmotron.inputs import limits
from cosmotron.inputs.located import Located
from cosmotron.lang.equations.scope import CONSTANTS
from cosmotron.lang.python import text
from cosmotron.lang.python.draft import Draft, checked_name
from cosmotron.lang.python.expression import (
    Expression,
    condition_of,
    own_text,
    phrase_of,
    python_value,
)
from cosmotron.lang.python.symbols import FUNCTION_NAMES, Builtin, Tensor, Variable
from cosmotron.lang.python.text import Traced, caller, mistake, word
from cosmotron.lang.spec.yaml_writer import spec_text

Extent: TypeAlias = "Expression | str | int | np.integer[Any]"
_BUILTINS = (*FUNCTION_NAMES, *CONSTANTS)


class PythonSpec:
    """A spec that a program writes. `cosmotron.Kernel` adds its picture."""

    __slots__ = ("_draft",)

    def __init__(self, name: str, /, **sizes: Extent) -> None:
        self._draft = Draft(name)
        for size, value in sizes.items():
            self._declare("sizes", size, value)

    @property
    def name(self) -> str:
        return self._draft.name

    def size(self, name: str, value: Extent | None = None) -> Expression:
        """The symbol of a size. With a value, which may be an expression, it declares the size."""
        if value is not None:
            return self._declare("sizes", name, value)
        if checked_name(name) not in (sizes := self._draft.declared("sizes")):
            raise mistake(f"unknown size '{name}'", suggest(name, sizes))
        return Expression(self._draft, word(name))

    def param(self, name: str, default: float) -> Expression:
        """Declares a scalar that is set at run time."""
        return self._declare("params", name, default)

    def input(
        self, name: str, *shape: Extent, pad: float | None = None, test: str | None = None
    ) -> Tensor:
        """`pad` is what a read outside it gives, and `test` the generator for `verify`."""
        self._declare("inputs", name, shape)
        for key, value in (("pad", pad), ("test", test)):
            if value is not None:
                self._declare(key, name, value)
        return Tensor(self._draft, name)

    def output(self, name: str, *shape: Extent) -> Tensor:
        self._declare("outputs", name, shape)
        return Tensor(self._draft, name)

    def indices(self, /, **sizes: Expression | str) -> tuple[Expression, ...]:
        """Adds indices, in the order of a variable's subscripts. Each counts tiles of its size."""
        return tuple(self._declare("indices", name, size) for name, size in sizes.items())

    def variables(self, *names: str) -> tuple[Variable, ...]:
        for name in names:
            self._draft.declare_variable(name)
        return tuple(Variable(self._draft, name) for name in names)

    def domain(self, condition: Expression | bool) -> None:
        """Keeps only the points where the condition holds. Several calls all hold."""
        if python_value(condition) is not True:
            self._draft.restrict(condition_of(condition, self._draft))

    def when(self, condition: Expression | bool) -> AbstractContextManager[None]:
        """In `with k.when(c):`, equations apply only where `c` holds. Blocks nest."""
        if python_value(condition) is True:
            return nullcontext()
        return self._draft.when(condition_of(condition, self._draft))

    def for_each(self, /, **counts: Extent) -> tuple[Expression, ...]:
        """Adds counters of rounds, outermost first."""
        return tuple(self._declare("for_each", name, count) for name, count in counts.items())

    def view(self, name: str, *shape: Extent, at: Callable[..., Expression]) -> Tensor:
        """A part of a tensor. `at` takes one argument for each axis, and gives that element."""
        draft, axes = self._draft, _axis_names(at, len(shape))
        bounds = [
            text.infix(word(axis), "<", phrase_of(self.size(n) if isinstance(n, str) else n, draft))
            for axis, n in zip(axes, shape, strict=True)
        ]
        source = phrase_of(at(*(Expression(draft, word(axis)) for axis in axes)), draft)
        draft.add_view(text.call(checked_name(name), bounds, "[]"), source)
        return Tensor(draft, name)

    def mapping(self, /, **keys: object) -> None:
        """Sets keys of the mapping. Maps merge with earlier ones, and None restores a default."""
        if keys:
            self._draft.merge("mapping", self._located(keys))

    def to_yaml(self) -> str:
        """The text of a spec file that loads to the same design."""
        return spec_text(self._draft.finished().plain())

    def __getattr__(self, name: str) -> Builtin:
        """The language's functions and constants, as in `k.exp(x)`, `k.last` and `k.log2e`."""
        if name not in _BUILTINS:
            known = (known for known in dir(self) if not known.startswith("_"))
            raise AttributeError(f"A kernel has no '{name}'. {suggest(name, known)}")
        return Builtin(self._draft, name)

    def __dir__(self) -> list[str]:
        return [*dir(type(self)), *_BUILTINS]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}, from {self._draft.position}>"

    def _declare(self, key: str, name: str, value: object) -> Expression:
        self._draft.declare(key, name, self._located(value))
        return Expression(self._draft, word(name))

    def _located(self, value: object, depth: int = 0) -> Located:
        """Python's data as a part of the document. A symbol stands for its name."""
        here, value = caller(), python_value(value)
        if depth > limits.NESTING:
            cause = f"lists and maps are nested more than {limits.NESTING} deep"
            raise mistake(cause, "No key needs that.")
        if isinstance(value, Expression):
            return Traced.from_tokens(own_text(value, self._draft).tokens, here)
        if isinstance(value, Mapping):
            keys = (str(self._located(key, depth + 1).value) for key in value)
            children = (self._located(child, depth + 1) for child in value.values())
            return Located(dict(zip(keys, children, strict=True)), here)
        if isinstance(value, list | tuple | np.ndarray):
            return Located([self._located(item, depth + 1) for item in value], here)
        if isinstance(value, os.PathLike):
            return Located(os.fspath(value), here)
        if value is None or type(value) in (str, int, float):
            return Located(value, here)
        cause = f"a spec cannot hold a value of the type {type(value).__name__}"
        raise mistake(cause, "Give a number, a string, a symbol, a list or a dict.")


def document_of(spec: PythonSpec) -> Located:
    """What reading the spec's YAML would give, but with positions in the Python program."""
    return spec._draft.finished()


def _axis_names(at: Callable[..., Expression], count: int) -> list[str]:
    """The names of the function's arguments, or numbered ones for its `*axes`."""
    try:
        bound = inspect.signature(at).bind(*range(count))
    except TypeError:
        cause = f"`at` must be a function that takes the view's {count} axes"
        raise mistake(cause, "Write k.view('A', 'M', 'N', at=lambda m, n: X[m, n]).") from None
    names = {axis: name for name, axis in bound.arguments.items() if name.isascii()}
    return [checked_name(names.get(axis, f"axis{axis}")) for axis in range(count)]
