"""Chooses the format in which a tensor is stored, so that large values do not overflow."""

from typing import Any

import numpy as np

from cosmotron.formats.format import FORMATS, FP32, INT32, UINT8, Format
from cosmotron.models.importer.graph import Array, Unsupported, is_float
from cosmotron.models.importer.terms import (
    Apply,
    Constant,
    Reduce,
    Stored,
    Term,
    is_operation,
    parts,
    scalar_of,
)

LARGEST = 1e38
"""A mask's stand-in for infinity is cut to this, so that it stays finite in base 2."""

_GROWING = ("square", "exp", "exp2", "reciprocal", "sum")
_SHRINKING = ("div", "erf", "log", "log2", "sigmoid", "sqrt", "tanh")


def format_of(dtype: np.dtype[Any], floats: Format, whole_bytes: bool = True) -> Format:
    """Only the weights of a product are worth packing two to a byte."""
    if is_float(dtype) and dtype.itemsize > 1:
        return floats
    if dtype.name in ("int8", "uint8", "int4", "uint4"):
        return FORMATS[dtype.name.replace("4", "8") if whole_bytes else dtype.name]
    if dtype.kind not in "biu":
        raise Unsupported(f"the accelerator has no tensors of {dtype.name}")
    return UINT8 if dtype.kind == "b" else INT32


def result_format(term: Term, floats: Format) -> Format:
    """Squares, sums and masks keep the FP32 in which a kernel computes them."""
    return format_of(term.dtype, FP32 if is_large(term, floats) else floats)


def is_large(term: Term, floats: Format) -> bool:
    """Whether values of an ordinary size in its operands could take it past the format's range."""
    large: set[Term] = set()
    for part in parts(term) if floats.largest < LARGEST else ():
        if is_float(part.dtype) and _grows(part, large, floats):
            large.add(part)
    return term.current in large


def _grows(term: Term, large: set[Term], floats: Format) -> bool:
    if isinstance(term, Stored):
        return term.is_large
    if isinstance(term, Constant):
        return max(float(term.values.max()), -float(term.values.min())) > floats.largest
    if not isinstance(term, Apply | Reduce) or term.operation in _SHRINKING:
        return False
    first, last = term.operands[0], term.operands[-1]
    if term.operation == "mul" and is_operation(last, "reciprocal"):
        return False
    if term.operation in ("min", "max") and scalar_of(last) is not None:
        return first in large
    if term.operation == "exp" and is_operation(first, "min"):
        return False
    return term.operation in _GROWING or not large.isdisjoint(term.operands)


def within_fp32(values: Array) -> Array:
    """As numbers that FP32 or INT32 holds. Infinities stay."""
    if not is_float(values.dtype):
        return np.clip(values.astype(np.int64), INT32.lowest, INT32.largest).astype(np.int32)
    wide = values.astype(np.float64)
    return np.where(np.isinf(wide), wide, np.clip(wide, -LARGEST, LARGEST)).astype(np.float32)
