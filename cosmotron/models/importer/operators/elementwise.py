"""Arithmetic, comparisons and activations."""

from functools import reduce

import numpy as np

from cosmotron.models.importer.graph import Unsupported, is_float
from cosmotron.models.importer.operators.call import Call, Lowering
from cosmotron.models.importer.terms import (
    BOOL,
    FLOAT,
    Apply,
    Constant,
    Operand,
    Softmax,
    Term,
    scalar_of,
)

_HIGHEST_POWER = 8
"""Whole powers up to this one are multiplied out."""


def compare(comparison: str, a: Operand, b: Operand) -> Term:
    return Apply(comparison, a, b, dtype=BOOL)


def where(condition: Term, a: Operand, b: Operand) -> Term:
    return Apply("where", condition, a, b)


def square(x: Term) -> Term:
    return Apply("square", x)


def cast(x: Term, dtype: np.dtype) -> Term:
    if x.dtype == dtype or (is_float(x.dtype) and is_float(dtype) and dtype.itemsize > 1):
        return x
    if dtype.kind not in "biu" and not is_float(dtype):
        raise Unsupported(f"it casts to {dtype.name}")
    if dtype == BOOL:
        return compare("ne", x, 0)
    if is_float(x.dtype) and not is_float(dtype):
        x = where(compare("lt", x, 0), Apply("ceil", x), Apply("floor", x))
    return Apply("copy", x, dtype=dtype)


def _function(name: str) -> Lowering:
    return lambda call: Apply(name, *call.inputs)


def _chain(name: str) -> Lowering:
    return lambda call: reduce(lambda a, b: Apply(name, a, b), call.inputs)


def _comparison(name: str, step: int = 1) -> Lowering:
    return lambda call: compare(name, *call.inputs[::step])


def _where(call: Call) -> Term:
    condition, _, otherwise = call.inputs
    is_never = isinstance(condition, Constant) and not condition.values.any()
    is_a_guard = isinstance(otherwise, Softmax) and otherwise.shape == call.result.shape
    return otherwise if is_never and is_a_guard else where(*call.inputs)


def _mul(call: Call) -> Term:
    a, b = call.inputs
    return square(a) if a is b else a * b


def _div(call: Call) -> Term:
    a, b = call.inputs
    return a / b if is_float(a.dtype) else cast(Apply("div", a, b, dtype=FLOAT), a.dtype)


def _pow(call: Call) -> Term:
    x, y = call.inputs
    exponent = scalar_of(y)
    if exponent is not None and (power := _simple_power(x, abs(exponent))) is not None:
        signed = Apply("reciprocal", power) if exponent < 0 else power
        return call.reshaped(signed, call.result.shape)
    base = where(compare("eq", Apply("floor", y), y), Apply("abs", x), x)
    size = where(compare("eq", y, 0), 1, Apply("exp2", Apply("log2", base, dtype=FLOAT) * y))
    is_odd = compare("eq", y - Apply("floor", y * 0.5) * 2, 1)
    power = where(Apply("min", compare("lt", x, 0), is_odd), -size, size)
    return power if is_float(x.dtype) else Apply("round", power, dtype=x.dtype)


def _simple_power(x: Term, exponent: float) -> Term | None:
    if exponent == 0.5 and is_float(x.dtype):
        return Apply("sqrt", x)
    if exponent not in range(1, _HIGHEST_POWER + 1):
        return None
    half = _simple_power(x, exponent // 2)
    return x if half is None else square(half) * x if exponent % 2 else square(half)


def _clip(call: Call) -> Term:
    x = call.x
    for name, position in (("max", 1), ("min", 2)):
        if (bound := call.optional(position)) is not None:
            x = Apply(name, x, bound)
    return x


def _hard_sigmoid(x: Term, slope: Operand, shift: Operand) -> Term:
    return Apply("clamp", x * slope + shift, 0, 1)


def _elu(x: Term, scale: Term, inside: Term | None = None) -> Term:
    negative = Apply("exp", Apply("min", x if inside is None else inside, 0)) - 1
    return where(compare("lt", x, 0), negative * scale, x)


def _softplus(x: Term) -> Term:
    return Apply("relu", x) + Apply("log", Apply("exp", -Apply("abs", x)) + 1)


def _gelu(call: Call) -> Term:
    return Apply("gelu" if call.attribute("approximate") == "tanh" else "gelu_erf", call.x)


def _is_infinite(call: Call) -> Term:
    signs = ((np.inf, "detect_positive"), (-np.inf, "detect_negative"))
    found = [compare("eq", call.x, value) for value, name in signs if call.attribute(name, 1)]
    return reduce(lambda a, b: Apply("max", a, b), found or [compare("lt", call.x, call.x)])


def _dropout(call: Call) -> Term:
    if np.any(call.known(2, "training_mode")):
        raise Unsupported("it is in training mode")
    return call.x


def _triangle(call: Call) -> Term:
    (diagonal,) = call.integers(1, "k") or [0]
    cut = np.triu if call.attribute("upper", 1) else np.tril
    return where(Constant(cut(np.ones(call.x.shape[-2:], BOOL), diagonal), False), call.x, 0)


_SAME_NAME = "Abs Add Ceil Erf Exp Floor Log Neg Reciprocal Relu Round Sigmoid Sqrt Sub Tanh"

OPERATORS: dict[str, Lowering] = {name: _function(name.lower()) for name in _SAME_NAME.split()} | {
    "And": _chain("min"),
    "Cast": lambda call: cast(call.x, call.result.dtype),
    "Celu": lambda call: _elu(call.x, call.real("alpha", 1), call.x / call.real("alpha", 1)),
    "Clip": _clip,
    "Div": _div,
    "Dropout": _dropout,
    "Elu": lambda call: _elu(call.x, call.real("alpha", 1)),
    "Equal": _comparison("eq"),
    "Gelu": _gelu,
    "Greater": _comparison("lt", -1),
    "GreaterOrEqual": _comparison("le", -1),
    "HardSigmoid": lambda c: _hard_sigmoid(c.x, c.real("alpha", 0.2), c.real("beta", 0.5)),
    "HardSwish": lambda call: call.x * _hard_sigmoid(call.x, 1 / 6, 0.5),
    "Identity": lambda call: call.x,
    "IsInf": _is_infinite,
    "IsNaN": lambda call: compare("ne", call.x, call.x),
    "LeakyRelu": lambda call: Apply("leaky_relu", call.x, call.real("alpha", 0.01)),
    "Less": _comparison("lt"),
    "LessOrEqual": _comparison("le"),
    "Max": _chain("max"),
    "Mean": lambda call: reduce(Term.__add__, call.inputs) * (1 / len(call.inputs)),
    "Min": _chain("min"),
    "Mish": lambda call: call.x * Apply("tanh", _softplus(call.x)),
    "Mul": _mul,
    "Not": lambda call: compare("eq", call.x, 0),
    "Or": _chain("max"),
    "PRelu": _function("leaky_relu"),
    "Pow": _pow,
    "Selu": lambda c: _elu(c.x, c.real("alpha", 1.6732632)) * c.real("gamma", 1.050701),
    "Sign": lambda c: Apply("sub", compare("lt", 0, c.x), compare("lt", c.x, 0), dtype=c.x.dtype),
    "Softplus": lambda call: _softplus(call.x),
    "Softsign": lambda call: call.x / (Apply("abs", call.x) + 1),
    "Sum": _chain("add"),
    "Trilu": _triangle,
    "Where": _where,
    "Xor": _comparison("ne"),
}
