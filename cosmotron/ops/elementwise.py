"""The table of element-wise operators.

The language, the evaluator, the timing and area models and the tests all read it. A new operator
is a row here, and an implementation in each back end: docs/extending.md shows how.
"""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

import numpy as np

from cosmotron.formats import arithmetic, functions
from cosmotron.formats.format import Format


class LaneCost(NamedTuple):
    """The latency and area of a pipeline that gives one result a cycle, as Yosys maps it."""

    latency: int
    luts: int
    """On Xilinx."""
    flip_flops: int
    dsps: int = 0
    ecp5_luts: int | None = None
    """Given only where it is far from the usual multiple of `luts`."""
    ecp5_dsps: int | None = None
    """Given only where a multiplier is wider than ECP5's 18 x 18 bits."""
    table_bits: int = 0


@dataclass(frozen=True)
class ElementwiseOperator:
    name: str
    arguments: tuple[str, ...]
    exact: Callable[..., Any]
    """The result in float64, on numpy arrays. It also folds constants."""
    fp32: LaneCost | None
    """None if the front end writes it with other operators, for floats."""
    int32: LaneCost | None = None
    """None if integers become FP32 first.

    `lang.factor_widths` takes an integer operator's extremes to lie at the extremes of its
    arguments, or where they are zero.
    """
    _: KW_ONLY
    bit_accurate: Callable[..., Any] | None = None
    """The hardware's result on float32 arrays, where `exact` on such arrays would differ."""
    symbol: str | None = None
    """How equations write it. Without a symbol it is a function, called by its name."""
    is_comparison: bool = False
    """Whether the result is always 1 or 0."""
    test_inputs: Mapping[str, str] = field(default_factory=dict)
    """The generator of random inputs that suits an argument, if a normal distribution does not."""
    unrestricted: tuple[str, ...] = ()
    """Arguments that may be anything even if the result is later divided by, or has its root taken.

    Test inputs that reach any other argument inherit what the result's readers need.
    """
    test_range: float = 300
    """Tests of the pipeline draw the last argument densely between this and its negative."""

    def cost(self, format: Format) -> LaneCost:
        cost = self.int32 if format.is_integer else self.fp32
        if cost is None:
            raise ValueError(f"{format} has no {self.name}")
        return cost


def _ldexp(x: np.ndarray, n: np.ndarray) -> np.ndarray:
    # Past 4096 every finite float64 has already overflowed or vanished.
    exponent = np.clip(np.nan_to_num(n), -4096, 4096).astype(np.int32)
    return np.where(np.isnan(n), np.nan, np.ldexp(x, exponent))


def _shift_right(x: np.ndarray, n: np.ndarray) -> np.ndarray:
    return np.floor(_ldexp(np.asarray(x, np.float64), -np.clip(n, 0, 64)))


def _erf(x: np.ndarray) -> Any:
    from scipy import special  # noqa: PLC0415 - slow to import, and few specs need it

    return special.erf(x)


_X, _AB = ("x",), ("a", "b")
_ADD, _SIGN_BIT, _EXTREME = LaneCost(6, 433, 316), LaneCost(1, 11, 32), LaneCost(1, 99, 32)
_ORDER, _EQUALITY = LaneCost(1, 70, 16), LaneCost(1, 40, 1)
_INT_ADD = LaneCost(1, 32, 32, ecp5_luts=32)
_INT_SELECT, _INT_COMPARE = LaneCost(1, 54, 32), LaneCost(1, 22, 1)
_WHOLE = {"a": "integers", "b": "integers"}  # random reals are never equal

# fmt: off
_ROWS = (
    ElementwiseOperator("add", _AB, np.add, _ADD, _INT_ADD, symbol="+"),
    ElementwiseOperator("sub", _AB, np.subtract, _ADD, _INT_ADD, symbol="-"),
    ElementwiseOperator("mul", _AB, np.multiply, LaneCost(7, 380, 350, 3), LaneCost(3, 61, 96, 3),
                        symbol="*"),
    ElementwiseOperator("div", _AB, np.divide, LaneCost(17, 1727, 1400),
                        symbol="/", test_inputs={"b": "positive"}),
    ElementwiseOperator("shr", ("x", "n"), _shift_right, None, LaneCost(1, 115, 32),
                        symbol=">>", test_inputs={"n": "integers"}),
    ElementwiseOperator("neg", _X, np.negative, _SIGN_BIT, _INT_ADD, symbol="-"),
    ElementwiseOperator("max", _AB, np.maximum, _EXTREME, _INT_SELECT,
                        bit_accurate=arithmetic.maximum),
    ElementwiseOperator("min", _AB, np.minimum, _EXTREME, _INT_SELECT,
                        bit_accurate=arithmetic.minimum),
    ElementwiseOperator("abs", _X, np.abs, _SIGN_BIT, _INT_SELECT),
    ElementwiseOperator("ceil", _X, np.ceil, LaneCost(2, 122, 89)),
    ElementwiseOperator("round", _X, np.rint, LaneCost(2, 165, 90)),
    ElementwiseOperator("sqrt", _X, np.sqrt, LaneCost(16, 810, 700), test_inputs={"x": "positive"}),
    ElementwiseOperator("exp2", _X, np.exp2, LaneCost(8, 418, 330, 1, table_bits=256 * 40),
                        bit_accurate=functions.exp2, unrestricted=_X, test_range=160),
    ElementwiseOperator("ldexp", ("x", "n"), _ldexp, LaneCost(5, 244, 200, ecp5_luts=550),
                        bit_accurate=functions.ldexp, unrestricted=("n",)),
    ElementwiseOperator("log", _X, np.log,
                        LaneCost(14, 626, 587, 3, ecp5_dsps=5, table_bits=385 * 70),
                        bit_accurate=functions.LOG, test_inputs={"x": "positive"}, test_range=2),
    ElementwiseOperator("log2", _X, np.log2,
                        LaneCost(14, 604, 530, 2, ecp5_dsps=3, table_bits=385 * 72),
                        bit_accurate=functions.LOG2, test_inputs={"x": "positive"}, test_range=2),
    ElementwiseOperator("erf", _X, _erf,
                        LaneCost(9, 221, 341, 2, ecp5_luts=271, ecp5_dsps=3, table_bits=512 * 69),
                        bit_accurate=functions.erf, test_range=4.5),
    ElementwiseOperator("lt", _AB, np.less, _ORDER, _INT_COMPARE,
                        symbol="<", is_comparison=True, unrestricted=_AB),
    ElementwiseOperator("le", _AB, np.less_equal, _ORDER, _INT_COMPARE,
                        symbol="<=", is_comparison=True, unrestricted=_AB),
    ElementwiseOperator("eq", _AB, np.equal, _EQUALITY, _INT_COMPARE,
                        symbol="==", is_comparison=True, unrestricted=_AB, test_inputs=_WHOLE),
    ElementwiseOperator("ne", _AB, np.not_equal, _EQUALITY, _INT_COMPARE,
                        symbol="!=", is_comparison=True, unrestricted=_AB, test_inputs=_WHOLE),
    ElementwiseOperator("where", ("c", "a", "b"), np.where, _ORDER, _INT_SELECT,
                        test_inputs={"c": "integers"}),
)
# fmt: on

ELEMENTWISE = {row.name: row for row in _ROWS}
COMPARISONS = frozenset(row.name for row in _ROWS if row.is_comparison)
INFIX = {row.symbol: row.name for row in _ROWS if row.symbol and len(row.arguments) == 2}
"""The name of the operator that each symbol between two operands stands for."""
