"""The pipelines between FP32 and the words of an MX format."""

from amaranth import C, Cat, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from cosmotron.formats.format import FP32, NAN_SCALE, SCALE_BIAS, Format
from cosmotron.formats.packing import to_bits
from cosmotron.ops.latency import MX_ENCODE_LATENCY, mx_scale_latency
from cosmotron.rtl.arith import fused
from cosmotron.rtl.arith.convert import Conversion
from cosmotron.rtl.arith.floats import (
    Fields,
    as_exponent,
    denormalize,
    fit_range,
    leading_zeros,
    measure_underflow,
    round_and_pack,
    saturated_magnitude,
    shift_out_zeros,
    unpack,
)
from cosmotron.rtl.arith.pipeline import Pipeline, Pipelined
from cosmotron.rtl.arith.rows import RowReducer, running


class BlockScale(RowReducer):
    """The scale of each block: `latency` cycles after its last beat, one beat a cycle.

    It has the ports of `RowMax`, with a block for a row. Masked elements count as zero.
    """

    def __init__(self, format: Format, lanes: int) -> None:
        self.format = format
        super().__init__(
            f"{format}_scale{lanes}",
            f"The 8-bit {format} scale of each block of FP32 numbers, in beats of {lanes}.",
            mx_scale_latency(lanes),
            lanes,
            bits=8,
        )

    def reduce(self, pipe: Pipeline) -> None:
        # A scale never falls as the magnitude rises, so a block needs the largest of its elements'.
        needs = {
            f"need{i}": Mux(self.mask[i], self._needed(pipe, Fields(bits)), 0)[:8]
            for i, bits in enumerate(self.data)
        }
        pipe.advance(**needs)
        fused.largest(pipe, "result", [pipe[name] for name in needs], ways=4)
        top = Signal(8, reset_less=True)
        running(pipe, result=(top, Mux(top < pipe["result"], pipe["result"], top)))

    def _needed(self, pipe: Pipeline, x: Fields) -> Value:
        largest = Fields(C(int(to_bits(self.format.element.largest, FP32)), FP32.bits))
        too_large = x.fraction > largest.fraction if self.format.scale_rule == "rceil" else 0
        scale = pipe.wire("scale", x.field + too_large - self.format.top_exponent)
        return Mux(x.special, NAN_SCALE, Mux(scale < 0, 0, scale))


class Encode(Pipelined):
    """The word for an FP32 number under its block's scale: `latency` cycles, one a cycle."""

    def __init__(self, format: Format) -> None:
        self.format = format
        super().__init__(
            f"fp32_to_{format}",
            f"result = the FP32 operand under the 8-bit scale, as {format}.",
            MX_ENCODE_LATENCY,
            {"operand": In(32), "scale": In(8), "result": Out(format.bits)},
        )

    def stages(self, pipe: Pipeline) -> None:
        format, x = self.format, Fields(self.operand)
        exponent = as_exponent(x.exponent + format.bias - self.scale)
        pipe.advance(sign=x.sign, significand=x.significand, exponent=exponent, scale=self.scale)
        fit_range(pipe, format.element)

        magnitude = saturated_magnitude(pipe, format.element)
        code = Mux(pipe["scale"].all(), 0, Cat(magnitude, pipe["sign"]))
        pipe.advance(result=Cat(code, pipe["scale"]))


class Decode(Conversion):
    """The FP32 number that a word stands for: `latency` cycles, one result a cycle."""

    def stages(self, pipe: Pipeline) -> None:
        element = self.source.element
        scale = self.operand[element.bits :]
        unpack(pipe, Fields(self.operand[: element.bits], element))
        pipe.let(
            nan=pipe["nan"] | scale.all(),
            exponent=as_exponent(pipe["exponent"] + scale - SCALE_BIAS),
            zeros=leading_zeros(pipe, pipe["significand"]),
        )
        measure_underflow(pipe, zeros=pipe["zeros"])
        shift_out_zeros(pipe)
        denormalize(pipe)
        round_and_pack(pipe)
