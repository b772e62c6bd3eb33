"""Finds integer operands of `@` that can pass 8 bits, by interval arithmetic."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import product

from cosmotron.formats.format import Format
from cosmotron.ir.expression_text import text_of
from cosmotron.ir.system import Expression, Read, System
from cosmotron.ops.elementwise import COMPARISONS, ELEMENTWISE
from cosmotron.ops.operation import Constant, Elementwise, Matmul, Reduce, Transpose

Interval = tuple[float, float]

_CHANGES = 4
"""A variable whose interval has grown this often is taken to have no bounds."""


def saturation_warnings(system: System) -> Iterator[str]:
    parts = (part for equation in system.equations for part in equation.value.walk())
    narrowed = [
        (operand.operands[0], operand.type.format)
        for part in parts
        if isinstance(part.operation, Matmul)
        for operand in part.operands
        if operand.type.format.is_integer and operand.operands
    ]
    variables = _variable_intervals(system) if narrowed else {}
    for value, format in narrowed:
        low, high = _full(format)
        if (found := _interval(value, variables)) and not low <= found[0] <= found[1] <= high:
            yield (
                f"{value.position}: `{text_of(value)}` is an operand of `@`, so it saturates in "
                f"{format} wherever it passes {low:g} to {high:g}. If that is meant, write it with "
                "clamp. Else multiply the product out, so that its operands are the tensors."
            )


def _full(format: Format) -> Interval:
    return format.lowest, format.largest


def _hull(*intervals: Interval) -> Interval:
    return min(low for low, _ in intervals), max(high for _, high in intervals)


def _variable_intervals(system: System) -> dict[str, Interval]:
    variables: dict[str, Interval] = {}
    changes: Counter[str] = Counter()
    settled = -1
    while settled != changes.total():
        settled = changes.total()
        for equation in system.equations:
            name = equation.target
            if not isinstance(name, str) or not (found := _interval(equation.value, variables)):
                continue
            if (grown := _hull(found, variables.get(name, found))) != variables.get(name):
                changes[name] += 1
                unbounded = changes[name] > _CHANGES
                variables[name] = _full(equation.value.type.format) if unbounded else grown
    return variables


def _interval(expression: Expression, variables: Mapping[str, Interval]) -> Interval | None:
    """The value's least and greatest, or None while a variable that it reads has none yet."""
    operands = [_interval(operand, variables) for operand in expression.operands]
    known = [interval for interval in operands if interval]
    if len(known) < len(operands):
        return None
    full = _full(expression.type.format)
    match expression.operation:
        case Read(variable=name):
            return variables.get(name)
        case Constant(value=value):
            return value, value
        case Elementwise(name="convert"):
            low, high = (min(max(end, full[0]), full[1]) for end in known[0])
            return low, high
        case Transpose() | Reduce(name="max"):
            return known[0]
        case Elementwise(name=name) if name in COMPARISONS:
            return 0, 1
        case Elementwise(name=name, immediates=immediates):
            ranges = (known.pop(0) if value is None else (value, value) for value in immediates)
            # Each integer operator has its extremes where its arguments have theirs, or are zero.
            corners = product(*({low, high, min(max(0, low), high)} for low, high in ranges))
            values = [float(ELEMENTWISE[name].exact(*corner)) for corner in corners]
            return (min(values), max(values)) if max(map(abs, values)) <= full[1] else full
    return full
