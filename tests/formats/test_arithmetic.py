import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from cosmotron.formats.arithmetic import dot, fused_sum, row_dots, row_max
from cosmotron.formats.format import BF16, FP16, FP32
from cosmotron.formats.packing import from_bits, round_to, to_bits
from cosmotron.ops.number_systems import BIT_ACCURATE
from tests import number_samples as samples

DATA = Path(__file__).parents[3] / "shared" / "data"
INF, NAN = math.inf, math.nan


def same(actual, expected):
    return np.array_equal(actual.view(np.uint32), to_bits(expected, FP32))


def relative_error(actual, exact):
    return np.linalg.norm(actual - exact) / np.linalg.norm(exact)


def load(name):
    if not (DATA / name).exists():
        pytest.skip(f"needs {name} in ../shared/data")
    return np.load(DATA / name)


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "div", "sqrt", "ceil", "lt", "le", "eq", "ne"]
)
def test_matches_softfloat(name):
    softfloatpy = pytest.importorskip("softfloatpy")
    composed = {
        "ceil": lambda x: softfloatpy.f32_round_to_int(x, softfloatpy.RoundingMode.MAX),
        "ne": lambda a, b: not softfloatpy.f32_eq(a, b),
    }
    operator = composed.get(name) or getattr(softfloatpy, f"f32_{name}")
    rows = samples.operands(name, 12_000)
    results = [
        operator(*(softfloatpy.Float32.from_bytes(bits.to_bytes(4)) for bits in row))
        for row in rows.tolist()
    ]
    expected = to_bits([x if isinstance(x, bool) else x.to_float() for x in results], FP32)
    samples.assert_same_bits(samples.elementwise_bits(name, rows), expected, rows)


@pytest.mark.parametrize(
    ("name", "operands", "expected"),
    [
        ("max", (-0.0, 0.0), 0.0),
        ("max", (0.0, -0.0), 0.0),
        ("max", (INF, NAN), NAN),
        ("min", (0.0, -0.0), -0.0),
        ("min", (NAN, -INF), NAN),
        ("neg", (NAN,), NAN),
        ("abs", (-0.0,), 0.0),
        ("where", (-0.0, 1, 2), 2),
        ("where", (NAN, 1, 2), 1),
        ("ldexp", (3, -1.9), 1.5),
        ("ldexp", (3, -150), 2.0**-148),
        ("ldexp", (-3e38, -INF), -0.0),
        ("ldexp", (2.0**-149, 1e30), INF),
        ("ldexp", (0, INF), 0.0),
        ("ldexp", (INF, -INF), INF),
        ("ldexp", (0, NAN), NAN),
        ("exp2", (-INF,), 0.0),
        ("exp2", (INF,), INF),
        ("exp2", (NAN,), NAN),
    ],
)
def test_special_cases(name, operands, expected):
    assert same(BIT_ACCURATE.elementwise[name](*operands), expected)


def exponent(value, format):
    return max(math.frexp(value)[1] - 1, 1 - format.bias)


def documented_sum(terms, fraction_bits):
    """The rule of docs/numbers.md in exact arithmetic, on pairs of a value and an exponent."""
    if not all(math.isfinite(value) for value, _ in terms):
        return sum(value for value, _ in terms)
    unit = Fraction(2) ** (max((e for value, e in terms if value), default=0) - fraction_bits)
    return float(sum(math.trunc(Fraction(value) / unit) for value, _ in terms) * unit)


@pytest.mark.parametrize(("format", "fraction_bits"), [(FP16, 25), (BF16, 25), (FP32, 32)], ids=str)
@pytest.mark.parametrize("terms", [1, 8])
def test_dot_follows_its_rule(format, fraction_bits, terms):
    a, b = (from_bits(bits, format) for bits in samples.dot_operands(600, terms, format))
    expected = [
        documented_sum(
            [(x * y, exponent(x, format) + exponent(y, format)) for x, y in row], fraction_bits
        )
        for row in np.stack([a, b], axis=-1).tolist()
    ]
    assert same(dot(a, b, format), expected)


def test_dot_broadcasts_in_blocks():
    rng = np.random.default_rng(0)
    a, b = (round_to(rng.normal(size=shape), FP16) for shape in [(3, 70, 1, 16), (3, 1, 90, 16)])
    expected = [[dot(row, b[h, 0], FP16) for row in a[h]] for h in range(3)]
    assert same(dot(a, b, FP16), expected)


def test_fused_sum_follows_its_rule_in_any_order_and_padding():
    x = from_bits(samples.cancelling_rows(600, 9, FP32, 1), FP32)
    expected = [documented_sum([(v, exponent(v, FP32)) for v in row], 32) for row in x.tolist()]
    assert same(fused_sum(x), expected)
    assert same(fused_sum(np.pad(x, [(0, 0), (2, 5)])[:, ::-1]), expected)


def test_row_max():
    rows = [[-0.0, 0.0], [0.0, -0.0], [-0.0, -1], [-1, -2], [NAN, INF], [-INF, -INF]]
    assert same(row_max(rows), [0.0, 0.0, -0.0, -1, NAN, -INF])


def test_dot_is_as_accurate_as_an_h100():
    a, b, c = (load("h100_dot_fp16.npz")[name] for name in "abc")
    exact = (a.astype(np.float64) * b).sum(axis=-1) + c
    assert relative_error(BIT_ACCURATE.elementwise["add"](dot(a, b, FP16), c), exact) <= 4.8e-8


def test_gemm_of_16_term_groups_is_accurate():
    a, b = (load("gpt2_gemm.npz")[name] for name in "AB")
    total = np.float32(0)
    for k in range(0, len(b), 16):
        total = total + dot(a[:, None, k : k + 16], b[k : k + 16].T, FP16)
    assert relative_error(total, a.astype(np.float64) @ b.astype(np.float64)) <= 5e-7


@pytest.mark.parametrize("terms", [1, 5, 16, 40])
def test_dots_of_many_rows_have_the_bits_of_single_ones(terms):
    operands = (from_bits(x, FP16) for x in samples.dot_operands(600, terms, FP16))
    a, b = (np.nan_to_num(x[:600], posinf=65504, neginf=0).reshape(-1, 6, terms) for x in operands)
    a[0], b[0], a[1] = 65504, 65504, 0
    assert same(row_dots(a, b, FP16), dot(a[:, :, None], b[:, None], FP16))
