"""Integer dot products that share their operand `a`, two on each row of DSPs.

A DSP multiplies `a` by two elements of `b`, set side by side in one operand. Errors arise, and
each is taken out once for a whole sum:

- A signed low element is raised by half its range, so that its sign does not reach the high one.
  The low sum is then too large by that half times the sum of `a`, which all pairs share.
- A negative low product borrows 1 from the high product above it.
- Where the products overlap, the top of the low one spills into the high one, borrow and all. LUTs
  compute those few bits of the high product, and the difference is the spill.
"""

from collections.abc import Sequence

from amaranth import Cat, Const, Module, Mux, Shape, Value
from amaranth.lib.wiring import In, Out

from cosmotron.formats.factors import Factors
from cosmotron.formats.format import Format
from cosmotron.ops.latency import PAIR_CORRECTION_LATENCY, dot_latency
from cosmotron.ops.pairing import DspBits, pair_overlap
from cosmotron.rtl.arith.convert import integer_shape
from cosmotron.rtl.arith.pipeline import Pipeline, Pipelined
from cosmotron.rtl.verilog.library import shared


def paired_dots(
    m: Module,
    factors: Factors,
    dsp: DspBits,
    row: Sequence[Value],
    columns: Sequence[Sequence[Value]],
) -> list[Value]:
    """The INT32 dot product of `row` with each of an even number of `columns`."""
    row_sum: Value = Const(0)
    if factors.b.signed:
        m.submodules.row_sum = adder = shared(_RowSum, factors, len(row))
        m.d.comb += [port.eq(term) for port, term in zip(adder.a, row, strict=True)]
        row_sum = adder.result
    sums: list[Value] = []
    for low in range(0, len(columns), 2):
        pair = shared(_DotPair, factors, len(row), pair_overlap(factors, dsp))
        m.submodules[f"dots{low}_{low + 1}"] = pair
        ports, terms = [*pair.a, *pair.b0, *pair.b1], [*row, *columns[low], *columns[low + 1]]
        m.d.comb += [port.eq(term) for port, term in zip(ports, terms, strict=True)]
        m.d.comb += pair.a_sum.eq(row_sum)
        sums += pair.result0, pair.result1
    return sums


class _RowSum(Pipelined):
    """The sum of `a`, in the cycle in which a `_DotPair` needs it."""

    def __init__(self, factors: Factors, terms: int) -> None:
        a = In(integer_shape(factors.a)).array(terms)
        super().__init__(
            f"sum{terms}_{factors.a}",
            f"result = the sum of a[n] for n < {terms}.",
            dot_latency(factors, terms),
            {"a": a, "result": Out(_sum_shape(factors.a, terms))},
        )

    def stages(self, pipe: Pipeline) -> None:
        _add_up(pipe, "result", self.a)
        pipe.wait_until(self.latency)


class _DotPair(Pipelined):
    """Two exact sums of products, as INT32: `latency` cycles, one pair of results a cycle."""

    def __init__(self, factors: Factors, terms: int, overlap: int) -> None:
        self.factors = factors
        self.overlap = overlap
        work = (
            f"result0 and result1 = the sums of {factors.a} a[n] * {factors.b} b0[n] and b1[n] for "
            f"n < {terms}, as INT32, with one multiplier for each n. If b0 is signed, a_sum is the "
            "sum of a[n], a cycle before the results."
        )
        a, b = (In(integer_shape(format)).array(terms) for format in (factors.a, factors.b))
        operands = {"a": a, "b0": b, "b1": b, "a_sum": In(_sum_shape(factors.a, terms))}
        super().__init__(
            f"dot_pair{terms}_{factors}",
            work,
            dot_latency(factors, terms) + PAIR_CORRECTION_LATENCY,
            {**operands, "result0": Out(32), "result1": Out(32)},
        )

    def stages(self, pipe: Pipeline) -> None:
        a, b = self.factors.a, self.factors.b
        bits, terms = a.bits + b.bits, range(len(self.a))
        shift = bits - self.overlap
        for n in terms:
            b0, b1 = self.b0[n], self.b1[n]
            raised = Cat(b0[:-1], ~b0[-1]) if b.signed else b0
            packed = _read(Cat(raised, Const(0, shift - b.bits), b1), b.signed)
            pipe.let(**{f"products{n}": (self.a[n] * packed)[: shift + bits]})
            if self.overlap:
                pipe.let(**{f"high_end{n}": _low_bits_of_product(self.a[n], b1, self.overlap)})
        pipe.advance()

        products = [pipe[f"products{n}"] for n in terms]
        _add_up(pipe, "low", [_read(p[:shift], a.signed and not self.overlap) for p in products])
        _add_up(pipe, "high", [_read(p[shift:], a.signed or b.signed) for p in products])
        if self.overlap:
            tops = (products[n][shift:][: self.overlap] - pipe[f"high_end{n}"] for n in terms)
            _add_up(pipe, "spill", [_read(top[: self.overlap], a.signed) for top in tops])
        elif a.signed:
            _add_up(pipe, "borrows", [p[shift - 1] for p in products])

        with pipe.at(self.latency - PAIR_CORRECTION_LATENCY):
            low, high = pipe["low"], pipe["high"]
            if self.overlap:
                low, high = low + pipe["spill"].shift_left(shift), high - pipe["spill"]
            elif a.signed:
                high += pipe["borrows"]
            pipe.let(low=low - self.a_sum.shift_left(b.bits - 1) if b.signed else low, high=high)
        pipe.wait_until(self.latency)
        pipe.let(result0=pipe["low"], result1=pipe["high"])


def _low_bits_of_product(x: Value, y: Value, bits: int) -> Value:
    """Without a multiplier, which a tool might give a DSP."""
    rows = (Mux(y[place], x[: bits - place], 0).shift_left(place) for place in range(bits))
    return sum(rows, Const(0))[:bits]


def _sum_shape(format: Format, terms: int) -> Shape:
    return Shape(format.bits + (terms - 1).bit_length(), format.signed)


def _read(bits: Value, signed: bool) -> Value:
    return bits.as_signed() if signed else bits.as_unsigned()


def _add_up(pipe: Pipeline, name: str, terms: Sequence[Value]) -> None:
    """Names the sum of terms of one shape, in no more stages than a binary tree takes.

    Two adders take five terms. The LUTs in front of their carry chains have room to turn three of
    those into a word of sums and a word of carries, which saves every third adder.
    """
    width, signed = len(terms[0]) + (len(terms) - 1).bit_length(), terms[0].shape().signed
    with pipe.at(pipe.stage):
        while len(terms) > 1:
            left, sums = sorted(terms, key=len), []
            while len(left) >= 5:
                x, y, a, b, c, *left = left
                sums += [x + (a ^ b ^ c), y + (a & b | c & (a | b)).shift_left(1)]
            while len(left) >= 2:
                x, y, *left = left
                sums.append(x + y)
            named = {f"{name}{n}": _read(v[:width], signed) for n, v in enumerate(sums + left)}
            pipe.advance(**named)
            terms = [pipe[each] for each in named]
        pipe.let(**{name: terms[0]})
