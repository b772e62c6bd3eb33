"""One FP32 operator on one element a cycle."""

from collections.abc import Callable
from functools import partial

from amaranth.lib.wiring import In, Out

from cosmotron.formats.functions import LOG, LOG2
from cosmotron.ops.elementwise import ELEMENTWISE
from cosmotron.ops.latency import elementwise_latency
from cosmotron.rtl.arith import basic, powers, quadratics, recurrence, selection
from cosmotron.rtl.arith.floats import Fields
from cosmotron.rtl.arith.pipeline import Pipeline, Pipelined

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


class Lane(Pipelined):
    """Applies one element-wise operator to FP32 `operands`.

    The `result` follows `latency` cycles later, one a cycle.
    """

    def __init__(self, name: str) -> None:
        arity, self._build = len(ELEMENTWISE[name].arguments), FP32_STAGES[name]
        super().__init__(
            f"fp32_{name}",
            f"result = {name}(operands), in FP32.",
            elementwise_latency(name),
            {"operands": In(32).array(arity), "result": Out(32)},
        )

    def stages(self, pipe: Pipeline) -> None:
        self._build(pipe, *map(Fields, self.operands))
