"""Decides how much of a term one kernel computes, and what has to be stored before it."""

from collections.abc import Iterable
from functools import cache

from cosmotron.formats.format import Format
from cosmotron.models.importer import terms
from cosmotron.models.importer.kernels.contraction import fit_of
from cosmotron.models.importer.ranges import is_large
from cosmotron.models.importer.terms import Apply, Pending, Reduce, Term, parts

_LONGEST_FORMULA = 160
_LONGEST_EPILOGUE = 100
"""Both count operators and operands, written out. The language limits that of an equation."""
_MOST_TENSORS = 6


def first_to_store(root: Term, others: Iterable[Term], floats: Format) -> Term | None:
    """A part that one kernel can compute, and that the root's cannot. `others` are still needed."""
    needed, part = list(others), root
    while (inner := shared_part(part, needed) or _misfit(part, floats)) is not None:
        needed.append(part)
        part = inner
    return None if part is root else part


def shared_part(root: Term, others: Iterable[Term]) -> Term | None:
    """The outermost part that others read too, and that is too costly to compute twice."""
    shared = set(parts(*others, without=root))
    return next((part for part in _inner(root) if part in shared and not _is_cheap(part)), None)


def _inner(root: Term) -> list[Term]:
    """The parts that are computed, outermost first."""
    return [part for part in parts(root)[-2::-1] if isinstance(part, Apply | Reduce | Pending)]


def _is_cheap(term: Term) -> bool:
    is_scalar = not terms.tensors_in(term) and not terms.pending_in(term)
    return is_scalar or terms.is_operation(term, "dequantize", "copy")


def _length(root: Term) -> int:
    @cache
    def length(term: Term) -> int:
        return 1 + sum(map(length, term.operands)) * (1 + terms.is_operation(term, "square"))

    return length(root)


def _misfit(root: Term, floats: Format) -> Term | None:
    inner = _inner(root)
    if pendings := terms.pending_in(root):
        if _is_epilogue(root, floats):
            return None
        holders = (part for part in inner if pendings[-1] in terms.pending_in(part))
        return next(part for part in holders if _is_epilogue(part, floats))
    if inner and (_length(root) > _LONGEST_FORMULA or len(terms.tensors_in(root)) > _MOST_TENSORS):
        return inner[0] if len(root.operands) == 1 else max(inner, key=_length)
    reductions = terms.reductions_in(root)[::-1]
    for reduction in reductions:
        outermost, operand = reductions[0], reduction.operands[0]
        is_alike = (reduction.axes, operand.shape) == (outermost.axes, outermost.operands[0].shape)
        if not is_alike or root.shape not in (operand.shape, reduction.shape):
            return reduction
        # Each pass over a row loads its tensors again, so a sum of several is better made once.
        elsewhere = set(parts(root, without=reduction))
        for part in _inner(reduction):
            loads = [leaf for leaf in terms.tensors_in(part) if leaf.size > 1]
            if part in elsewhere and len(loads) > 1 and not terms.reductions_in(part):
                return part
    return None


def _is_epilogue(term: Term, floats: Format) -> bool:
    """Its result keeps a layer's usual format, since another would take another kernel."""
    if isinstance(term, Pending):
        return True
    if terms.is_operation(term, "dequantize", "scale") or is_large(term, floats):
        return False
    is_short = _length(term) <= _LONGEST_EPILOGUE and len(terms.tensors_in(term)) <= _MOST_TENSORS
    return is_short and fit_of(term) is not None
