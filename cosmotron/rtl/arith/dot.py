"""The fused dot product at the heart of a matrix unit."""

from amaranth import Cat, Module, Mux
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from cosmotron.formats.arithmetic import DOT_FRACTION_BITS
from cosmotron.formats.format import FP32, SCALE_BIAS, Format
from cosmotron.ops.latency import dot_latency, has_tiny_products, sums_exactly
from cosmotron.rtl.arith import exact, fused
from cosmotron.rtl.arith.floats import Fields, as_exponent, fit_range, normalize, round_and_pack
from cosmotron.rtl.arith.pipeline import Pipeline
from cosmotron.rtl.verilog.datasheet import pipelined


class Dot(wiring.Component):
    """The dot product of `a` and `b`, as FP32. Latency `latency`; one result a cycle.

    Its bits are those of `arithmetic.dot`.

    It has one multiplier for each term. For an MX format it is `arithmetic.mx_dot`: the elements
    are multiplied and summed as they are, and the two scales only move the sum's exponent.
    """

    def __init__(self, format: Format, terms: int) -> None:
        self.format = format
        self.element = format.element
        self.terms = terms
        self.latency = dot_latency(format, terms)
        self.datasheet = pipelined(
            f"dot{terms}_{format}",
            f"result = the sum of a[n] * b[n] for n < {terms}, from {format} to FP32.",
            self.latency,
        )
        operand = In(format.bits).array(terms)
        super().__init__({"a": operand, "b": operand, "result": Out(32)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipe = Pipeline(m)
        fraction_bits = DOT_FRACTION_BITS[self.element]
        width = fraction_bits + 2  # a product of two significands is less than 4

        scaled = self.format.is_scaled
        if scaled:
            first, second = self.a[0][8:], self.b[0][8:]
            pipe.let(scales=first + second, nan_scale=first.all() | second.all())
        a, b = (
            [Fields(x[: self.element.bits], self.element) for x in xs] for xs in (self.a, self.b)
        )
        if self.terms == 1:
            _unpack(pipe, a, b)
            self._lone_product(pipe, width)
        else:
            if sums_exactly(self.format):
                exact.sum_products(pipe, a, b)
            else:
                _unpack(pipe, a, b)
                self._align_and_add(pipe, width)
            fused.to_float(pipe, fraction_bits, 2 * self.format.bias)
        if scaled:
            exponent = as_exponent(pipe["exponent"] + pipe["scales"] - 2 * SCALE_BIAS)
            pipe.let(exponent=exponent, nan=pipe["nan"] | pipe["nan_scale"])
        if has_tiny_products(self.format):
            fit_range(pipe)
        else:
            normalize(pipe)
        round_and_pack(pipe)
        pipe.finish(self.result, self.latency)
        return m

    def _align_and_add(self, pipe: Pipeline, width: int) -> None:
        terms = range(self.terms)
        # The products wait for the largest exponent, as two registers on each side of a multiplier.
        with pipe.at(pipe.stage + 1):
            pipe.brief(**{f"magnitude{i}": pipe[f"a{i}"] * pipe[f"b{i}"] for i in terms})
        fused.largest(pipe, "top", [pipe[f"scale{i}"] for i in terms], ways=4)
        fused.align_and_add(pipe, self.terms, width)

    def _lone_product(self, pipe: Pipeline, width: int) -> None:
        """One stage: a single term needs no alignment and no adder."""
        plus, minus = pipe["plus_infinity"], pipe["minus_infinity"]
        pipe.advance(
            significand=(pipe["a0"] * pipe["b0"])[-width:],
            exponent=as_exponent(pipe["scale0"] + (1 - 2 * self.format.bias + FP32.bias)),
            nan=plus & minus,
            infinite=plus | minus,
        )
        pipe.let(sign=pipe["negative0"] & pipe["significand"].any())


def _unpack(pipe: Pipeline, left: list[Fields], right: list[Fields]) -> None:
    """One stage: each term's significands, exponent and sign."""
    flags = []
    for i, (a, b) in enumerate(zip(left, right, strict=True)):
        zero = pipe.wire(f"zero{i}", a.zero | b.zero)
        negative = pipe.wire(f"negative{i}", a.sign ^ b.sign)
        special = pipe.wire(f"special{i}", a.special | b.special)
        flags.append(
            fused.infinities(special, pipe.wire(f"nan{i}", a.nan | b.nan | zero), negative)
        )
        pipe.let(**{f"a{i}": a.significand, f"b{i}": b.significand, f"negative{i}": negative})
        pipe.brief(**{f"scale{i}": Mux(zero, 0, a.exponent + b.exponent)})
    fused.compare_signs(pipe, range(len(left)))
    plus, minus = zip(*flags, strict=True)
    pipe.advance(plus_infinity=Cat(plus), minus_infinity=Cat(minus))
    pipe.let(plus_infinity=pipe["plus_infinity"].any(), minus_infinity=pipe["minus_infinity"].any())
