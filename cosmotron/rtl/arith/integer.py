"""The pipelines on integers, which compute in INT32. Sums and products wrap round."""

import operator
from collections.abc import Callable

from amaranth import Mux, Signal, Value, signed
from amaranth.lib.wiring import In, Out

from cosmotron.formats.factors import Factors
from cosmotron.formats.format import INT32, Format
from cosmotron.ops.elementwise import ELEMENTWISE
from cosmotron.ops.latency import dot_latency, elementwise_latency
from cosmotron.rtl.arith.convert import Conversion, integer_shape
from cosmotron.rtl.arith.pipeline import Pipeline, Pipelined
from cosmotron.rtl.arith.rows import RowReducer, running

_Operator = Callable[..., Value]

INT32_LOGIC: dict[str, _Operator] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "shr": lambda x, n: x >> Mux(n[-1], 0, Mux(n[5:].any(), 31, n[:5])),
    "neg": operator.neg,
    "abs": operator.abs,
    "max": lambda a, b: Mux(a < b, b, a),
    "min": lambda a, b: Mux(a < b, a, b),
    "lt": operator.lt,
    "le": operator.le,
    "eq": operator.eq,
    "ne": operator.ne,
    "where": lambda condition, a, b: Mux(condition.any(), a, b),
}


def _wrapped(value: Value) -> Value:
    return value[:32].as_signed() if len(value) >= 32 else value


def _tree(pipe: Pipeline, combine: _Operator, terms: int) -> None:
    """A stage for each level: combines the values named `term0`, `term1`, ... into `result`."""
    for level in range((terms - 1).bit_length()):
        stride = 1 << level
        for i in range(0, terms - stride, 2 * stride):
            pair = combine(pipe[f"term{i}"], pipe[f"term{i + stride}"])
            pipe.let(**{f"term{i}": _wrapped(pair)})
        pipe.advance()
    pipe.let(result=pipe["term0"])


class IntegerLane(Pipelined):
    """One operator: `latency` cycles, one result a cycle."""

    def __init__(self, name: str, format: Format = INT32) -> None:
        arity, self._apply = len(ELEMENTWISE[name].arguments), INT32_LOGIC[name]
        super().__init__(
            f"{format}_{name}",
            f"result = {name}(operands), in {format.name.upper()}.",
            elementwise_latency(name, format),
            {"operands": In(integer_shape(format)).array(arity), "result": Out(format.bits)},
        )

    def stages(self, pipe: Pipeline) -> None:
        pipe.let(result=_wrapped(self._apply(*self.operands)))
        pipe.wait_until(self.latency)


class Saturate(Conversion):
    """The nearest integer of another format: `latency` cycles, one result a cycle."""

    def stages(self, pipe: Pipeline) -> None:
        value = self.operand
        lowest, largest = int(self.target.lowest), int(self.target.largest)
        if self.source.lowest < lowest:
            value = Mux(self.operand < lowest, lowest, value)
        if self.source.largest > largest:
            value = Mux(self.operand > largest, largest, value)
        if len(value) > self.target.bits:
            value = value[: self.target.bits]
        pipe.advance(result=value)


class IntegerDot(Pipelined):
    """The exact sum of products, as INT32: `latency` cycles, one result a cycle."""

    def __init__(self, factors: Factors, terms: int) -> None:
        self.terms = terms
        a, b = (In(integer_shape(format)).array(terms) for format in (factors.a, factors.b))
        super().__init__(
            f"dot{terms}_{factors}",
            f"result = the sum of {factors.a} a[n] * {factors.b} b[n] for n < {terms}, as INT32.",
            dot_latency(factors, terms),
            {"a": a, "b": b, "result": Out(32)},
        )

    def stages(self, pipe: Pipeline) -> None:
        pipe.advance(**{f"term{i}": _wrapped(self.a[i] * self.b[i]) for i in range(self.terms)})
        _tree(pipe, operator.add, self.terms)


class IntegerRows(RowReducer):
    """The `max` or `sum` of each row: `latency` cycles after its last beat, one beat a cycle."""

    def __init__(self, name: str, lanes: int) -> None:
        self._combine = INT32_LOGIC["max" if name == "max" else "add"]
        self._neutral = -(1 << 31) if name == "max" else 0
        super().__init__(
            f"int32_row_{name}{lanes}",
            f"The INT32 {name} of each row, which comes in beats of {lanes}.",
            (lanes - 1).bit_length() + 2,
            lanes,
        )

    def reduce(self, pipe: Pipeline) -> None:
        for i, bits in enumerate(self.data):
            pipe.let(**{f"term{i}": _wrapped(Mux(self.mask[i], bits, self._neutral))})
        pipe.advance()
        _tree(pipe, self._combine, len(self.data))
        total = Signal(signed(32), reset_less=True)
        running(pipe, result=(total, self._combine(total, pipe["result"])))
