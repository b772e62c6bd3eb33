"""The FP32 operators that take one stage: signs, comparisons and choices."""

from amaranth import C, Cat, Mux, Value

from cosmotron.rtl.arith.floats import ONE, Fields, or_nan
from cosmotron.rtl.arith.pipeline import Pipeline


def rank(x: Fields) -> Value:
    """An unsigned integer that orders numbers as their values do, with -0 below +0."""
    return Cat(Mux(x.sign, ~x.magnitude, x.magnitude), ~x.sign)


def from_rank(key: Value) -> Value:
    return Cat(Mux(key[-1], key[:-1], ~key[:-1]), ~key[-1])


def negate(pipe: Pipeline, x: Fields) -> None:
    pipe.advance(result=or_nan(x.nan, Cat(x.magnitude, ~x.sign)))


def absolute(pipe: Pipeline, x: Fields) -> None:
    pipe.advance(result=or_nan(x.nan, Cat(x.magnitude, C(0, 1))))


def maximum(pipe: Pipeline, a: Fields, b: Fields) -> None:
    pipe.advance(result=or_nan(a.nan | b.nan, Mux(rank(a) < rank(b), b.bits, a.bits)))


def minimum(pipe: Pipeline, a: Fields, b: Fields) -> None:
    pipe.advance(result=or_nan(a.nan | b.nan, Mux(rank(a) < rank(b), a.bits, b.bits)))


def less(pipe: Pipeline, a: Fields, b: Fields) -> None:
    _truth(pipe, ~(a.nan | b.nan) & (rank(a) < rank(b)) & ~(a.zero & b.zero))


def less_or_equal(pipe: Pipeline, a: Fields, b: Fields) -> None:
    _truth(pipe, ~(a.nan | b.nan) & ((rank(a) <= rank(b)) | (a.zero & b.zero)))


def equal(pipe: Pipeline, a: Fields, b: Fields) -> None:
    _truth(pipe, _equal(a, b))


def unequal(pipe: Pipeline, a: Fields, b: Fields) -> None:
    _truth(pipe, ~_equal(a, b))


def where(pipe: Pipeline, condition: Fields, a: Fields, b: Fields) -> None:
    chosen = Fields(pipe.wire("chosen", Mux(condition.zero, b.bits, a.bits)))
    pipe.advance(result=or_nan(chosen.nan, chosen.bits))


def _equal(a: Fields, b: Fields) -> Value:
    return (~a.nan & (a.bits == b.bits)) | (a.zero & b.zero)


def _truth(pipe: Pipeline, holds: Value) -> None:
    pipe.advance(result=Mux(holds, ONE, 0))
