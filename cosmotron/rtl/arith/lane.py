"""One FP32 operator on one element a cycle."""

from collections.abc import Callable
from typing import Any

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from cosmotron.ops.latency import elementwise_latency
from cosmotron.rtl.arith import basic, powers, recurrence, selection
from cosmotron.rtl.arith.floats import Fields
from cosmotron.rtl.arith.pipeline import Pipeline

# For each operator: its number of operands, and the function that builds its stages.
OPERATORS: dict[str, tuple[int, Callable[..., None]]] = {
    "add": (2, basic.add),
    "sub": (2, basic.subtract),
    "mul": (2, basic.multiply),
    "ceil": (1, basic.ceil),
    "div": (2, recurrence.divide),
    "sqrt": (1, recurrence.square_root),
    "exp2": (1, powers.exp2),
    "ldexp": (2, powers.ldexp),
    "neg": (1, selection.negate),
    "abs": (1, selection.absolute),
    "max": (2, selection.maximum),
    "min": (2, selection.minimum),
    "lt": (2, selection.less),
    "le": (2, selection.less_or_equal),
    "eq": (2, selection.equal),
    "ne": (2, selection.unequal),
    "where": (3, selection.where),
}


class Lane(wiring.Component):
    """`arithmetic.ELEMENTWISE[name]` on FP32 bit patterns: `latency` cycles, one result a cycle.

    mul has three small multipliers and exp2 has one; the other operators have none.
    """

    def __init__(self, name: str) -> None:
        arity, self._build = OPERATORS[name]
        self.module_name = f"fp32_{name}"
        self.latency = elementwise_latency(name)
        super().__init__({"operands": In(32).array(arity), "result": Out(32)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        pipe = Pipeline(m)
        self._build(pipe, *map(Fields, self.operands))
        pipe.finish(self.result, self.latency)
        return m
