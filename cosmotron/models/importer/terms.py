"""Tensors that are described but not yet computed. What is stored together becomes one kernel."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from cosmotron.formats.format import Format
from cosmotron.models.importer.graph import Array, Quantized, Shape, is_float
from cosmotron.models.importer.layouts import Layout

FLOAT, BOOL, INT = np.dtype(np.float32), np.dtype(np.bool_), np.dtype(np.int32)
Operand: TypeAlias = "Term | float"


class Term:
    """A tensor. Python's arithmetic on terms gives terms, and broadcasts as numpy does."""

    def __init__(self, shape: Shape, dtype: np.dtype[Any], operands: Iterable[Term] = ()) -> None:
        self.shape, self.dtype = shape, dtype
        self._operands = tuple(operands)
        self.stored: Stored | None = None
        """Where its values are, once a step has computed them."""
        self.names: list[str] = []
        """The graph's tensors that it stands for."""
        self.nodes: list[str] = []
        """The graph's nodes that it comes from."""

    @property
    def operands(self) -> tuple[Term, ...]:
        return tuple(operand.current for operand in self._operands)

    @property
    def current(self) -> Term:
        """What readers take in its place."""
        return self.stored.current if self.stored else self

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def rank(self) -> int:
        return len(self.shape)

    def __add__(self, other: Operand) -> Term:
        return Apply("add", self, other)

    def __sub__(self, other: Operand) -> Term:
        return Apply("sub", self, other)

    def __rsub__(self, other: float) -> Term:
        return Apply("sub", other, self)

    def __mul__(self, other: Operand) -> Term:
        return Apply("mul", self, other)

    def __truediv__(self, other: Term) -> Term:
        """A divisor that is broadcast is inverted first, since a divider is large."""
        if isinstance(other, Constant):
            with np.errstate(divide="ignore"):
                return self * other.mapped(lambda values: 1 / values.astype(np.float64))
        if other.size < math.prod(np.broadcast_shapes(self.shape, other.shape)):
            return self * Apply("reciprocal", other)
        return Apply("div", self, other)

    def __neg__(self) -> Term:
        return Apply("neg", self)


class Number(Term):
    """A number in an operator's definition, which is built into the kernel."""

    def __init__(self, value: float) -> None:
        super().__init__((), INT if isinstance(value, int) else FLOAT)
        self.value = value


class Constant(Term):
    """Values from the model. A single one is a kernel's parameter, and others lie in memory."""

    def __init__(self, values: Any, is_weight: bool = True, quantized: Quantized | None = None):
        self.values: Array = np.asarray(values)
        super().__init__(self.values.shape, self.values.dtype)
        self.is_weight = is_weight
        """It is the same at every shape of the model's inputs."""
        self.quantized = quantized

    @property
    def is_scalar(self) -> bool:
        return self.size == 1 and (self.is_weight or self.rank <= 1)

    def mapped(self, change: Callable[[Array], Array]) -> Constant:
        return Constant(change(self.values), self.is_weight)


class Stored(Term):
    """A tensor in a buffer."""

    def __init__(
        self,
        buffer: str,
        format: Format,
        layout: Layout,
        dtype: np.dtype[Any],
        is_weight: bool = False,
        is_large: bool = False,
    ) -> None:
        super().__init__(layout.shape, dtype)
        self.buffer, self.format, self.layout, self.is_weight = buffer, format, layout, is_weight
        self.is_large = is_large
        """Its values may lie beyond the range of the activations' format."""

    def seen_as(self, layout: Layout | None) -> Stored:
        if layout is None:
            raise ValueError("no strides reach these elements")
        return Stored(self.buffer, self.format, layout, self.dtype, self.is_weight, self.is_large)


@dataclass(eq=False)
class Contraction:
    """A product, a convolution or a pooling, whose result has the axes `(*outer, columns)`.

    The operands have the outer axes, then the taps of a window, and then for `A` the axis that `@`
    contracts, and for `B` that and the columns. Without `@` both end with the columns.
    """

    kind: Literal["product", "depthwise", "sum", "max"]
    shape: Shape
    operands: Mapping[str, Stored]
    """`A` and `B`. Also `A_zero` and `B_zero` for zero points, and `B_scale` for groups."""
    macs: int = 0
    is_image: bool = False
    is_batched: bool = False
    """At some shape of the model's inputs it may have several matrices `B`."""
    group: int = 0
    """How many rows of `B` share a row of its scales and zero points."""


