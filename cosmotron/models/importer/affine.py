"""Gathers the constant factors and offsets of a term, so that each operand is scaled only once."""

from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from cosmotron.formats.format import FP32
from cosmotron.models.importer import terms
from cosmotron.models.importer.builder import Builder
from cosmotron.models.importer.graph import Array
from cosmotron.models.importer.ranges import within_fp32
from cosmotron.models.importer.terms import INT, Apply, Constant, Reduce, Stored, Term, scalar_of


def scaled(builder: Builder, term: Term, factor: float, offset: float) -> Term | None:
    """`term * factor + offset`. None if the term has no constants that those could join."""
    total = _ScaledSum(builder, factor, float(offset))
    total.take(term)
    return total.term() if total.replaced else None


class _ScaledSum:
    def __init__(self, builder: Builder, factor: float, offset: float) -> None:
        self.memory, self.needed = builder.memory, set(terms.parts(*builder.later))
        self.factor, self.offset = factor, offset
        self.products: list[Term] = []
        """These have the factor. The biases and the others have yet to get it."""
        self.biases: list[Term] = []
        self.others: list[Term] = []
        self.replaced: list[Term] = []

    def take(self, term: Term) -> None:
        if (value := scalar_of(term)) is not None:
            self.offset += value * self.factor
        elif _is_known(term):
            self.biases.append(term)
        elif self._took_apart(term):
            self.replaced.append(term)
        else:
            self.others.append(term)

    def term(self) -> Term:
        others = [reduce(add, self.others) * Constant(self.factor)] if self.others else []
        biases = [self._scaled(bias, self.offset * (not n)) for n, bias in enumerate(self.biases)]
        whole: Term = reduce(add, [*self.products, *others, *(biases or [Constant(self.offset)])])
        whole.nodes += [node for part in self.replaced for node in part.nodes]
        return whole

    def _took_apart(self, term: Term) -> bool:
        if _is_dequantized(term):
            self._dequantize(term.operands[0], term)
        elif term in self.needed or term.dtype != terms.FLOAT:
            return False
        elif terms.is_operation(term, "add"):
            for operand in term.operands:
                self.take(operand)
        elif terms.is_operation(term, "mul") and _is_known(term.operands[1]):
            self.products.append(term.operands[0] * self._scaled(term.operands[1]))
        elif isinstance(term, Reduce) and term.operation == "mean":
            if not _is_dequantized(each := term.operands[0]):
                return False
            exact = Reduce("sum", each.operands[0], term.axes)
            exact.dtype = INT
            self._dequantize(exact, each, each.size // term.size)
            self.replaced.append(each)
        else:
            return False
        return True

    def _dequantize(self, integers: Term, like: Term, count: int = 1) -> None:
        """The integers are sums of `count` elements."""
        scale, zero = (scalar_of(part) or 0 for part in like.operands[1:])
        self.products.append(Apply("scale", integers, Constant(scale * self.factor / count)))
        self.offset -= zero * scale * self.factor

    def _scaled(self, known: Term, offset: float = 0) -> Term:
        def change(values: Array) -> Array:
            return within_fp32(values.astype(np.float64) * self.factor + offset)

        if isinstance(known, Constant):
            return known.mapped(change)
        assert isinstance(known, Stored)
        buffer = self.memory.buffers[known.buffer]
        assert buffer.data is not None
        name = self.memory.add(replace(buffer, data=change(buffer.data)))
        return Stored(name, known.format, known.layout, terms.FLOAT, is_weight=True)


def _is_known(term: Term) -> bool:
    """A constant is in memory once the term around it has been reshaped or transposed."""
    is_placed = isinstance(term, Stored) and term.is_weight and term.format == FP32
    return is_placed or isinstance(term, Constant)


def _is_dequantized(term: Term) -> bool:
    """From narrow integers, with one scale and one zero point."""
    if not terms.is_operation(term, "dequantize"):
        return False
    integers, *settings = term.operands
    return integers.dtype.itemsize == 1 and None not in map(scalar_of, settings)
