"""Matrix products, of floats and of integers."""

import math

import ml_dtypes
import numpy as np

from cosmotron.formats.format import FP32
from cosmotron.models.importer import views
from cosmotron.models.importer.builder import Builder
from cosmotron.models.importer.graph import Quantized, Unsupported
from cosmotron.models.importer.layouts import Layout, common_loops, joined
from cosmotron.models.importer.operators import quantizing
from cosmotron.models.importer.operators.attention import attention
from cosmotron.models.importer.operators.call import Call, Lowering
from cosmotron.models.importer.operators.movement import is_matrix
from cosmotron.models.importer.operators.quantizing import Scaled, dequantized
from cosmotron.models.importer.terms import (
    FLOAT,
    INT,
    Constant,
    Contraction,
    Pending,
    Stored,
    Term,
    reduced,
)


def matmul(builder: Builder, a: Term, b: Term, bias: Term | None = None) -> Term:
    """Both have at least two axes."""
    if bias is None and (fused := attention(builder, a, b)) is not None:
        return fused
    if isinstance(b, Constant) and (parts := b.quantized) and _is_grouped(parts):
        total = _grouped_product(builder, a, parts)
        return total if bias is None else total + bias
    return _scaled_product(builder, *quantizing.operands_of(a, b, channel=-1), bias)


def _scaled_product(builder: Builder, a: Scaled, b: Scaled, bias: Term | None = None) -> Term:
    b = b.centred()
    extras = quantizing.zero_points(builder, a, b, b.values.shape[-1])
    exact = b.exact() if a.zero is not None else None
    sums = None if exact is None else exact.sum(-2, keepdims=True)
    return quantizing.rescaled(_product(builder, a, b, extras), a, b.scale, sums, bias)


def _product(
    builder: Builder, a: Scaled, b: Scaled, extras: dict[str, Stored], group: int = 0
) -> Pending:
    (*_, rows, depth), columns = a.values.shape, b.values.shape[-1]
    batch = np.broadcast_shapes(a.values.shape[:-2], b.values.shape[:-2])
    is_batched = b.values.rank > 2

    def has_rows(layout: Layout) -> bool:
        rows = joined(factor for axis in layout.axes[:-1] for factor in axis)
        return is_matrix(layout) and (is_batched or len(rows) <= 1)

    def is_plain(layout: Layout) -> bool:
        return is_matrix(layout) or (layout.stride(-1) is not None and layout.is_contiguous(-2))

    def spread(left: Stored, right: Stored) -> dict[str, Stored]:
        *own, down, across = right.layout.axes
        apart = Layout((*own, (), down, across), right.layout.offset)
        return {
            "A": left.seen_as(left.layout.broadcast((*batch, rows, depth))),
            "B": right.seen_as(apart.broadcast((*batch, rows, depth, columns))),
        }

    left = builder.placed(a.values, has_rows)
    right = builder.weights(b.values, left, is_plain, b.format(builder.floats))
    operands = spread(left, right)
    if common_loops([each.layout for each in operands.values()], range(len(batch))) is None:
        operands = spread(builder.dense(left), right)
    shape = (*batch, rows, columns)
    macs = math.prod(shape) * depth
    of = Contraction("product", shape, operands | extras, macs, is_batched=is_batched, group=group)
    return Pending(of, INT if a.is_integer and b.is_integer else FLOAT)


def _is_grouped(parts: Quantized) -> bool:
    """Whether it is a matrix with a row of scales for each block of its rows."""
    return (
        bool(parts.block)
        and parts.values.ndim == 2
        and parts.scale.shape[1] == parts.values.shape[1]
    )


def _grouped_product(builder: Builder, a: Term, parts: Quantized) -> Term:
    b = Scaled(Constant(parts.values), None, Constant(parts.zero)).centred()
    extras = {"B_scale": builder.placed(Constant(parts.scale), is_matrix, format=FP32)}
    if b.zero is not None:
        extras["B_zero"] = builder.placed(b.zero, is_matrix)
    return _product(builder, Scaled(a), b, extras, parts.block)


def _as_matrices(call: Call, a: Term, b: Term) -> tuple[Term, Term]:
    a = call.reshaped(a, (1, a.size)) if a.rank == 1 else a
    return a, call.reshaped(b, (b.size, 1)) if b.rank == 1 else b


def _matmul(call: Call) -> Term:
    return call.reshaped(matmul(call.builder, *_as_matrices(call, *call.inputs)), call.result.shape)


def _gemm(call: Call) -> Term:
    a, b = (
        views.moved_axis(call.builder, term, -1, -2) if call.attribute(flag) else term
        for term, flag in zip(call.inputs, ("transA", "transB"), strict=False)
    )
    (a, b), bias = _as_matrices(call, a, b), call.optional(2)
    if bias is not None and call.attribute("beta", 1) != 1:
        bias = bias * call.real("beta", 1)
    if call.attribute("alpha", 1) == 1:
        return call.reshaped(matmul(call.builder, a, b, bias), call.result.shape)
    total = matmul(call.builder, a, b) * call.real("alpha", 1)
    return call.reshaped(total if bias is None else total + bias, call.result.shape)


