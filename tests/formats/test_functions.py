"""The approximated functions keep the errors and the exact results of docs/numbers.md."""

import numpy as np
import pytest
from scipy import special

import cosmotron
from cosmotron.formats.format import FP32
from cosmotron.formats.packing import to_bits
from cosmotron.lang.load import system_from_document
from cosmotron.ops.number_systems import BIT_ACCURATE

INF, NAN = np.inf, np.nan
HARDWARE = BIT_ACCURATE.elementwise


def numbers(low, high, stride=1):
    """Every `stride`th FP32 number from `low` up to `high`."""
    start, stop = np.float32([low, high]).view(np.uint32)
    return np.arange(start, stop, stride, dtype=np.uint32).view(np.float32)


POSITIVE = np.concatenate(
    [
        numbers(2.0**-149, 2.0**-137),
        numbers(2.0**-149, INF, 10007),
        numbers(2.0**-12, 8, 307),
        numbers(0.996, 1.004),
    ]
)


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual.view(np.uint32), to_bits(np.asarray(expected), FP32))


@pytest.mark.parametrize(
    ("name", "exact", "bound"),
    [("log", np.log, 3.3e-7), ("log2", np.log2, 3.3e-7), ("erf", special.erf, 2.2e-7)],
)
def test_relative_error(name, exact, bound):
    expected = exact(POSITIVE.astype(np.float64))
    np.testing.assert_allclose(HARDWARE[name](POSITIVE), expected, rtol=bound, atol=2.0**-149)


def test_exp2_is_exact_at_integers_and_close_between():
    whole = np.arange(-300, 300)
    assert_same(HARDWARE["exp2"](whole), np.exp2(whole))
    x = np.float32(np.r_[np.linspace(-126, 127.99, 500_000), np.linspace(-1, 1, 500_000)])
    np.testing.assert_allclose(HARDWARE["exp2"](x), np.exp2(np.float64(x)), rtol=1.1e-6)


@pytest.mark.parametrize("name", ["log", "log2"])
def test_special_logarithms(name):
    x = [1, 0.0, -0.0, INF, -INF, -1, -(2.0**-149), NAN]
    assert_same(HARDWARE[name](x), [0.0, -INF, -INF, INF, NAN, NAN, NAN, NAN])


def test_log2_is_exact_at_powers_of_two():
    whole = np.arange(-149.0, 128)
    assert_same(HARDWARE["log2"](np.exp2(whole)), whole)


def test_erf_is_odd_and_ends_at_one():
    erf = HARDWARE["erf"]
    assert_same(erf(-POSITIVE), -erf(POSITIVE))
    assert_same(erf([0.0, -0.0, INF, -INF, NAN]), [0.0, -0.0, 1, -1, NAN])
    assert erf(numbers(3, 4, 5)).max() == 1
    assert (erf(POSITIVE[POSITIVE >= 4]) == 1).all()


def test_round_takes_ties_to_even_and_keeps_the_sign():
    x = [0.5, -0.5, 0.50000006, 1.5, 2.5, -3.5, 8388607.5, INF, NAN]
    assert_same(HARDWARE["round"](x), [0.0, -0.0, 1, 2, 2, -4, 8388608, INF, NAN])


def gelu_erf(x):
    spec = {
        "name": "activation",
        "sizes": {"N": len(x)},
        "indices": {"i": "N"},
        "inputs": {"X": ["N"]},
        "outputs": {"Y": ["N"]},
        "recurrences": "Y[i] = gelu_erf(X[i])",
        "mapping": {"space": ["i"], "array": [1], "format": "fp32", "tile": {"N": 256}},
    }
    return cosmotron.run(system_from_document(spec), {"X": x}, on="model").outputs["Y"]


def test_exact_gelu():
    x = np.r_[numbers(2.0**-149, INF, 100003), numbers(0.25, 8, 1009)]
    above, below = gelu_erf(x), gelu_erf(-x)
    wide = np.float64(x)
    np.testing.assert_allclose(above, wide * special.ndtr(wide), rtol=4e-7, atol=2.0**-149)
    np.testing.assert_allclose(below, -wide * special.ndtr(-wide), rtol=0, atol=2e-7)
    far = x >= 5.66
    assert_same(above[far], x[far])
    assert_same(below[far], np.full(far.sum(), -0.0))
