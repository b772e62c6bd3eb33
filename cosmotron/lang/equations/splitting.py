"""Gives an index to a size that the equations take whole with `:`, so that it can have tiles.

With `split: {d: D}`, `X[i,:] @ W[:,j]` becomes `sum(d, X[i,d] @ W[d,j])`. Each variable gets `d` as
a further argument. One whose tiles do not run along `D` exists only at the last `d`.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import count
from typing import Any, NamedTuple

from cosmotron.errors import CosmotronError
from cosmotron.inputs import limits
from cosmotron.lang.equations.scope import CONSTANTS, Scope
from cosmotron.lang.equations.syntax import Statement, Syntax

_SPLIT, _OTHER = 1, 2
"""What an axis of a tile runs along: the size that is split, or another that is longer than 1."""

_REDUCTIONS = {side + name: name for side in ("row", "col") for name in ("sum", "max", "min")}


class _Axes(NamedTuple):
    rows: int = 0
    cols: int = 0

    def joined(self, other: "_Axes") -> "_Axes":
        return _Axes(self.rows | other.rows, self.cols | other.cols)


def free_index(size: str, document: Mapping[str, Any]) -> str:
    """A name for an index along a size, which the spec with this document has nowhere else."""
    taken = {*re.findall(r"\w+", repr(document)), *CONSTANTS, "last", "if", "and", "or", "not"}
    stem = size.lower()[: limits.NAME_LENGTH - 4]
    names = (f"{stem}{number if number > 1 else ''}" for number in count(1))
    return next(name for name in names if name not in taken)


def oversized(statements: Sequence[Statement], scope: Scope) -> str | None:
    """A size that is taken whole, and so makes a tile larger than any may be."""
    for access in (part for s in statements for part in s.walk() if part.kind == "access"):
        whole = [size for size, subscript in scope.axes(access) if subscript.kind == "whole"]
        lengths = [scope.sizes[size].value for size in whole]
        if whole and (
            max(lengths) > limits.TILE_LENGTH or math.prod(lengths) > limits.TILE_ELEMENTS
        ):
            size = whole[lengths.index(max(lengths))]
            if size in scope.spec.sizes:
                return size
    return None


def split(statements: Sequence[Statement], index: str, size: str, scope: Scope) -> list[Statement]:
    """The same equations over one more index. `scope` is that of the equations as they are."""
    splitter = _Splitter(index, size, scope)
    while True:
        known = dict(splitter.variables)
        rewritten = [splitter.statement(statement) for statement in statements]
        if splitter.variables == known:
            break
    if not splitter.found:
        place = scope.root.at("mapping", "split", index).position
        remedy = "Name a size that a subscript `:` takes whole."
        raise CosmotronError(f"no equation takes {size} whole", place, remedy)
    return rewritten


class _Splitter:
    def __init__(self, index: str, size: str, scope: Scope) -> None:
        self.index, self.size, self.scope = index, size, scope
        self.variables: dict[str, _Axes] = dict.fromkeys(scope.variables, _Axes())
        self.found = False

    def statement(self, statement: Statement) -> Statement:
        target, (value, axes) = statement.target, self._value(statement.value)
        if target.kind == "call":
            axes = self.variables[target.text].joined(axes)
            self.variables[target.text] = self._checked(axes, target)
            return replace(statement, target=self._read(target), value=value)
        target, stored = self._access(target)
        if _SPLIT in axes and _SPLIT not in stored:
            raise self._refusal(target, "meets another size")
        return replace(statement, target=target, value=value)

    def _value(self, syntax: Syntax) -> tuple[Syntax, _Axes]:
        if syntax.kind == "access":
            return self._access(syntax)
        if self.scope.is_read(syntax):
            return self._read(syntax), self.variables[syntax.text]
        if syntax.is_call("rows", "cols") and syntax.children:
            along = self._tiled(syntax.children[0])
            return syntax, _Axes(along, 0) if syntax.text == "rows" else _Axes(0, along)
        parts = [self._value(child) for child in syntax.children]
        syntax, shapes = replace(syntax, children=tuple(p for p, _ in parts)), [a for _, a in parts]
        axes = reduce(_Axes.joined, shapes, _Axes())
        if syntax.kind == "transpose":
            return syntax, _Axes(axes.cols, axes.rows)
        if syntax.kind == "binary" and syntax.text == "@":
            (rows, left), (right, cols) = shapes
            if (left == _SPLIT) != (right == _SPLIT):
                raise self._refusal(syntax, "meets another size")
            return self._reduced("sum", syntax, left), self._checked(_Axes(rows, cols), syntax)
        if syntax.is_call(*_REDUCTIONS):
            name = _REDUCTIONS[syntax.text]
            if syntax.text.startswith("row"):
                return self._reduced(name, syntax, axes.cols), _Axes(axes.rows, 0)
            return self._reduced(name, syntax, axes.rows), _Axes(0, axes.cols)
        if syntax.is_call("potrf", "trsm") and shapes:
            if _SPLIT in (*shapes[0], shapes[-1].rows):
                raise self._refusal(syntax, f"is the side of a triangle in {syntax.text}")
            return syntax, shapes[-1]
        return syntax, self._checked(axes, syntax)

    def _access(self, access: Syntax) -> tuple[Syntax, _Axes]:
        subscripts, axes = [], [0]
        for size, subscript in self.scope.axes(access):
            if subscript.kind != "whole":
                axes.append(self._tiled(subscript))
            elif size == self.size:
                subscript, self.found = self._name(self.index, subscript), True
                axes.append(_SPLIT)
            else:
                axes.append(_OTHER * (self.scope.sizes[size].value > 1))
            subscripts.append(subscript)
        return replace(access, children=tuple(subscripts)), self._checked(_Axes(*axes[-2:]), access)

    def _tiled(self, subscript: Syntax) -> int:
        sizes = (self.scope.indices[index] for index in self.scope.tile_indices(subscript))
        return _OTHER * any(self.scope.sizes[size].tile > 1 for size in sizes)

    def _read(self, call: Syntax) -> Syntax:
        at = self.index if _SPLIT in self.variables[call.text] else "last"
        return replace(call, children=(*call.children, self._name(at, call)))

    def _reduced(self, name: str, syntax: Syntax, along: int) -> Syntax:
        if along != _SPLIT:
            return syntax
        return Syntax("call", name, (self._name(self.index, syntax), syntax), syntax.position)

    @staticmethod
    def _name(text: str, beside: Syntax) -> Syntax:
        return Syntax("name", text, (), beside.position)

    def _checked(self, axes: _Axes, syntax: Syntax) -> _Axes:
        if _SPLIT | _OTHER in axes:
            raise self._refusal(syntax, "meets another size")
        if axes == (_SPLIT, _SPLIT):
            raise self._refusal(syntax, "runs along both axes of a tile")
        return axes

    def _refusal(self, syntax: Syntax, cause: str) -> CosmotronError:
        remedy = f"Leave {self.size} out of mapping.split, or write indices in place of `:`."
        return syntax.error(f"{self.size} cannot be split, since here it {cause}", remedy)
