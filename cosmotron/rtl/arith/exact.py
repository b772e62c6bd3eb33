"""The stages of a dot product whose terms all fit one fixed point, as those of E4M3 do.

A product is shifted only within a byte. The adder that takes it picks the byte, in LUTs that it
needs anyway. An adder can do that for one operand, so the terms are added in chains.
"""

from amaranth import C, Cat, Mux, Value

from cosmotron.ops.latency import CHAIN_TERMS
from cosmotron.rtl.arith import fused
from cosmotron.rtl.arith.floats import Fields
from cosmotron.rtl.arith.pipeline import Pipeline
from cosmotron.rtl.arith.shifts import shift_left

_LEAST_SCALE = 2


def sum_products(pipe: Pipeline, left: list[Fields], right: list[Fields]) -> None:
    """Three stages, a chain and a tree: names what `fused.to_float` needs."""
    terms, format = len(left), left[0].format
    highest = 2 * (2**format.exponent_bits - 1)
    width = 2 * (format.fraction_bits + 1) + highest - _LEAST_SCALE
    for i, (a, b) in enumerate(zip(left, right, strict=True)):
        first_row = Mux(b.significand[0], a.significand, 0)
        pipe.let(**{f"a{i}": a.significand, f"b{i}": b.significand, f"row{i}": first_row})
        pipe.let(**{f"negative{i}": a.sign ^ b.sign})
        pipe.brief(**{f"scale{i}": a.exponent + b.exponent})
    operands = (*left, *right)
    # In two steps, each of which fills its LUTs.
    pipe.advance(
        ones=Cat(x.magnitude[1:].all() for x in operands), odd=Cat(x.bits[0] for x in operands)
    )
    pipe.let(nan=(pipe["ones"] & pipe["odd"]).any())

    heads = range(0, terms, CHAIN_TERMS)
    fused.compare_signs(pipe, heads)
    for i in range(terms):
        pipe.brief(**{f"product{i}": _product(pipe, i)})
        pipe.let(**{f"apart{i}": pipe[f"negative{i}"] ^ pipe[f"negative{i - i % CHAIN_TERMS}"]})
    pipe.stage += 2

    pipe.let(**{f"sum{head}": _placed(pipe, head, width) for head in heads})
    for link in range(1, min(terms, CHAIN_TERMS)):
        for i in range(link, terms, CHAIN_TERMS):
            partial, term = f"sum{i - link}", _placed(pipe, i, width)
            total = fused.add_or_subtract(pipe[partial], term, pipe[f"apart{i}"])
            pipe.let(**{partial: total[: width + 1 + link.bit_length()].as_signed()})
        pipe.advance()
    fused.add_up(pipe, heads)
    pipe.let(top=C(highest), plus_infinity=pipe["nan"], minus_infinity=pipe["nan"])


def _product(pipe: Pipeline, i: int) -> Value:
    """Row by row, each a LUT a bit: two thirds of what synthesis makes of a whole `*`."""
    a, b, total = pipe[f"a{i}"], pipe[f"b{i}"], pipe[f"row{i}"]
    # A netlist's multipliers are counted by their `*`, so each product has one.
    rows = [*(Mux(bit, a, 0) for bit in b[1:-1]), a * b[-1]]
    for place, row in enumerate(rows, start=1):
        upper = fused.add_or_subtract(total[place:], row[: len(a)], C(0, 1))[: len(a) + 1]
        total = Cat(total[:place], pipe.wire(f"product{i}_row{place}", upper))
    return total


def _placed(pipe: Pipeline, i: int, width: int) -> Value:
    """Term `i` in fixed point. The stage before this one shifts it within a byte."""
    with pipe.at(pipe.stage - 1):
        scale = pipe[f"scale{i}"]
        near = shift_left(pipe, f"product{i}", Cat(pipe[f"product{i}"], C(0, 3)), scale[:2])
        low, high = Mux(scale[2], 0, near[:4]), Mux(scale[2], near[-4:], 0)
        middle = Mux(scale[2], near[:-4], near[4:])
        pipe.let(**{f"shifted{i}": Cat(low, middle, high), f"byte{i}": scale[3:]})
    placed = pipe[f"shifted{i}"] << Cat(C(0, 3), pipe[f"byte{i}"])
    return pipe.wire(f"placed{i}", placed[_LEAST_SCALE : _LEAST_SCALE + width])