class Pending(Term):
    """The result of a contraction, while an epilogue can still join it."""

    def __init__(self, of: Contraction, dtype: np.dtype[Any], layout: Layout | None = None) -> None:
        self.of = of
        self.layout = layout or Layout.dense(of.shape)
        """Within the contraction's result, were that dense. It has each element once."""
        super().__init__(self.layout.shape, dtype)


class Apply(Term):
    """An operation by element, from the table in `kernels/formulas.py`."""

    def __init__(self, operation: str, *operands: Operand, dtype: Any = None) -> None:
        terms = [each if isinstance(each, Term) else Number(each) for each in operands]
        if dtype is None:
            values = terms[1:] if operation == "where" else terms
            dtype = FLOAT if any(is_float(term.dtype) for term in values) else values[0].dtype
        shape = np.broadcast_shapes(*(term.shape for term in terms))
        super().__init__(shape, np.dtype(dtype), terms)
        self.operation = operation


class Softmax(Apply):
    """It remembers its scores, so that a product that follows can make attention of both."""

    def __init__(self, scores: Term, axes: Iterable[int]) -> None:
        self.scores, self.axes = scores, tuple(axes)
        powers = Apply("exp", scores - reduced("max", scores, self.axes))
        super().__init__("mul", powers, Apply("reciprocal", reduced("sum", powers, self.axes)))


class Reduce(Term):
    """A `sum`, `mean`, `max` or `min` along some axes, which it keeps with length 1."""

    def __init__(self, operation: str, operand: Term, axes: Iterable[int]) -> None:
        self.operation = operation
        self.axes = tuple(sorted(axis % operand.rank for axis in axes))
        shape = tuple(1 if axis in self.axes else n for axis, n in enumerate(operand.shape))
        super().__init__(shape, operand.dtype, [operand])

    def read_instead(self, copy: Term) -> None:
        self._operands = (copy,)


def reduced(operation: str, operand: Term, axes: Iterable[int]) -> Term:
    result = Reduce(operation, operand, axes)
    return operand if result.size == operand.size else result


def parts(*roots: Term, without: Term | None = None) -> list[Term]:
    """The roots and all that they are made of, operands first, down to what is stored."""
    found: dict[Term, None] = {}

    def visit(term: Term) -> None:
        if term not in found and term is not without:
            for operand in term.operands:
                visit(operand)
            found[term] = None

    for root in roots:
        visit(root.current)
    return list(found)


def scalar_of(term: Term) -> float | None:
    if isinstance(term, Number):
        return term.value
    return term.values.item() if isinstance(term, Constant) and term.is_scalar else None


def is_tensor(term: Term) -> bool:
    """Whether a kernel reads it from memory."""
    return isinstance(term, Stored | Constant) and scalar_of(term) is None


def is_operation(term: Term, *operations: str) -> bool:
    return isinstance(term, Apply) and term.operation in operations


def pending_in(term: Term) -> list[Pending]:
    return [part for part in parts(term) if isinstance(part, Pending)]


def reductions_in(term: Term) -> list[Reduce]:
    return [part for part in parts(term) if isinstance(part, Reduce)]


def tensors_in(term: Term) -> list[Term]:
    return [part for part in parts(term) if is_tensor(part)]


def layout_of(leaf: Term) -> Layout:
    return leaf.layout if isinstance(leaf, Stored | Pending) else Layout.dense(leaf.shape)


def is_weight(leaf: Term) -> bool:
    return isinstance(leaf, Stored | Constant) and leaf.is_weight


def natural_order(term: Term) -> list[int]:
    """Its axes in the order in which its largest operand has them in memory."""
    leaves = [leaf for leaf in (*pending_in(term), *tensors_in(term)) if leaf.rank == term.rank]
    if not leaves:
        return list(range(term.rank))

    def weight(leaf: Term) -> tuple[int, bool]:
        return math.prod(f.size for f in layout_of(leaf).factors if f.stride), not is_weight(leaf)

    return layout_of(max(leaves, key=weight)).order
