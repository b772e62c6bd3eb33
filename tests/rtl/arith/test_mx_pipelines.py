"""The MX pipelines against the numpy model."""

from dataclasses import replace

import numpy as np
import pytest

from cosmotron.formats import mx
from cosmotron.formats.arithmetic import mx_dot
from cosmotron.formats.factors import Factors
from cosmotron.formats.format import FP32, MXFP4, MXFP8, MXFP8_E5M2
from cosmotron.formats.packing import from_bits, to_bits
from cosmotron.ops import cost
from cosmotron.ops.meaning import Tiles, compute
from cosmotron.ops.number_systems import BIT_ACCURATE
from cosmotron.ops.operation import Elementwise
from cosmotron.rtl.arith.dot import Dot
from cosmotron.rtl.arith.mx import Decode
from cosmotron.rtl.units.build import unit
from tests import number_samples as samples
from tests.rtl.arith.test_pipelines import results
from tests.rtl.streams import at_random, exchange, to_beats
from tests.rtl.units.check import stream

both_formats = pytest.mark.parametrize("format", [MXFP8, MXFP8_E5M2], ids=str)


@pytest.mark.parametrize("format", [MXFP8, MXFP8_E5M2, MXFP4], ids=str)
def test_decode(format):
    scales, bits = np.array([0, 1, 127, 250, 255]), format.stored_bits
    words = (scales[:, None] << bits | np.arange(1 << bits)).ravel()
    decode = Decode(format, FP32)
    found = results(decode, [decode.operand], words[:, None], decode.latency)
    samples.assert_same_bits(found, to_bits(mx.word_values(words, format), FP32), words)


@both_formats
@pytest.mark.parametrize("terms", [1, 4, 16])
def test_dot(format, terms):
    rng = np.random.default_rng(0)
    scales = rng.choice([0, 1, 55, 60, 127, 190, 254, 255], (2, 400, 1))
    a, b = scales << 8 | rng.integers(256, size=(2, 400, terms))
    factors = Factors(format, format)
    dot = Dot(factors, terms)
    found = results(dot, [*dot.a, *dot.b], np.c_[a, b], dot.latency)
    samples.assert_same_bits(found, mx_dot(a, b, factors).view(np.uint32), np.c_[a, b])


@pytest.mark.parametrize(
    ("format", "cols", "lanes"),
    [
        (MXFP8, 37, 1),
        (replace(MXFP8, scale_rule="floor"), 3, 4),
        (MXFP8_E5M2, 40, 4),
        (MXFP4, 35, 2),
        pytest.param(MXFP8, 70, 64, marks=pytest.mark.long),
    ],
    ids=str,
)
def test_quantizer(format, cols, lanes):
    given, made = stream(3, cols, lanes), stream(3, cols, lanes, format)
    data = samples.mx_rows(15, cols).reshape(5, 3, cols)
    tiles = Tiles(data, np.full(5, 3), np.array([cols, cols, cols, cols - 1, 1]))
    convert = Elementwise("convert", (None,))
    expected = compute(convert, [tiles], made.tile, BIT_ACCURATE).data.astype(np.uint16)
    valid = np.broadcast_to(np.arange(cols) < tiles.cols[:, None, None], data.shape)

    for patterns in ({"offer": at_random, "accept": at_random(1, longest=60)}, {}):
        dut = unit(convert, (given,), made)
        got = exchange(dut, [(dut.i0, to_beats(tiles, given))], dut.o, 5 * made.beats, **patterns)
        places = [format.bits * lane for lane in range(lanes)]
        words = [(beat >> place) % (1 << format.bits) for beat in got.items for place in places]
        found = np.reshape(words, (5, 3, -1))[..., :cols]
        np.testing.assert_array_equal(found[valid], expected[valid])
    assert got.cycles[-1] - got.cycles[0] == 5 * made.beats - 1
    assert abs(got.cycles[0] - cost.latency(convert, (given,), made)) <= 2
    assert np.isfinite(from_bits(expected, format)).mean() > 0.5