def _einsum(call: Call) -> Term:
    """One product of two operands, after sums over the axes that only one of them has."""
    left, arrow, right = call.attribute("equation").replace(" ", "").partition("->")
    spelt = [_spelt_out(word, x.rank) for word, x in zip(left.split(","), call.inputs, strict=True)]
    letters = "".join(spelt)
    if len(spelt) > 2 or any(len(set(word)) < len(word) for word in spelt):
        raise Unsupported("it has more than two operands, or takes a diagonal")
    once = "".join(sorted(x for x in letters if x.isalpha() and letters.count(x) == 1))
    result = _spelt_out(right if arrow else f"...{once}", len(call.result.shape))
    operands = zip(spelt, call.inputs, strict=True)
    sizes = {x: n for word, term in operands for x, n in zip(word, term.shape, strict=True)}

    def arranged(at: int, *groups: list[str]) -> Term:
        """With each group of letters as one axis."""
        x, word, kept = call.inputs[at], spelt[at], [x for group in groups for x in group]
        if any(sizes[letter] != n for letter, n in zip(word, x.shape, strict=True)):
            raise Unsupported("it broadcasts")
        summed = [axis for axis, letter in enumerate(word) if letter not in kept]
        x = call.transposed(reduced("sum", x, summed), *map(word.index, kept), *summed)
        return call.reshaped(x, [math.prod(sizes[x] for x in group) for group in groups])

    if len(spelt) == 1:
        return arranged(0, *([letter] for letter in result))
    a, b = spelt
    batch = [x for x in result if x in a and x in b]
    depth = [x for x in a if x in b and x not in result]
    rows, columns = ([x for x in word if x in result and x not in batch] for word in spelt)
    leading = [[letter] for letter in batch]
    y = matmul(
        call.builder, arranged(0, *leading, rows, depth), arranged(1, *leading, depth, columns)
    )
    order = [*batch, *rows, *columns]
    return call.transposed(call.reshaped(y, [sizes[x] for x in order]), *map(order.index, result))


def _spelt_out(word: str, rank: int) -> str:
    """With a digit for each axis that an ellipsis stands for."""
    return word.replace("...", "76543210"[8 - (rank - len(word) + 3) :])


def _by_row(call: Call, term: Term | None) -> Term | None:
    """A vector of scales or zero points for the first operand goes with its rows."""
    return call.reshaped(term, (term.size, 1)) if term and term.rank == 1 else term


def _matmul_integer(call: Call) -> Term:
    a, b = _as_matrices(call, *call.inputs[:2])
    first, second = (
        Scaled(a, None, _by_row(call, call.optional(2))),
        Scaled(b, None, call.optional(3)),
    )
    return call.reshaped(_scaled_product(call.builder, first, second), call.result.shape)


def _qlinear_matmul(call: Call) -> Term:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = call.inputs
    a, b = _as_matrices(call, a, b)
    a = dequantized(a, _by_row(call, a_scale) or a_scale, _by_row(call, a_zero))
    total = matmul(call.builder, a, dequantized(b, b_scale, b_zero))
    whole = quantizing.quantized(call.builder, total, scale, zero, zero.dtype)
    return call.reshaped(whole, call.result.shape)


def _matmul_n_bits(call: Call) -> Term:
    """ONNX Runtime's product with weights of 4 or 8 bits, which it packs by columns."""
    depth, columns, bits, block = map(call.attribute, ("K", "N", "bits", "block_size"))
    packed, scale, zero = call.known(1, "B"), call.known(2, "scales"), call.known(3, "zero_points")
    if bits not in (4, 8) or call.optional(4) or (zero is not None and zero.dtype != np.uint8):
        raise Unsupported("only 4 or 8 bits, with whole zero points and no g_idx, are supported")
    assert packed is not None and scale is not None
    groups, dtype = -(-depth // block), ml_dtypes.uint4 if bits == 4 else np.uint8

    def unpacked(stored: np.ndarray, rows: int) -> np.ndarray:
        each = np.stack([stored & 0xF, stored >> 4], axis=-1) if bits == 4 else stored
        return each.reshape(columns, -1)[:, :rows].T.astype(dtype)

    zeros = (
        np.full((groups, columns), 1 << bits - 1, dtype) if zero is None else unpacked(zero, groups)
    )
    parts = Quantized(unpacked(packed, depth), scale.reshape(columns, groups).T, zeros, block)
    a = call.reshaped(call.x, (1, depth)) if call.x.rank == 1 else call.x
    total, bias = _grouped_product(call.builder, a, parts), call.optional(5)
    return call.reshaped(total if bias is None else total + bias, call.result.shape)


OPERATORS: dict[str, Lowering] = {
    "Einsum": _einsum,
    "Gemm": _gemm,
    "MatMul": _matmul,
    "MatMulInteger": _matmul_integer,
    "QLinearMatMul": _qlinear_matmul,
    "com.microsoft.MatMulNBits": _matmul_n_bits,
}
