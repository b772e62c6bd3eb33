"""Reductions, softmax and the normalizations. Their sums and squares stay in FP32."""

from collections.abc import Callable, Sequence

import numpy as np

from cosmotron.models.importer.graph import Unsupported, is_float
from cosmotron.models.importer.operators.call import Call, Lowering
from cosmotron.models.importer.operators.elementwise import cast, compare, square, where
from cosmotron.models.importer.terms import Apply, Constant, Softmax, Term, reduced

Axes = Sequence[int]


def _sum(x: Term, axes: Axes) -> Term:
    return reduced("sum", x, axes)


def _mean(x: Term, axes: Axes) -> Term:
    if is_float(x.dtype):
        return reduced("mean", x, axes)
    total = _sum(x, axes)
    return cast(Apply("div", total, Constant(float(x.size // total.size))), x.dtype)


def _log_sum_exp(x: Term, axes: Axes) -> Term:
    most = reduced("max", x, axes)
    return Apply("log", _sum(Apply("exp", x - most), axes)) + most


_REDUCTIONS: dict[str, Callable[[Term, Axes], Term]] = {
    "L1": lambda x, axes: _sum(Apply("abs", x), axes),
    "L2": lambda x, axes: Apply("sqrt", _sum(square(x), axes)),
    "LogSum": lambda x, axes: Apply("log", _sum(x, axes)),
    "LogSumExp": _log_sum_exp,
    "Max": lambda x, axes: reduced("max", x, axes),
    "Mean": _mean,
    "Min": lambda x, axes: reduced("min", x, axes),
    "Sum": _sum,
    "SumSquare": lambda x, axes: _sum(square(x), axes),
}


def _reduction(name: str) -> Lowering:
    def lower(call: Call) -> Term:
        every = [] if call.attribute("noop_with_empty_axes") else range(call.x.rank)
        result = _REDUCTIONS[name](call.x, call.integers(1, "axes") or every)
        return call.reshaped(result, call.result.shape)

    return lower


def _position_of(extreme: str) -> Lowering:
    def lower(call: Call) -> Term:
        x, axis = call.x, call.axis(0)
        places = call.along(Constant(np.arange(x.shape[axis]), is_weight=False), axis)
        is_last = call.attribute("select_last_index")
        is_extreme = compare("eq", x, reduced(extreme, x, [axis]))
        found = where(is_extreme, places, Constant(-1 if is_last else x.shape[axis]))
        return call.reshaped(reduced("max" if is_last else "min", found, [axis]), call.result.shape)

    return lower


def _softmax_axes(call: Call) -> Axes:
    return [call.axis(-1)] if call.opset >= 13 else range(call.axis(1), call.x.rank)


def _log_softmax(call: Call) -> Term:
    shifted = call.x - reduced("max", call.x, axes := _softmax_axes(call))
    return shifted - Apply("log", _sum(Apply("exp", shifted), axes))


def _inverse_root(call: Call, x: Term) -> Term:
    return Apply("reciprocal", Apply("sqrt", x + call.real("epsilon", 1e-5)))


def _standardized(call: Call, x: Term, axes: Axes) -> tuple[Term, Term, Term]:
    """With the mean and the inverse of the standard deviation."""
    centred = x - (mean := _mean(x, axes))
    inverse = _inverse_root(call, _mean(square(centred), axes))
    return centred * inverse, mean, inverse


def _layer_normalization(call: Call) -> list[Term]:
    y, *statistics = _standardized(call, call.x, range(call.axis(-1), call.x.rank))
    y, bias = y * call.inputs[1], call.optional(2)
    return [y if bias is None else y + bias, *statistics]


def _rms_normalization(call: Call) -> Term:
    x, scale = call.inputs
    return x * _inverse_root(call, _mean(square(x), range(call.axis(-1), x.rank))) * scale


def _instance_normalization(call: Call) -> Term:
    x, scale, bias = call.inputs
    return _standardized(call, x, range(2, x.rank))[0] * call.along(scale, 1) + call.along(bias, 1)


def _batch_normalization(call: Call) -> Term:
    if call.attribute("training_mode") or len(call.results) > 1:
        raise Unsupported("it is in training mode")
    x, scale, bias, mean, variance = call.x, *(call.along(term, 1) for term in call.inputs[1:])
    known = [term.values for term in (scale, bias, mean, variance) if isinstance(term, Constant)]
    if len(known) < 4:
        return (x - mean) * _inverse_root(call, variance) * scale + bias
    factor = known[0] / np.sqrt(known[3].astype(np.float64) + call.attribute("epsilon", 1e-5))
    return x * Constant(factor) + Constant(known[1] - known[2] * factor)


def _lp_normalization(call: Call) -> Term:
    norm = _REDUCTIONS[f"L{call.attribute('p', 2)}"](call.x, [call.axis(-1)])
    return call.x / where(compare("eq", norm, 0), 1, norm)


OPERATORS: dict[str, Lowering] = {f"Reduce{name}": _reduction(name) for name in _REDUCTIONS} | {
    "ArgMax": _position_of("max"),
    "ArgMin": _position_of("min"),
    "BatchNormalization": _batch_normalization,
    "GlobalAveragePool": lambda call: _mean(call.x, range(2, call.x.rank)),
    "GlobalMaxPool": lambda call: reduced("max", call.x, range(2, call.x.rank)),
    "InstanceNormalization": _instance_normalization,
    "LayerNormalization": _layer_normalization,
    "LogSoftmax": _log_softmax,
    "LpNormalization": _lp_normalization,
    "RMSNormalization": _rms_normalization,
    "Softmax": lambda call: Softmax(call.x, _softmax_axes(call)),
}
