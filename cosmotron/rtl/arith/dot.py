"""The fused dot product at the heart of a matrix unit."""

from typing import Any

from amaranth import C, Cat, Module, Mux
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from cosmotron.formats.arithmetic import DOT_FRACTION_BITS
from cosmotron.formats.format import FP32, SCALE_BIAS, Format, MxFormat
from cosmotron.ops.latency import dot_latency, has_tiny_products, sums_exactly
from cosmotron.rtl.arith import fused
from cosmotron.rtl.arith.floats import Fields, as_exponent, denormalize, normalize, round_and_pack
from cosmotron.rtl.arith.pipeline import Pipeline
from cosmotron.rtl.library import identifier


class Dot(wiring.Component):
    """`arithmetic.dot(a, b, format)` as FP32: `latency` cycles, one result a cycle.

    It has one multiplier for each term. For an MX format it is `arithmetic.mx_dot`: the elements
    are multiplied and summed as they are, and the two scales only move the sum's exponent.
    """

    def __init__(self, format: Format, terms: int) -> None:
        self.format = format
        self.element = format.element if isinstance(format, MxFormat) else format
        self.terms = terms
        self.module_name = f"dot{terms}_{identifier(format.name)}"
        self.latency = dot_latency(format, terms)
        operand = In(format.bits).array(terms)
        super().__init__({"a": operand, "b": operand, "result": Out(32)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        pipe = Pipeline(m)
        fraction_bits = DOT_FRACTION_BITS[self.element]
        width = fraction_bits + 2  # a product of two significands is less than 4

        scaled = isinstance(self.format, MxFormat)
        if scaled:
            a, b = self.a[0][8:], self.b[0][8:]
            pipe.let(scales=a + b, nan_scale=a.all() | b.all())
        self._multiply(pipe)
        if self.terms == 1:
            self._lone_product(pipe, width)
        else:
            self._align_and_add(pipe, width)
            fused.to_float(pipe, fraction_bits, 2 * self.format.bias)
        if scaled:
            exponent = as_exponent(pipe["exponent"] + pipe["scales"] - 2 * SCALE_BIAS)
            pipe.let(exponent=exponent, nan=pipe["nan"] | pipe["nan_scale"])
        normalize(pipe)
        if has_tiny_products(self.format):
            denormalize(pipe)
        round_and_pack(pipe)
        pipe.finish(self.result, self.latency)
        return m

    def _align_and_add(self, pipe: Pipeline, width: int) -> None:
        if not sums_exactly(self.format):
            scales = [pipe[f"scale{i}"] for i in range(self.terms)]
            fused.largest(pipe, "top", scales, levels_a_stage=2)
            return fused.align_and_add(pipe, self.terms, width)
        highest = C(2 * (2**self.format.exponent_bits - 1))
        pipe.let(top=highest)
        fused.align_and_add(pipe, self.terms, width)
        pipe.let(top=highest)

    def _multiply(self, pipe: Pipeline) -> None:
        """One stage that unpacks the operands; the products start in the next."""
        flags = []
        for i in range(self.terms):
            a, b = (Fields(x[i][: self.element.bits], self.element) for x in (self.a, self.b))
            zero = pipe.wire("zero", a.zero | b.zero)
            negative = pipe.wire("negative", a.sign ^ b.sign)
            special = pipe.wire("special", a.special | b.special)
            flags.append(
                fused.infinities(special, pipe.wire("nan", a.nan | b.nan | zero), negative)
            )
            term = {
                f"a{i}": a.significand,
                f"b{i}": b.significand,
                f"scale{i}": Mux(zero, 0, a.exponent + b.exponent),
                f"negative{i}": negative,
            }
            pipe.let(**term)
        plus, minus = zip(*flags, strict=True)
        pipe.advance(plus_infinity=Cat(plus), minus_infinity=Cat(minus))

        pipe.let(
            plus_infinity=pipe["plus_infinity"].any(),
            minus_infinity=pipe["minus_infinity"].any(),
            **{f"magnitude{i}": pipe[f"a{i}"] * pipe[f"b{i}"] for i in range(self.terms)},
        )

    def _lone_product(self, pipe: Pipeline, width: int) -> None:
        """One stage: a single term needs no alignment and no adder."""
        plus, minus = pipe["plus_infinity"], pipe["minus_infinity"]
        pipe.advance(
            significand=pipe["magnitude0"][-width:],
            exponent=as_exponent(pipe["scale0"] + (1 - 2 * self.format.bias + FP32.bias)),
            nan=plus & minus,
            infinite=plus | minus,
        )
        pipe.let(sign=pipe["negative0"] & pipe["significand"].any())
