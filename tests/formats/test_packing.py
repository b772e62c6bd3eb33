import numpy as np
import pytest

from cosmotron.formats.format import BF16, FP16, FP32, FP64
from cosmotron.formats.packing import from_bits, round_to, to_bits
from tests import number_samples as samples


@pytest.mark.parametrize(("format", "nan"), [(FP16, 0x7E00), (BF16, 0x7FC0)], ids=str)
def test_every_code_returns_and_nans_become_canonical(format, nan):
    codes = np.arange(1 << 16, dtype=np.uint16)
    expected = np.where(codes & 0x7FFF > format.infinity_code, nan, codes)
    assert np.array_equal(to_bits(from_bits(codes, format), format), expected)


@pytest.mark.parametrize("format", [FP16, BF16], ids=str)
def test_float64_is_rounded_once_around_every_tie(format):
    codes = np.arange(format.infinity_code)
    below = from_bits(codes, format).astype(np.float64)
    ties = (below + np.append(below[1:], 2.0 ** (format.bias + 1))) / 2
    assert np.array_equal(to_bits(np.nextafter(ties, 0), format), codes)
    assert np.array_equal(to_bits(np.nextafter(ties, np.inf), format), codes + 1)
    assert np.array_equal(to_bits(-ties, format), 0x8000 + codes + codes % 2)


@pytest.mark.parametrize(("format", "narrow"), [(FP16, "f32_to_f16"), (BF16, "f32_to_bf16")])
def test_narrowing_matches_softfloat(format, narrow):
    softfloatpy = pytest.importorskip("softfloatpy")
    narrow = getattr(softfloatpy, narrow)
    values = from_bits(samples.conversion_operands(6000, FP32), FP32)
    values = values[~np.isnan(values)]
    if format == BF16:
        values = values[np.abs(values) >= 2.0**-126]  # the test of ties covers the subnormals
    exact = (narrow(softfloatpy.Float32.from_float(x)) for x in values.tolist())
    expected = np.array([int.from_bytes(x.to_bytes()) for x in exact])
    samples.assert_same_bits(to_bits(values, format), expected, values.view(np.uint32))


def test_scalars_integers_and_fp64():
    assert to_bits(1.0, BF16) == 0x3F80
    assert to_bits(np.array([-2]), FP16).tolist() == [0xC000]
    assert round_to(0.1, FP16).dtype == np.float32
    assert round_to(0.1, FP64) == 0.1
