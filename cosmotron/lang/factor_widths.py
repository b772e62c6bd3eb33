"""Gives each INT32 operand of `@` the fewest bits that hold it, by interval arithmetic.

So `(A - za) @ B` is exact, on multipliers of 10 by 8 bits.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import product

from cosmotron.formats.format import INT4, INT8, INT32, UINT4, UINT8, Format, integer_format
from cosmotron.ir.system import ZERO_POINT, Equation, Expression, Param, Read
from cosmotron.ops.elementwise import COMPARISONS, ELEMENTWISE
from cosmotron.ops.operation import (
    CONVERT,
    Constant,
    Count,
    Elementwise,
    Matmul,
    Reduce,
    Transpose,
)
from cosmotron.poly.affine import Affine

Interval = tuple[float, float]

_CHANGES = 4
"""A variable whose interval has grown this often is taken to have no bounds."""

_NARROWEST_FIRST = sorted(
    (INT4, UINT4, INT8, UINT8, *map(integer_format, range(5, 33))), key=lambda format: format.bits
)


def with_zero_points(
    equations: Sequence[Equation], params: Mapping[str, Param]
) -> dict[str, Param]:
    """Marks each small integer parameter whose staying small saves a multiplier bits."""
    low, high = _full(ZERO_POINT)
    small = {name for name, p in params.items() if p.integer and low <= p.value <= high}
    narrowest = _widths(equations, small)
    if not narrowest:
        return dict(params)
    for name in sorted(small):
        if _widths(equations, small - {name}) == narrowest:
            small.remove(name)
    return {name: replace(param, is_zero_point=name in small) for name, param in params.items()}


def with_narrow_factors(
    equations: Sequence[Equation], params: Mapping[str, Param], real: Format
) -> Sequence[Equation]:
    """Beside a float, an integer with more bits than `real` holds is converted to that."""
    widths = _widths(equations, [name for name, param in params.items() if param.is_zero_point])

    def as_factor(operand: Expression, result: Format) -> Expression:
        format = widths.get(operand, operand.type.format)
        if format.is_integer and not (result.is_integer or real.holds(format)):
            format = real
        value, type = narrowed(operand), replace(operand.type, format=format)
        return value if type == value.type else Expression(CONVERT, (value,), type, value.position)

    def narrowed(part: Expression) -> Expression:
        if isinstance(part.operation, Matmul):
            factors = (as_factor(operand, part.type.format) for operand in part.operands)
            return replace(part, operands=tuple(factors))
        return replace(part, operands=tuple(map(narrowed, part.operands)))

    return [replace(e, value=narrowed(e.value)) for e in equations] if widths else equations


def _widths(
    equations: Sequence[Equation], zero_points: Collection[str]
) -> dict[Expression, Format]:
    parts = (part for equation in equations for part in equation.value.walk())
    factors = (x for part in parts if isinstance(part.operation, Matmul) for x in part.operands)
    wide = [factor for factor in factors if factor.type.format == INT32]
    if not wide:
        return {}
    intervals = _Intervals(equations, zero_points)
    return {factor: _holding(intervals.of(factor) or _full(INT32)) for factor in wide}


def _holding(interval: Interval) -> Format:
    return next(f for f in _NARROWEST_FIRST if _hull(_full(f), interval) == _full(f))


def _full(format: Format) -> Interval:
    return format.lowest, format.largest


def _hull(*intervals: Interval) -> Interval:
    return min(low for low, _ in intervals), max(high for _, high in intervals)


class _Intervals:
    """The least and the greatest value of each integer expression, on any input."""

    def __init__(self, equations: Sequence[Equation], zero_points: Collection[str]) -> None:
        self._zero_points = frozenset(zero_points)
        self._variables: dict[str, Interval] = {}
        changes: Counter[str] = Counter()
        settled = -1
        while settled != changes.total():
            settled = changes.total()
            for equation in equations:
                name = equation.target
                if not isinstance(name, str) or not (found := self.of(equation.value)):
                    continue
                known = self._variables.get(name)
                if (grown := _hull(found, known or found)) != known:
                    changes[name] += 1
                    unbounded = changes[name] > _CHANGES
                    self._variables[name] = (
                        _full(equation.value.type.format) if unbounded else grown
                    )

    def of(self, expression: Expression) -> Interval | None:
        """None while a variable that it reads has no interval yet."""
        full = _full(expression.type.format)
        if not expression.type.format.is_integer:
            return full
        operands = [self.of(operand) for operand in expression.operands]
        known = [interval for interval in operands if interval]
        if len(known) < len(operands):
            return None
        match expression.operation:
            case Read(variable=name):
                return self._variables.get(name)
            case Constant(value=value):
                return value, value
            case Count(start=start, stop=None) if self._is_bounded(start):
                ends = [[factor * end for end in _full(ZERO_POINT)] for _, factor in start.terms]
                values = [start.constant + sum(map(extreme, ends)) for extreme in (min, max)]
            case Elementwise(name="convert"):
                values = [min(max(end, full[0]), full[1]) for end in known[0]]
            case Transpose() | Reduce(name="max"):
                return known[0]
            case Elementwise(name=name) if name in COMPARISONS:
                return 0, 1
            case Elementwise(name=name, immediates=immediates):
                ranges = (known.pop(0) if x is None else (x, x) for x in immediates)
                # An integer operator has its extremes where its arguments have theirs, or are zero.
                corners = product(*({low, high, min(max(0, low), high)} for low, high in ranges))
                values = [float(ELEMENTWISE[name].exact(*corner)) for corner in corners]
            case _:
                return full
        found = min(values), max(values)
        return found if _hull(found, full) == full else full  # or else it wraps round

    def _is_bounded(self, value: Affine) -> bool:
        return value.symbols <= self._zero_points and not value.floors
