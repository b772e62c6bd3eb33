"""Resizing, one axis at a time, as a weighted sum of a few picked elements."""

from functools import reduce

import numpy as np
from onnx.reference import ReferenceEvaluator

from cosmotron.models.importer.graph import Array, Unsupported
from cosmotron.models.importer.operators.call import Call, Lowering
from cosmotron.models.importer.operators.movement import taken
from cosmotron.models.importer.terms import Constant, Term

_LONGEST_INTERPOLATED = 1024


def _resize(call: Call) -> Term:
    if call.attribute("coordinate_transformation_mode") == "tf_crop_and_resize":
        raise Unsupported("it crops")
    if call.attribute("keep_aspect_ratio_policy", "stretch") != "stretch":
        raise Unsupported("it keeps the aspect ratio")
    x, scales = call.x, call.known(2, "scales")
    axes = [axis % x.rank for axis in call.attribute("axes", range(x.rank))]
    for at, axis in enumerate(axes):
        length, scale = x.shape[axis], None if scales is None else scales[at]
        if call.result.shape[axis] == length and scale in (None, 1):
            continue
        if call.attribute("mode", "nearest") == "nearest":
            places = _resized(call, np.arange(length)[None], axis, scale)[0]
            x = taken(call.builder, x, axis, places.astype(np.int64))
        elif length > _LONGEST_INTERPOLATED:
            raise Unsupported(f"it interpolates along more than {_LONGEST_INTERPOLATED} elements")
        else:
            x = _weighted(call, x, axis, _resized(call, np.eye(length), axis, scale))
    return x


def _resized(call: Call, rows: Array, axis: int, scale: float | None) -> Array:
    """What ONNX's own implementation makes of each row, as if that lay along the axis."""
    proto = type(call.node.proto)(op_type="Resize", output=["y"])
    proto.input[:] = ["x", "", "", "sizes"] if scale is None else ["x", "", "scales"]
    proto.attribute.extend(each for each in call.node.proto.attribute if each.name != "axes")
    given = {"x": rows.astype(np.float64), "scales": np.array([1, scale or 1], np.float32)}
    given["sizes"] = np.array([len(rows), call.result.shape[axis]])
    return np.asarray(ReferenceEvaluator(proto).run(None, given)[0])  # type: ignore[index]


def _weighted(call: Call, x: Term, axis: int, weights: Array) -> Term:
    """`weights` has a row for each element of `x`, and a column for each of the result."""
    x, is_used = call.builder.store(x), np.abs(weights) > 1e-9
    sources = np.argsort(~is_used, axis=0, kind="stable")[: is_used.sum(0).max()]
    shares = np.take_along_axis(weights, sources, 0)
    each = (
        taken(call.builder, x, axis, places) * call.along(Constant(share, is_weight=False), axis)
        for places, share in zip(sources, shares, strict=True)
    )
    return reduce(Term.__add__, each)


OPERATORS: dict[str, Lowering] = {"Resize": _resize}
