"""Quantizing and dequantizing, and the integers that a product finds behind its operands."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import ml_dtypes
import numpy as np

from cosmotron.formats.format import FP32, Format
from cosmotron.models.importer import affine, terms, views
from cosmotron.models.importer.builder import Builder
from cosmotron.models.importer.graph import Array, Quantized, Unsupported, is_float
from cosmotron.models.importer.operators.call import Call, Lowering
from cosmotron.models.importer.operators.elementwise import compare, where
from cosmotron.models.importer.operators.movement import repeated
from cosmotron.models.importer.ranges import format_of
from cosmotron.models.importer.terms import FLOAT, INT, Apply, Constant, Term, reduced, scalar_of

_NARROW = ("int4", "uint4", "int8", "uint8")


def quantized(
    builder: Builder, x: Term, scale: Term, zero: Term | None, dtype: np.dtype[Any]
) -> Term:
    if is_float(dtype) or dtype.name not in (*_NARROW, "int16", "uint16"):
        raise Unsupported(f"it quantizes to {dtype.name}")
    zero = zero or Constant(0)
    step, origin = scalar_of(scale), scalar_of(zero)
    if step and origin is not None:
        is_requantized = terms.is_operation(x, "dequantize") and x.operands[0].dtype == dtype
        if is_requantized and [*map(scalar_of, x.operands[1:])] == [step, origin]:
            return x.operands[0]
        if dtype.name in _NARROW and (short := affine.scaled(builder, x, 1 / step, origin)):
            return Apply(dtype.name, short, dtype=dtype)
    whole = Apply("round", x / scale) + zero
    if dtype.name in _NARROW:
        return Apply(dtype.name, whole, dtype=dtype)
    return Apply("clamp", whole, int(np.iinfo(dtype).min), int(np.iinfo(dtype).max), dtype=dtype)


def dequantized(x: Term, scale: Term, zero: Term | None) -> Term:
    if is_float(x.dtype):
        raise Unsupported(f"it dequantizes {x.dtype.name}")
    zero = zero or Constant(0)
    if isinstance(x, Constant) and isinstance(scale, Constant) and isinstance(zero, Constant):
        shape = (1,) * (x.rank - scale.rank) + scale.shape
        zeros = np.broadcast_to(zero.values, scale.shape).reshape(shape)
        parts = Quantized(x.values, scale.values.reshape(shape), zeros)
        return Constant((x.values.astype(INT) - zeros.astype(INT)) * parts.scale, quantized=parts)
    return Apply("dequantize", x, scale, zero, dtype=FLOAT)


def _spread(call: Call, position: int) -> Term | None:
    """A scale or a zero point, ready to broadcast over the first input."""
    if (term := call.optional(position)) is None:
        return None
    if not (block := call.attribute("block_size")):
        return call.along(term, call.axis(1) if term.size > 1 else 0)
    axis = call.axis(1)
    each = repeated(call.builder, term, axis, block)
    return views.sliced(call.builder, each, axis, range(call.x.shape[axis]))


def _quantize(call: Call) -> Term:
    scale, zero = _spread(call, 1) or call.x, _spread(call, 2)
    return quantized(call.builder, call.x, scale, zero, call.result.dtype)


def _dequantize(call: Call) -> Term:
    return dequantized(call.x, _spread(call, 1) or call.x, _spread(call, 2))


def _quantize_dynamically(call: Call) -> list[Term]:
    builder, uint8 = call.builder, call.result.dtype

    def single(term: Term, format: Format | None = FP32) -> Term:
        stored = builder.store(term, format)
        stored.is_large = False
        return call.reshaped(stored, ())

    x = builder.store(call.x)
    axes = range(x.rank)
    low = single(Apply("min", reduced("min", x, axes), 0))
    span = Apply("max", reduced("max", x, axes), 0) - low
    scale = single(where(compare("eq", span, 0), 1, Apply("div", span, 255)))
    zero = single(Apply("uint8", Apply("div", -low, scale), dtype=uint8), None)
    # A true division, since the largest element often lands exactly between two integers.
    whole = Apply("round", Apply("div", x, scale)) + zero
    return [Apply("uint8", whole, dtype=uint8), scale, zero]


@dataclass(frozen=True)
class Scaled:
    """An operand of a product as `(values - zero) * scale`. Either may be absent."""

    values: Term
    scale: Term | None = None
    zero: Term | None = None

    @property
    def is_integer(self) -> bool:
        return not is_float(self.values.dtype)

    def format(self, floats: Format) -> Format:
        return format_of(self.values.dtype, floats, not isinstance(self.values, Constant))

    def centred(self) -> Scaled:
        """Constant integers without their zero point, where their width allows that."""
        values, zero = self.values, self.zero
        if not (isinstance(values, Constant) and isinstance(zero, Constant)):
            return self
        middle, signed = {"uint8": (128, np.int8), "uint4": (8, ml_dtypes.int4)}.get(
            values.dtype.name, (0, None)
        )
        if signed and (zero.values.astype(INT) == middle).all():
            return Scaled(
                values.mapped(lambda v: (v.astype(INT) - middle).astype(signed)), self.scale
            )
        return self if zero.values.astype(INT).any() else replace(self, zero=None)

    def exact(self) -> Array | None:
        """`values - zero`, if that is known."""
        zero = self.zero or Constant(0)
        if isinstance(self.values, Constant) and isinstance(zero, Constant):
            return self.values.values.astype(INT) - zero.values.astype(INT)
        return None


def operands_of(a: Term, b: Term, channel: int) -> tuple[Scaled, Scaled]:
    """Integers and factors come out of a product where it is linear in them.

    Only the scales of `b` may vary, and only along its axis `channel`.
    """
    first, second = _integers(a, None), _integers(b, channel)
    if first and second:
        return first, second
    if isinstance(b, Constant):
        return Scaled(a), second or Scaled(b)
    return _without_factor(a), _without_factor(b)


def _integers(term: Term, channel: int | None) -> Scaled | None:
    if isinstance(term, Constant) and (parts := term.quantized) and not parts.block:
        found = Scaled(Constant(parts.values), Constant(parts.scale), Constant(parts.zero))
    elif terms.is_operation(term, "dequantize"):
        found = Scaled(*term.operands)
    else:
        return None
    for part in filter(None, (found.scale, found.zero)):
        shape = (1,) * (term.rank - part.rank) + part.shape
        if part.size != (1 if channel is None else shape[channel]):
            return None
    return found if found.values.dtype.name in _NARROW else None


def _without_factor(term: Term) -> Scaled:
    """Queries and keys then need no step of their own for being scaled."""
    factor = None
    while terms.is_operation(term, "mul"):
        rest, last = sorted(term.operands, key=lambda operand: scalar_of(operand) is not None)
        if (own := scalar_of(last)) is None or rest.shape != term.shape or not is_float(rest.dtype):
            break
        term, factor = rest, own * (1 if factor is None else factor)
    return Scaled(term, None if factor is None else Constant(float(factor)))


def zero_points(builder: Builder, a: Scaled, b: Scaled, columns: int) -> dict[str, terms.Stored]:
    """Those that the kernel subtracts itself. Beside known weights, that of `a` comes off later."""
    found = {}
    if a.zero is not None and b.exact() is None:
        if a.zero.size > 1:
            raise Unsupported(
                "its first input has several zero points, and its second is not known"
            )
        found["A_zero"] = builder.dense(views.reshaped(builder, a.zero, [1]))
    if b.zero is not None:
        if b.zero.size not in (1, columns):
            raise Unsupported("its second input has more zero points than columns")
        row = views.reshaped(builder, b.zero, [b.zero.size])
        if isinstance(row, Constant):
            row = row.mapped(lambda values: np.broadcast_to(values, columns))
        found["B_zero"] = builder.dense(views.broadcast(builder, row, (columns,)))
    return found


def rescaled(
    total: Term, a: Scaled, b_scale: Term | None, sums: Array | None, bias: Term | None
) -> Term:
    """Scales a product of integers and adds the bias, with as few operators as the constants allow.

    `sums` has the sum of each column of weights, by which the zero point of `a` comes off.
    """
    scales = [scale for scale in (a.scale, b_scale) if scale is not None]
    match scales:
        case [Constant() as first, Constant() as second]:
            scales = [Constant(first.values.astype(np.float64) * second.values)]
    if a.zero is not None and sums is not None:
        match a.zero, scales, bias or Constant(0.0):
            case Constant() as zero, [Constant() as factor], Constant() as shift:
                excess = zero.values.astype(np.int64) * sums * factor.values.astype(np.float64)
                bias = Constant(shift.values - excess)
            case _:
                total = total - a.zero * Constant(sums.astype(INT))
    for scale in scales:
        total = total * scale
    return total if bias is None else total + bias


OPERATORS: dict[str, Lowering] = {
    "DequantizeLinear": _dequantize,
    "DynamicQuantizeLinear": _quantize_dynamically,
    "QuantizeLinear": _quantize,
}
