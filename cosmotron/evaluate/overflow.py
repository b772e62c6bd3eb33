"""Finds values that pass the range of their format in a run, or that integers round away."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cosmotron.evaluate.values import Values
from cosmotron.formats.format import Format
from cosmotron.formats.packing import nearest_integers, passes_range, round_to
from cosmotron.ir.expression_text import text_of
from cosmotron.ir.system import Expression, System
from cosmotron.ops.meaning import Symbols, Tiles
from cosmotron.ops.number_systems import Exact
from cosmotron.ops.operation import Constant, Elementwise, Source

_UNNOTICEABLE: dict[str, Any] = {"rtol": 2.0**-30, "atol": 2.0**-100, "equal_nan": True}
"""An output that moves by less has not changed, as `1 / (1 + exp(200))` has not."""

_COARSEST = 0.25
"""Rounding to integers that leaves a larger relative error shows that a scale is missing."""


class OverflowWatch:
    """Evaluates rounds in float64, but within each format's range, and notes what passes it."""

    def __init__(self) -> None:
        self._warnings: dict[str, str] = {}

    def __call__(self, system: System, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        limited = _LimitedValues(system, inputs)
        outputs = limited.outputs()
        if limited.excesses:
            exact = _UnlimitedValues(system, inputs).outputs()
            if not all(np.allclose(outputs[name], exact[name], **_UNNOTICEABLE) for name in exact):
                for expression, value in limited.excesses.values():
                    subject = f"{expression.position}: `{text_of(expression)}`"
                    self._warnings.setdefault(subject, _outcome(expression, value))
        for expression, (lost, whole) in limited.roundings.items():
            if lost > _COARSEST**2 * whole:
                format = expression.type.format
                self._warnings.setdefault(
                    f"{expression.position}: `{text_of(expression)}`",
                    f"loses {np.sqrt(lost / whole):.0%} of its size in rounding to {format}. Scale "
                    f"it up first, or use floats. If that is meant, write {format}(...).",
                )
        return outputs

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(f"{subject} {outcome}" for subject, outcome in self._warnings.items())


class _Unlimited(Exact):
    def convert(self, values: ArrayLike, format: Format, axis: int = -1) -> np.ndarray:
        exact = np.asarray(values, np.float64)
        return np.rint(exact) if format.is_integer else exact


class _UnlimitedValues(Values):
    """Only the conversions that the spec calls for by name saturate."""

    def __init__(self, system: System, inputs: Mapping[str, np.ndarray]) -> None:
        super().__init__(system, inputs, _Unlimited())

    def apply(self, expression: Expression, operands: Sequence[Tiles], symbols: Symbols) -> Tiles:
        tiles, operation = super().apply(expression, operands, symbols), expression.operation
        if isinstance(operation, Elementwise) and operation.means_to_saturate:
            return replace(tiles, data=nearest_integers(tiles.data, tiles.format))
        return tiles


class _LimitedValues(_UnlimitedValues):
    def __init__(self, system: System, inputs: Mapping[str, np.ndarray]) -> None:
        super().__init__(system, inputs)
        self.excesses: dict[int, tuple[Expression, float]] = {}
        """Each expression that passed its range, with the first value that did."""
        self.roundings: dict[Expression, np.ndarray] = defaultdict(lambda: np.zeros(2))
        """For each conversion from floats to integers, the squares of its errors and its values."""

    def apply(self, expression: Expression, operands: Sequence[Tiles], symbols: Symbols) -> Tiles:
        tiles = super().apply(self._with_limited_constants(expression), operands, symbols)
        data, format = tiles.data, expression.type.format
        if format.is_integer and _rounds_unasked(expression):
            given = np.broadcast_to(operands[0].data, data.shape)
            counted = tiles.valid & np.isfinite(given)
            squares = np.square([np.rint(given[counted]) - given[counted], given[counted]])
            self.roundings[expression] += squares.sum(axis=1)
        if format.lowest <= data.min(initial=0) and data.max(initial=0) <= format.largest:
            return tiles
        with np.errstate(all="ignore"):
            limited = _limited(data, format, _wraps(expression))
        passed = (limited != data) & (np.isfinite(data) | np.isfinite(limited))
        passed &= tiles.valid
        if passed.any():
            self.excesses.setdefault(id(expression), (expression, float(data[passed][0])))
        return replace(tiles, data=limited)

    def _with_limited_constants(self, expression: Expression) -> Expression:
        operation, format = expression.operation, expression.type.format
        if not isinstance(operation, Elementwise):
            return expression
        immediates = list(operation.immediates)
        for place, value in enumerate(immediates):
            if value is not None and format.largest < abs(value) < np.inf:
                immediates[place] = float(_limited(np.array([value]), format, wraps=False)[0])
                constant = replace(expression, operation=Constant(value), operands=())
                self.excesses.setdefault(id(expression), (constant, value))
        return replace(expression, operation=replace(operation, immediates=tuple(immediates)))


def _rounds_unasked(expression: Expression) -> bool:
    operation = expression.operation
    implicit = isinstance(operation, Elementwise) and not operation.means_to_saturate
    return implicit and not expression.operands[0].type.format.is_integer


def _wraps(expression: Expression) -> bool:
    """Integer arithmetic wraps round, and a conversion saturates."""
    operation = expression.operation
    converts = isinstance(operation, Elementwise) and operation.name == "convert"
    return not (converts or isinstance(operation, Source))


def _limited(values: np.ndarray, format: Format, wraps: bool) -> np.ndarray:
    """The values, with those beyond the format's range as the hardware leaves them."""
    if format.is_scaled:
        return values
    if not format.is_integer:
        return np.where(passes_range(values, format), round_to(values, format), values)
    if not wraps:
        return nearest_integers(values, format)
    return (values - format.lowest) % (1 << format.bits) + format.lowest


def _outcome(expression: Expression, value: float) -> str:
    format = expression.type.format
    if not format.is_integer:
        fate = "saturates in" if format.largest_code else "overflows"
        remedy = "Scale the values down" + f", or use bf16 in place of {format}" * (
            format.bits < 32
        )
    elif _wraps(expression):
        fate, remedy = "wraps round in", "Scale the values down"
    else:
        fate, remedy = "saturates in", f"If that is meant, write it as {format}(...) or with clamp"
    return f"reaches {value:.10g} and {fate} {format}, so the result is not exact. {remedy}."
