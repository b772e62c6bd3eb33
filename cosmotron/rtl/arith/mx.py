"""The pipelines between FP32 and the words of an MX format."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from cosmotron.formats.format import FP32, NAN_SCALE, SCALE_BIAS, Format
from cosmotron.ops.latency import MX_ENCODE_LATENCY, elementwise_latency, mx_scale_latency
from cosmotron.rtl.arith import fused
from cosmotron.rtl.arith.floats import (
    Fields,
    as_exponent,
    denormalize,
    fit_range,
    leading_zeros,
    measure_underflow,
    round_and_pack,
    shift_out_zeros,
    unpack,
)
from cosmotron.rtl.arith.pipeline import Pipeline
from cosmotron.rtl.arith.rows import finish_rows, row_members, running, start_rows
from cosmotron.rtl.verilog.datasheet import pipelined

_THREE_QUARTERS = 3 << FP32.fraction_bits - 2
"""The FP32 fraction of an MX format's largest element."""


class BlockScale(wiring.Component):
    """The scale of each block: `latency` cycles after its last beat, one beat a cycle.

    It has the ports of `RowMax`, with a block for a row. Masked elements count as zero.
    """

    def __init__(self, format: Format, lanes: int) -> None:
        self.format = format
        self.latency = mx_scale_latency(lanes)
        self.datasheet = pipelined(
            f"{format}_scale{lanes}",
            f"The 8-bit {format} scale of each block of FP32 numbers, in beats of {lanes}.",
            self.latency,
        )
        super().__init__(row_members(lanes) | {"result": Out(8)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipe = Pipeline(m)
        start_rows(pipe, self)
        # A scale never falls as the magnitude rises, so a block needs the largest of its elements'.
        needs = {
            f"need{i}": Mux(self.mask[i], self._needed(pipe, Fields(bits)), 0)[:8]
            for i, bits in enumerate(self.data)
        }
        pipe.advance(**needs)
        fused.largest(pipe, "result", [pipe[name] for name in needs], ways=4)
        top = Signal(8, reset_less=True)
        running(pipe, result=(top, Mux(top < pipe["result"], pipe["result"], top)))
        finish_rows(pipe, self)
        return m

    def _needed(self, pipe: Pipeline, x: Fields) -> Value:
        too_large = x.fraction > _THREE_QUARTERS if self.format.scale_rule == "rceil" else 0
        scale = pipe.wire("scale", x.field + too_large - self.format.top_exponent)
        return Mux(x.special, NAN_SCALE, Mux(scale < 0, 0, scale))


class Encode(wiring.Component):
    """The word for an FP32 number under its block's scale: `latency` cycles, one a cycle."""

    def __init__(self, format: Format) -> None:
        self.format = format
        self.latency = MX_ENCODE_LATENCY
        self.datasheet = pipelined(
            f"fp32_to_{format}",
            f"result = the FP32 operand under the 8-bit scale, as {format}.",
            self.latency,
        )
        super().__init__({"operand": In(32), "scale": In(8), "result": Out(format.bits)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipe, format, x = Pipeline(m), self.format, Fields(self.operand)
        exponent = as_exponent(x.exponent + format.bias - self.scale)
        pipe.advance(sign=x.sign, significand=x.significand, exponent=exponent, scale=self.scale)
        fit_range(pipe, format.element)

        significand = pipe["significand"]
        sticky, guard, odd = significand[0], significand[1], significand[2]
        field = Mux(significand[-1], pipe["exponent"][: format.exponent_bits], 0)
        rounded = pipe.wire("rounded", Cat(significand[2:-1], field) + (guard & (sticky | odd)))
        magnitude = Mux(rounded > format.largest_code, format.largest_code, rounded)[:7]
        code = Mux(pipe["scale"].all(), 0, Cat(magnitude, pipe["sign"]))
        pipe.advance(result=Cat(code, pipe["scale"]))
        pipe.finish(self.result, self.latency)
        return m


class Decode(wiring.Component):
    """The FP32 number that a word stands for: `latency` cycles, one result a cycle."""

    def __init__(self, format: Format) -> None:
        self.format = format
        self.latency = elementwise_latency("convert")
        self.datasheet = pipelined(
            f"{format}_to_fp32",
            f"result = the {format} operand times its scale, as FP32.",
            self.latency,
        )
        super().__init__({"operand": In(format.bits), "result": Out(32)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipe, scale = Pipeline(m), self.operand[8:]
        unpack(pipe, Fields(self.operand[:8], self.format.element))
        pipe.let(
            nan=pipe["nan"] | scale.all(),
            exponent=as_exponent(pipe["exponent"] + scale - SCALE_BIAS),
            zeros=leading_zeros(pipe, pipe["significand"]),
        )
        measure_underflow(pipe, zeros=pipe["zeros"])
        shift_out_zeros(pipe)
        denormalize(pipe)
        round_and_pack(pipe)
        pipe.finish(self.result, self.latency)
        return m
