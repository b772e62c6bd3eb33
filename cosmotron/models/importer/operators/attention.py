"""Recognises attention where a product takes the softmax of another product."""

from dataclasses import dataclass, replace

from cosmotron.formats.format import FP32
from cosmotron.models.importer import terms, views
from cosmotron.models.importer.builder import Builder
from cosmotron.models.importer.graph import is_float
from cosmotron.models.importer.kernels.attention import attention_run
from cosmotron.models.importer.kernels.form import RESULT
from cosmotron.models.importer.layouts import Layout
from cosmotron.models.importer.operators.elementwise import where
from cosmotron.models.importer.operators.movement import is_matrix
from cosmotron.models.importer.terms import Constant, Pending, Softmax, Stored, Term, scalar_of

_LONGEST_HEAD = 512
_HIDES = -1e4
"""To put a value this low in a score's place is as good as adding it."""


@dataclass(frozen=True)
class _Scores:
    product: Pending
    scale: float = 1.0
    mask: Term | None = None

    def plus(self, mask: Term) -> "_Scores":
        return replace(self, mask=mask if self.mask is None else self.mask + mask)


def attention(builder: Builder, weights: Term, values: Term) -> Term | None:
    """`weights @ values` in one run, or None if that is not attention."""
    softmax = _without_nan_guard(weights)
    if terms.is_operation(softmax, "where") and softmax.operands[0].shape[-1:] == (1,):
        is_hidden, zero, others = softmax.operands
        if scalar_of(zero) == 0 and (rows := attention(builder, others, values)) is not None:
            return where(is_hidden, zero, rows)
    if not isinstance(softmax, Softmax) or softmax.axes != (softmax.rank - 1,):
        return None
    scores = _scores(softmax.scores.current)
    if scores is None or not _is_plain_product(builder, scores.product, softmax, values):
        return None
    fused, (*batch, queries, keys) = terms.parts(weights), softmax.shape
    a, b = (scores.product.of.operands[name] for name in "AB")
    b = b.seen_as(
        Layout((*b.layout.axes[:-3], b.layout.axes[-1], b.layout.axes[-2]), b.layout.offset)
    )
    matrices = {
        "Q": views.reshaped(builder, a, (*batch, queries, a.shape[-1])),
        "K": views.reshaped(builder, b, (*batch, keys, a.shape[-1])),
        "V": values,
    }
    operands = {name: builder.placed(term, is_matrix) for name, term in matrices.items()}
    # With the queries outside the heads, merging the heads again moves nothing.
    order = list(range(softmax.rank))
    order[-3:-1] = order[-3:-1][::-1]
    layout = Layout.dense((*batch, queries, values.shape[-1]), order)
    operands[RESULT] = result = builder.memory.allocate(layout, values.dtype, builder.floats)
    if scores.mask is not None:
        mask = scores.mask
        if mask.shape[-1:] != (keys,) or mask.rank < 2:
            mask = views.broadcast(builder, mask, (*(mask.shape[:-1] or (1,)), keys))
        format = mask.format if isinstance(mask, Stored) else FP32
        operands["mask"] = builder.placed(mask, is_matrix, format=format)
    if (run := attention_run(operands, scores.scale)) is None:
        operands |= {name: builder.dense(operands[name]) for name in operands if name != RESULT}
        run = attention_run(operands, scores.scale)
    assert run is not None
    builder.add(run, [*(node for part in fused for node in part.nodes), builder.node])
    return result


def _without_nan_guard(term: Term) -> Term:
    """The kernel gives zeros for a query that sees no key, as `Where(IsNaN(p), 0, p)` does."""
    if terms.is_operation(term, "where"):
        test, zero, weights = term.operands
        is_guard = terms.is_operation(test, "ne") and test.operands == (weights, weights)
        if is_guard and scalar_of(zero) == 0:
            return weights
    return term


def _scores(term: Term) -> _Scores | None:
    if isinstance(term, Pending):
        return _Scores(term)
    inner = [operand for operand in term.operands if terms.pending_in(operand)]
    if len(inner) != 1 or not is_float(term.dtype) or (scores := _scores(inner[0])) is None:
        return None
    other = next((operand for operand in term.operands[::-1] if operand is not inner[0]), term)
    value = scalar_of(other)
    if terms.is_operation(term, "mul") and value is not None:
        mask = None if scores.mask is None else scores.mask * other
        return _Scores(scores.product, scores.scale * value, mask)
    if terms.is_operation(term, "add"):
        return scores.plus(other)
    if terms.is_operation(term, "where") and value is not None and value <= _HIDES:
        condition, *choices = term.operands
        return scores.plus(where(condition, *(c if c is other else Constant(0.0) for c in choices)))
    return None


def _is_plain_product(builder: Builder, product: Pending, softmax: Term, values: Term) -> bool:
    """Whether it is a product of floats that nothing else reads, with its rows and columns kept."""
    of = product.of
    return (
        of.kind == "product"
        and not of.is_image
        and [operand.format for operand in of.operands.values()] == [builder.floats] * 2
        and product.layout == Layout.dense(softmax.shape)
        and of.shape[-2:] == softmax.shape[-2:]
        and 2 <= values.rank <= softmax.rank
        and all(
            n in (1, m) for n, m in zip(values.shape[-3::-1], softmax.shape[-3::-1], strict=False)
        )
        and max(of.operands["A"].shape[-1], values.shape[-1]) <= _LONGEST_HEAD
        and product not in terms.parts(*builder.later)
    )
