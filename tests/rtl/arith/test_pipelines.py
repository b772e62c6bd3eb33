"""Each pipeline against the numpy model, with new operands every cycle."""

import numpy as np
import pytest
from amaranth.back import rtlil
from amaranth.sim import Simulator

from cosmotron.formats import arithmetic
from cosmotron.formats.factors import Factors
from cosmotron.formats.format import BF16, FP16, FP32, INT32
from cosmotron.formats.packing import from_bits
from cosmotron.ops.elementwise import ELEMENTWISE
from cosmotron.ops.latency import convert_latency, dot_latency, elementwise_latency, reduce_latency
from cosmotron.rtl.arith.choice import converter_for, dot_for
from cosmotron.rtl.arith.dot import Dot
from cosmotron.rtl.arith.integer import IntegerLane
from cosmotron.rtl.arith.lane import Lane
from cosmotron.rtl.arith.row_max import RowMax
from cosmotron.rtl.arith.row_sum import RowSum
from tests import number_samples as samples


def trace(component, inputs, rows, outputs):
    """The outputs in each cycle, with one row of inputs a cycle and then zeros."""
    seen = []

    async def drive(context):
        for row in [*np.asarray(rows).tolist(), *[[0] * len(inputs)] * component.latency]:
            for port, value in zip(inputs, row, strict=True):
                context.set(port, value)
            seen.append((await context.tick().sample(*outputs))[2:])

    simulator = Simulator(component)
    simulator.add_clock(1e-8)
    simulator.add_process(drive)
    simulator.run_until(1e-8 * (len(rows) + component.latency + 2))
    return np.array(seen)


def results(component, inputs, rows, latency):
    return trace(component, inputs, rows, [component.result])[latency:, 0]


@pytest.mark.parametrize("name", samples.FLOAT_OPERATORS)
def test_lane(name):
    lane = Lane(name)
    rows = samples.operands(name, 900)
    actual = results(lane, lane.operands, rows, elementwise_latency(name))
    samples.assert_same_bits(actual, samples.elementwise_bits(name, rows), rows)


@pytest.mark.parametrize("name", samples.INTEGER_OPERATORS)
def test_integer_lane(name):
    lane, (rows, expected) = IntegerLane(name), samples.integer_case(name, 100)
    actual = results(lane, lane.operands, rows, elementwise_latency(name, INT32))
    samples.assert_same_bits(actual, expected, rows)


@pytest.mark.parametrize(("source", "target"), samples.CONVERSIONS, ids=str)
def test_convert(source, target):
    convert, bits = converter_for(source, target), samples.conversion_operands(600, source, target)
    operand = convert.operand.as_unsigned()
    actual = results(convert, [operand], bits[:, None], convert_latency(source, target))
    samples.assert_same_bits(actual, samples.converted_bits(bits, source, target), bits)


@pytest.mark.parametrize("factors", samples.MIXED_FACTORS, ids=str)
def test_dot_of_two_formats(factors):
    terms = 1 if factors.b.bits == 4 else 3
    dot, (a, b, expected) = dot_for(factors, terms), samples.mixed_dot_case(200, terms, factors)
    operands = [port.as_unsigned() for port in (*dot.a, *dot.b)]
    actual = results(dot, operands, np.c_[a, b], dot_latency(factors, terms))
    samples.assert_same_bits(actual, expected, np.c_[a, b])


@pytest.mark.parametrize(
    ("format", "terms"),
    [(FP16, 1), (FP16, 2), (FP16, 16), (FP16, 32), (BF16, 1), (BF16, 8), (FP32, 1), (FP32, 4)],
    ids=str,
)
def test_dot(format, terms):
    factors = Factors(format, format)
    dot, (a, b) = Dot(factors, terms), samples.dot_operands(200 + 800 // terms, terms, format)
    actual = results(dot, [*dot.a, *dot.b], np.c_[a, b], dot_latency(factors, terms))
    expected = arithmetic.dot(from_bits(a, format), from_bits(b, format), format)
    samples.assert_same_bits(actual, expected.view(np.uint32), np.c_[a, b])


@pytest.mark.parametrize("name", ["sum", "max"])
@pytest.mark.parametrize(("lanes", "row_beats"), [(1, 1), (8, 1), (1, 6), (2, 2), (4, 5), (4, 6)])
def test_rows_with_masks_and_gaps(name, lanes, row_beats):
    unit = RowSum(lanes, row_beats) if name == "sum" else RowMax(lanes)
    rng = np.random.default_rng(3)
    bits = samples.cancelling_rows(90, lanes * row_beats, FP32, 1)
    kept = rng.random(bits.shape) < rng.choice([1, 1, 0.6], (len(bits), 1))

    cycles, ends = [], []
    for number, (row, mask) in enumerate(zip(bits, kept, strict=True)):
        # Full rows back to back, then with gaps full of junk, then short rows among full ones.
        beats = row_beats if number < 60 else rng.choice([1, row_beats])
        mask[beats * lanes :] = False
        for beat in range(beats):
            while 30 <= number < 60 and rng.random() < 0.3:
                cycles.append([0, rng.integers(2), 2**lanes - 1, *samples.patterns(rng, lanes)])
            part = slice(beat * lanes, (beat + 1) * lanes)
            cycles.append([1, beat == beats - 1, mask[part] @ 2 ** np.arange(lanes), *row[part]])
        ends.append(len(cycles) - 1)

    inputs = [unit.valid, unit.last, unit.mask, *unit.data]
    valid, result = trace(unit, inputs, cycles, [unit.result_valid, unit.result]).T
    model, neutral = (arithmetic.fused_sum, 0) if name == "sum" else (arithmetic.row_max, -np.inf)
    expected = model(np.where(kept, from_bits(bits, FP32), neutral))
    samples.assert_same_bits(result[valid == 1], expected.view(np.uint32), bits)
    delays = np.flatnonzero(valid) - ends
    assert delays.max() == delays[:60].min() == reduce_latency(name, lanes, row_beats)


def test_multipliers_are_as_many_as_the_area_model_counts():
    def multipliers(component):
        return rtlil.convert(component).count("cell $mul ")

    for name in samples.FLOAT_OPERATORS:
        assert multipliers(Lane(name)) == ELEMENTWISE[name].fp32.dsps, name
    assert multipliers(Dot(Factors(FP16, FP16), 4)) == 4
    assert multipliers(RowSum(2, 3)) == multipliers(RowMax(2)) == 0
