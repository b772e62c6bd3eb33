"""Conversions between number formats."""

from amaranth import C, Module, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from cosmotron.formats.format import FP32, Format
from cosmotron.ops.latency import FROM_INTEGER_LATENCY, elementwise_latency
from cosmotron.rtl.arith.floats import (
    Fields,
    as_exponent,
    denormalize,
    measure_underflow,
    normalize,
    round_and_pack,
    unpack,
)
from cosmotron.rtl.arith.pipeline import Pipeline
from cosmotron.rtl.verilog.datasheet import pipelined


class Convert(wiring.Component):
    """Rounds from one format to another: `latency` cycles for any pair, one result a cycle.

    Between equal formats the bits pass unchanged.
    """

    def __init__(self, source: Format, target: Format) -> None:
        self.source = source
        self.target = target
        self.latency = elementwise_latency("convert")
        self.datasheet = pipelined(
            f"{source}_to_{target}",
            f"result = the {source} operand, rounded to {target}.",
            self.latency,
        )
        super().__init__({"operand": In(source.bits), "result": Out(target.bits)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipe = Pipeline(m)
        if self.source == self.target:
            pipe.let(result=self.operand)
        else:
            unpack(pipe, Fields(self.operand, self.source), self.target)
            if self.target.exponent_bits > self.source.exponent_bits:
                normalize(pipe)
            elif self.target.exponent_bits < self.source.exponent_bits:
                measure_underflow(pipe, self.target)
                pipe.advance()
                denormalize(pipe, self.target)
            round_and_pack(pipe, self.target)
        while pipe.stage < self.latency:
            pipe.advance()
        pipe.finish(self.result, self.latency)
        return m


class FromInteger(wiring.Component):
    """The FP32 number nearest a signed integer: `latency` cycles, one result a cycle."""

    def __init__(self, bits: int) -> None:
        self.bits = bits
        self.latency = FROM_INTEGER_LATENCY
        self.datasheet = pipelined(
            f"int{bits}_to_fp32",
            f"result = the signed {bits}-bit operand, rounded to FP32.",
            self.latency,
        )
        super().__init__({"operand": In(signed(bits)), "result": Out(32)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipe = Pipeline(m)
        pipe.advance(sign=self.operand[-1], significand=abs(self.operand))
        pipe.let(exponent=as_exponent(C(FP32.bias + self.bits - 1)))
        normalize(pipe)
        pipe.let(nan=C(0, 1), infinite=C(0, 1))
        round_and_pack(pipe)
        pipe.finish(self.result, self.latency)
        return m
