"""MX quantizing and products against ml_dtypes, gfloat and exact fractions."""

from fractions import Fraction

import gfloat
import gfloat.formats
import ml_dtypes
import numpy as np
import pytest

from cosmotron import CosmotronError, Quantized, dequantize, quantize
from cosmotron.formats.arithmetic import mx_dot
from cosmotron.formats.factors import Factors
from cosmotron.formats.format import FORMATS, MXFP8

DTYPES = {"mxfp8": ml_dtypes.float8_e4m3fn, "mxfp8-e5m2": ml_dtypes.float8_e5m2}
BLOCK_FORMATS = {
    "mxfp8": gfloat.formats.format_info_mxfp8_e4m3,
    "mxfp8-e5m2": gfloat.formats.format_info_mxfp8_e5m2,
}
CODES = np.arange(256, dtype=np.uint8)
both_formats = pytest.mark.parametrize("format", DTYPES)


def values_of(codes, format):
    with np.errstate(invalid="ignore"):
        return codes.view(DTYPES[format]).astype(np.float64)


@both_formats
def test_every_code_under_every_scale(format):
    elements, scales = np.tile(CODES, (256, 1)), np.tile(CODES[:, None], (1, 8))
    factors = CODES.view(ml_dtypes.float8_e8m0fnu).astype(np.float64)
    assert factors[0x00] == 2.0**-127 and np.isnan(factors[0xFF])
    found = dequantize(Quantized(elements, scales, format))
    np.testing.assert_array_equal(found, factors[:, None] * values_of(CODES, format))
    assert np.signbit(found[:255, 0x80]).all()


@both_formats
def test_subnormals_ties_and_their_neighbours_round_as_gfloat_does(format):
    info = BLOCK_FORMATS[format].etype
    finite = values_of(CODES[: FORMATS[format].largest_code + 1], format)
    ties = (finite[:-1] + finite[1:]) / 2
    values = np.concatenate([finite, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    values = np.concatenate([values, -values])
    # Beside the largest element, every value has the scale 1.
    found = quantize(np.stack([values, np.full_like(values, info.max)], axis=1), format)
    assert (found.scales == 127).all()
    expected = gfloat.encode_ndarray(info, gfloat.round_ndarray(info, values))
    np.testing.assert_array_equal(found.elements[:, 0], expected)


@both_formats
def test_the_floor_rule_is_that_of_the_ocp_specification(format):
    rng = np.random.default_rng(0)
    blocks = rng.standard_normal((60, 32)) * 2.0 ** rng.integers(-140, 120, (60, 1))
    info = BLOCK_FORMATS[format]
    expected = [gfloat.quantize_block(info, row, gfloat.compute_scale_amax) for row in blocks]
    np.testing.assert_array_equal(dequantize(quantize(blocks, format, rule="floor")), expected)


@both_formats
def test_rceil_takes_the_smallest_scale_that_clips_nothing(format):
    largest = float(ml_dtypes.finfo(DTYPES[format]).max)
    edges = np.array([largest, np.nextafter(largest, np.inf), np.nextafter(largest, 0), 1, 957])
    peaks = (edges * 2.0 ** np.arange(-100, 100)[:, None]).reshape(-1, 1)
    scales = 2.0 ** (quantize(peaks, format).scales - 127.0)
    assert (peaks <= largest * scales).all() and (peaks > largest * scales / 2).all()


@pytest.mark.parametrize(("rule", "scale", "value"), [("rceil", 129, 960), ("floor", 128, 896)])
def test_a_block_whose_maximum_is_957(rule, scale, value):
    found = quantize([957.0, -957.0, 1.0], rule=rule)
    assert found.scales.tolist() == [scale]
    assert dequantize(found).tolist() == [value, -value, 1]


@pytest.mark.parametrize("axis", [0, 1])
def test_blocks_stay_within_their_rows(axis):
    values = np.outer([1, 2**20], np.arange(40) % 7 + 1.0)
    values[0, 32:] = 0
    turn = np.transpose if axis == 0 else np.asarray
    found = quantize(turn(values), axis=axis)
    assert turn(found.scales).tolist() == [[121, 0], [141, 141]]
    np.testing.assert_array_equal(turn(dequantize(found)), values)


@both_formats
@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_spoils_only_its_block(format, odd):
    found = quantize(np.r_[odd, np.ones(39)], format)
    assert found.scales[0] == 0xFF and not found.elements[:32].any()
    np.testing.assert_array_equal(dequantize(found), np.r_[np.full(32, np.nan), np.ones(8)])


@both_formats
@pytest.mark.parametrize("scales", [(127, 127), (0, 120), (0, 0), (254, 130), (254, 0), (255, 127)])
def test_every_pair_of_codes(format, scales):
    a, b = (CODES.astype(np.uint16) | scale << 8 for scale in scales)
    factor = np.nan if 255 in scales else 2.0 ** (sum(scales) - 254)
    with np.errstate(all="ignore"):
        exact = np.outer(values_of(CODES, format), values_of(CODES, format)) * factor
        expected = exact.astype(np.float32)
    found = mx_dot(a[:, None, None], b[None, :, None], Factors(FORMATS[format], FORMATS[format]))
    np.testing.assert_array_equal(found, expected)


def test_a_block_of_e4m3_products_is_summed_exactly():
    rng = np.random.default_rng(0)
    a, b = rng.choice(CODES[CODES & 0x7F != 0x7F], (2, 200, 32))
    a[:, 16:31], b[:, 16:31] = a[:, :15], b[:, :15] ^ 0x80  # all but two products cancel
    products = values_of(a, "mxfp8") * values_of(b, "mxfp8")
    expected = [np.float32(sum(map(Fraction, row))) for row in products]
    words = (codes.astype(np.uint16) | 127 << 8 for codes in (a, b))
    np.testing.assert_array_equal(mx_dot(*words, Factors(MXFP8, MXFP8)), expected)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: quantize([1.0], "fp16"), "not an MX format"),
        (lambda: quantize([1.0], rule="up"), "unknown scale rule"),
        (lambda: quantize([1.0], axis=1), "no axis 1"),
        (lambda: quantize([1j]), "cannot quantize complex"),
        (lambda: Quantized(CODES.astype(float), CODES[:8]), "elements are float64"),
        (lambda: Quantized(CODES, CODES[:7]), r"need \(8,\)"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(CosmotronError, match=cause):
        call()
