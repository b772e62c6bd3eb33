"""The fused dot product at the heart of a matrix unit."""

from amaranth import Cat, Mux, Value
from amaranth.lib.wiring import In, Out

from cosmotron.formats.factors import Factors
from cosmotron.formats.format import FP32, SCALE_BIAS
from cosmotron.ops.latency import dot_latency, has_tiny_products, sums_exactly
from cosmotron.rtl.arith import exact, fused
from cosmotron.rtl.arith.convert import widened
from cosmotron.rtl.arith.floats import Fields, as_exponent, fit_range, normalize, round_and_pack
from cosmotron.rtl.arith.pipeline import Pipeline, Pipelined


class Dot(Pipelined):
    """The dot product of `a` and `b`, as FP32. Latency `latency`; one result a cycle.

    Its bits are those of `arithmetic.dot` and `arithmetic.mx_dot`. It has one multiplier for each
    term, in front of which narrower elements widen. An MX scale only moves the sum's exponent.
    """

    def __init__(self, factors: Factors, terms: int) -> None:
        self.factors = factors
        self.format = factors.common
        self.terms = terms
        a, b = In(factors.a.bits).array(terms), In(factors.b.bits).array(terms)
        super().__init__(
            f"dot{terms}_{factors}",
            f"result = the sum of {factors.a} a[n] * {factors.b} b[n] for n < {terms}, as FP32.",
            dot_latency(factors, terms),
            {"a": a, "b": b, "result": Out(32)},
        )

    def stages(self, pipe: Pipeline) -> None:
        fraction_bits = self.format.dot_fraction_bits
        width = fraction_bits + 2  # a product of two significands is less than 4

        sides = (self.a[0], self.factors.a), (self.b[0], self.factors.b)
        scales = [first[format.stored_bits :] for first, format in sides if format.is_scaled]
        if scales:
            nan_scale = Cat(scale.all() for scale in scales).any()
            pipe.let(scales=sum(scales[1:], scales[0]), nan_scale=nan_scale)
        a, b = self._elements(pipe)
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
        if scales:
            exponent = as_exponent(pipe["exponent"] + pipe["scales"] - len(scales) * SCALE_BIAS)
            pipe.let(exponent=exponent, nan=pipe["nan"] | pipe["nan_scale"])
        if has_tiny_products(self.factors):
            fit_range(pipe)
        else:
            normalize(pipe)
        round_and_pack(pipe)

    def _elements(self, pipe: Pipeline) -> tuple[list[Fields], list[Fields]]:
        """Both operands in the multipliers' format. Widening takes a stage."""
        elements: dict[str, Value] = {}
        for side, words, format in (("a", self.a, self.factors.a), ("b", self.b, self.factors.b)):
            for i, word in enumerate(words):
                name, code = f"{side}{i}_wide", word[: format.stored_bits]
                elements[name] = widened(pipe, name, code, format.element, self.format)
        if self.factors.widens:
            pipe.advance(**elements)
            elements = {name: pipe[name] for name in elements}
        fields = [Fields(bits, self.format) for bits in elements.values()]
        return fields[: self.terms], fields[self.terms :]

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
