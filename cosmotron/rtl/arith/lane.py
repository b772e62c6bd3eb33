"""One FP32 operator on one element a cycle."""

from collections.abc import Callable
from functools import partial

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from cosmotron.formats.functions import LOG, LOG2
from cosmotron.ops.elementwise import ELEMENTWISE
from cosmotron.ops.latency import elementwise_latency
from cosmotron.rtl.arith import basic, powers, quadratics, recurrence, selection
from cosmotron.rtl.arith.floats import Fields
from cosmotron.rtl.arith.pipeline import Pipeline
from cosmotron.rtl.verilog.datasheet import pipelined

# For each row of `ops.elementwise`, the function that builds its pipeline stages.
FP32_STAGES: dict[str, Callable[..., None]] = {
    "add": basic.add,
    "sub": basic.subtract,
    "mul": basic.multiply,
    "ceil": basic.ceil,
    "round": basic.round_to_even,
    "div": recurrence.divide,
    "sqrt": recurrence.square_root,
    "exp2": powers.exp2,
    "ldexp": powers.ldexp,
    "log": partial(quadratics.logarithm, LOG),
    "log2": partial(quadratics.logarithm, LOG2),
    "erf": quadratics.erf,
    "neg": selection.negate,
    "abs": selection.absolute,
    "max": selection.maximum,
    "min": selection.minimum,
    "lt": selection.less,
    "le": selection.less_or_equal,
    "eq": selection.equal,
    "ne": selection.unequal,
    "where": selection.where,
}


class Lane(wiring.Component):
    """Applies one element-wise operator to FP32 `operands`.

    The `result` follows `latency` cycles later, one a cycle.
    """

    def __init__(self, name: str) -> None:
        arity, self._build = len(ELEMENTWISE[name].arguments), FP32_STAGES[name]
        self.latency = elementwise_latency(name)
        self.datasheet = pipelined(
            f"fp32_{name}", f"result = {name}(operands), in FP32.", self.latency
        )
        super().__init__({"operands": In(32).array(arity), "result": Out(32)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipe = Pipeline(m)
        self._build(pipe, *map(Fields, self.operands))
        pipe.finish(self.result, self.latency)
        return m
