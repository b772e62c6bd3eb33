"""The pipelines of int8 designs, which compute in INT32. Sums and products wrap round."""

import operator
from collections.abc import Callable

from amaranth import Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from cosmotron.formats.format import INT32, Format
from cosmotron.ops.elementwise import ELEMENTWISE
from cosmotron.ops.latency import dot_latency, elementwise_latency
from cosmotron.rtl.arith.pipeline import Pipeline
from cosmotron.rtl.arith.rows import finish_rows, row_members, running, start_rows
from cosmotron.rtl.verilog.datasheet import pipelined

_Operator = Callable[..., Value]

INT32_LOGIC: dict[str, _Operator] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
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


class IntegerLane(wiring.Component):
    """One INT32 operator: `latency` cycles, one result a cycle."""

    def __init__(self, name: str) -> None:
        arity, self._apply = len(ELEMENTWISE[name].arguments), INT32_LOGIC[name]
        self.latency = elementwise_latency(name, INT32)
        self.datasheet = pipelined(
            f"int32_{name}", f"result = {name}(operands), in INT32.", self.latency
        )
        super().__init__({"operands": In(signed(32)).array(arity), "result": Out(32)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipe = Pipeline(m)
        pipe.let(result=_wrapped(self._apply(*self.operands)))
        while pipe.stage < self.latency:
            pipe.advance()
        pipe.finish(self.result, self.latency)
        return m


class Saturate(wiring.Component):
    """The nearest integer of another format: `latency` cycles, one result a cycle."""

    def __init__(self, source: Format, target: Format) -> None:
        self.target = target
        self.latency = elementwise_latency("convert", target)
        self.datasheet = pipelined(
            f"{source}_to_{target}",
            f"result = the {target} value nearest the {source} operand.",
            self.latency,
        )
        super().__init__({"operand": In(signed(source.bits)), "result": Out(target.bits)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipe, value, most = Pipeline(m), self.operand, int(self.target.largest)
        if len(value) > self.target.bits:
            value = Mux(value > most, most, Mux(value < ~most, ~most, value))[: self.target.bits]
        pipe.advance(result=value)
        pipe.finish(self.result, self.latency)
        return m


class IntegerDot(wiring.Component):
    """The exact sum of products, as INT32: `latency` cycles, one result a cycle."""

    def __init__(self, format: Format, terms: int) -> None:
        self.terms = terms
        self.latency = dot_latency(format, terms)
        self.datasheet = pipelined(
            f"dot{terms}_{format}",
            f"result = the exact sum of a[n] * b[n] for n < {terms}, from {format} to INT32.",
            self.latency,
        )
        operand = In(signed(format.bits)).array(terms)
        super().__init__({"a": operand, "b": operand, "result": Out(32)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipe = Pipeline(m)
        pipe.advance(**{f"term{i}": self.a[i] * self.b[i] for i in range(self.terms)})
        _tree(pipe, operator.add, self.terms)
        pipe.finish(self.result, self.latency)
        return m


class IntegerRows(wiring.Component):
    """The `max` or `sum` of each row: `latency` cycles after its last beat, one beat a cycle."""

    def __init__(self, name: str, lanes: int) -> None:
        self._combine = INT32_LOGIC["max" if name == "max" else "add"]
        self._neutral = -(1 << 31) if name == "max" else 0
        self.latency = (lanes - 1).bit_length() + 2
        self.datasheet = pipelined(
            f"int32_row_{name}{lanes}",
            f"The INT32 {name} of each row, which comes in beats of {lanes}.",
            self.latency,
        )
        super().__init__(row_members(lanes))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipe = Pipeline(m)
        start_rows(pipe, self)
        for i, bits in enumerate(self.data):
            pipe.let(**{f"term{i}": _wrapped(Mux(self.mask[i], bits, self._neutral))})
        pipe.advance()
        _tree(pipe, self._combine, len(self.data))
        total = Signal(signed(32), reset_less=True)
        running(pipe, result=(total, self._combine(total, pipe["result"])))
        finish_rows(pipe, self)
        return m
