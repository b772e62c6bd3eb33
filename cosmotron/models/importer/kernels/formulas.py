"""A term without its shapes and values: what a kernel computes by element."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, TypeAlias

from cosmotron.formats.format import Format
from cosmotron.models.importer import terms
from cosmotron.models.importer.graph import is_float
from cosmotron.models.importer.kernels.form import Declared, Symbols
from cosmotron.models.importer.ranges import within_fp32
from cosmotron.models.importer.terms import Stored, Term

_INFIX: dict[str, Callable[..., Any]] = {
    name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "lt", "le", "eq", "ne")
}
_DEFINED: dict[str, Callable[..., Any]] = {
    "div": operator.truediv,
    "copy": lambda x: x,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "scale": operator.mul,
    "dequantize": lambda x, scale, zero: (x - zero) * scale,
}
"""Any other operation is the language's function of that name."""

Access: TypeAlias = Literal["full", "transposed", "column", "row", "line", "single"]
_TILE_AXES: dict[Access, tuple[str | int, ...]] = {
    "full": ("M", "N"),
    "transposed": ("N", "M"),
    "column": ("M", 1),
    "line": (1, "N"),
    "single": (1, 1),
    "row": ("N",),
}
"""A row is the same for all of the kernel's outer indices, and the others are not."""


def axes_of(access: Access, outer: Sequence[str]) -> tuple[str | int, ...]:
    return _TILE_AXES[access] if access == "row" else (*outer, *_TILE_AXES[access])


@dataclass(frozen=True)
class Read:
    access: Access
    format: Format = field(repr=False)
    name: str
    is_mirrored: bool = False
    """It runs backward along the kernel's first index."""


@dataclass(frozen=True)
class Parameter:
    name: str
    default: float


@dataclass(frozen=True)
class Operation:
    name: str
    operands: tuple[Formula, ...] = ()


SUM = Operation("contraction")
Formula: TypeAlias = Read | Parameter | Operation | float


@dataclass
class Bound:
    """A formula with what its reads and parameters stand for."""

    formula: Formula = 0
    tensors: dict[str, Term] = field(default_factory=dict)
    params: dict[str, float] = field(default_factory=dict)


def bind(
    root: Term, reads: Mapping[Term, tuple[Access, Stored]], mirrored: Container[Term] = ()
) -> Bound:
    """Names go by order of use, so formulas that start alike share those operators."""
    bound, counts = Bound(), Counter[str]()

    def fresh(stem: str, suffix: str = "") -> str:
        counts[stem + suffix] += 1
        return f"{stem}{counts[stem + suffix]}{suffix}"

    def parameter(value: Any, is_real: bool) -> Parameter:
        bound.params[name := fresh("real" if is_real else "whole")] = within_fp32(value).item()
        return Parameter(name, 0.5 if is_real else 1)

    @cache
    def formula(term: Term) -> Formula:
        if term in reads:
            access, stored = reads[term]
            bound.tensors[name := fresh(access, f"_{stored.format}")] = term
            return Read(access, stored.format, name, term in mirrored)
        match term:
            case terms.Number():
                return term.value
            case terms.Constant():
                return parameter(term.values, is_float(term.dtype))
            case terms.Reduce(operation="mean"):
                total = Operation("reduce_sum", (formula(term.operands[0]),))
                share = terms.Constant(term.size / term.operands[0].size)
                return Operation("mul", (total, parameter(share.values, is_real=True)))
            case terms.Reduce():
                return Operation(f"reduce_{term.operation}", (formula(term.operands[0]),))
            case terms.Apply(operation="copy"):
                return formula(term.operands[0])
            case terms.Apply():
                operands = list(term.operands)
                if term.operation in ("add", "mul"):
                    operands.sort(key=lambda operand: not terms.pending_in(operand))
                return Operation(term.operation, tuple(map(formula, operands)))
        return SUM

    bound.formula = formula(root)
    return bound


def walk(*formulas: Formula) -> Iterator[Formula]:
    """Every part, as often as the formulas have it when they are written out."""
    for formula in formulas:
        yield from walk(*formula.operands) if isinstance(formula, Operation) else ()
        yield formula


def tensors_of(formulas: Sequence[Formula], outer: Sequence[str]) -> dict[str, Declared]:
    reads = (part for part in walk(*formulas) if isinstance(part, Read))
    return {read.name: Declared(axes_of(read.access, outer), read.format) for read in reads}


def params_of(formulas: Sequence[Formula]) -> dict[str, float]:
    return {part.name: part.default for part in walk(*formulas) if isinstance(part, Parameter)}


def subscripts(axes: Sequence[str | int], symbols: Symbols) -> tuple[Any, ...]:
    """An axis that has no index is taken whole."""
    return tuple(
        symbols.indices.get(axis, slice(None)) if isinstance(axis, str) else 0 for axis in axes
    )


def written(
    formula: Formula,
    symbols: Symbols,
    outer: Sequence[str],
    own: Mapping[str, Callable[..., Any]],
) -> Any:
    """As an expression of the kernel. `own` has the operations that only its form can write."""
    match formula:
        case Read(access=access, name=name):
            first, *others = subscripts(axes_of(access, outer), symbols)
            first = symbols.kernel.last - first if formula.is_mirrored else first
            tile = symbols.tensors[name][first, *others]
            return tile.T if access == "transposed" else tile
        case Parameter(name=name):
            return symbols.params[name]
        case Operation(name=name, operands=operands):
            known = {**_INFIX, **_DEFINED, **own}
            function = known[name] if name in known else getattr(symbols.kernel, name)
            return function(*(written(operand, symbols, outer, own) for operand in operands))
    return formula
