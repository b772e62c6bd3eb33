"""Seeded operands for the arithmetic tests, as bit patterns, rich in the hard cases."""

import itertools

import numpy as np

from cosmotron.formats.factors import Factors
from cosmotron.formats.format import (
    BF16,
    FORMATS,
    FP8,
    FP8_E5M2,
    FP16,
    FP32,
    INT4,
    INT8,
    INT32,
    UINT4,
    UINT8,
    integer_format,
)
from cosmotron.formats.packing import from_bits, nan_bits, to_bits
from cosmotron.ops.elementwise import ELEMENTWISE
from cosmotron.ops.number_systems import BIT_ACCURATE, WITH_INTEGERS

HARDWARE_FORMATS = (FP16, BF16, FP32)
_THROUGH_FP32 = (FP8, FP8_E5M2, INT4, UINT4, INT8, UINT8, INT32)
CONVERSIONS = [
    *itertools.product(HARDWARE_FORMATS, repeat=2),
    *((format, FP32) for format in _THROUGH_FP32),
    *((FP32, format) for format in _THROUGH_FP32),
    *itertools.permutations((INT4, UINT8, INT32), 2),
    (INT8, UINT8),
    (INT32, integer_format(10)),
]
MIXED_FACTORS = [
    Factors(*(FORMATS.get(name) or integer_format(int(name[3:])) for name in pair.split()))
    for pair in (
        *("fp16 int4", "uint8 fp16", "bf16 int9", "fp16 int12", "int20 fp16", "fp16 bf16"),
        *("fp8 fp8", "fp8 fp8-e5m2", "fp8 uint4", "bf16 fp8", "fp32 fp8-e5m2"),
        *("fp16 mxfp4", "bf16 mxfp8", "mxfp8-e5m2 fp16", "mxfp8 mxfp4", "mxfp4 mxfp4"),
        *("mxfp8 int8", "uint8 int8", "int4 uint4", "int10 int10", "int32 int32"),
    )
]
FLOAT_OPERATORS = [name for name, row in ELEMENTWISE.items() if row.fp32]
INTEGER_OPERATORS = [name for name, row in ELEMENTWISE.items() if row.int32]


def edges(format=FP32):
    one, hidden = format.bias << format.fraction_bits, 1 << format.fraction_bits
    infinity = format.infinity_code
    magnitudes = [0, 1, 3, hidden - 1, hidden, one - hidden, one - 1, one, one + 1]
    magnitudes += [one + hidden // 2, infinity - 1, infinity, infinity + 1, nan_bits(format)]
    return np.array([m | s << format.bits - 1 for m in magnitudes for s in (0, 1)], np.uint32)


def patterns(rng, shape, format=FP32, *, centre=None, spread=None):
    """Any bit patterns, or finite ones with exponent fields near `centre`.

    Many fractions end in a run of zeros or ones, which makes ties and long carries.
    """
    fraction = rng.integers(1 << format.fraction_bits, size=shape)
    run = (1 << rng.integers(format.fraction_bits + 1, size=shape)) - 1
    fraction = np.choose(rng.integers(3, size=shape), [fraction, fraction & ~run, fraction | run])
    fields = 1 << format.exponent_bits
    if centre is None:
        field = rng.integers(fields, size=shape)
    else:
        field = np.clip(centre + rng.integers(-spread, spread + 1, size=shape), 0, fields - 2)
    sign = rng.integers(2, size=shape)
    return (sign << format.bits - 1 | field << format.fraction_bits | fraction).astype(np.uint32)


def operands(name, count):
    """Rows of operands: every pair of edge values, then about `count` random ones."""
    rng = np.random.default_rng(1)
    arity = len(ELEMENTWISE[name].arguments)
    shape = (count // 6, arity)
    pairs = np.array(list(itertools.product(edges(), repeat=min(arity, 2))))
    close = patterns(rng, (shape[0], 1)) ^ rng.integers(8, size=shape, dtype=np.uint32)
    close ^= rng.integers(2, size=shape, dtype=np.uint32) << 31
    # Products, quotients and scalings of these straddle the ends of the range.
    extreme = patterns(rng, shape, centre=FP32.bias, spread=12)
    extreme[:, 0] = patterns(rng, shape[0], centre=rng.choice([4, 250], shape[0]), spread=8)
    powers = patterns(rng, shape)
    powers[:, -1] = to_bits(rng.uniform(-1, 1, shape[0]) * ELEMENTWISE[name].test_range, FP32)
    groups = [
        pairs if arity < 3 else np.c_[pairs, pairs[::-1, 1]],
        patterns(rng, shape),
        patterns(rng, shape, centre=FP32.bias, spread=26),
        patterns(rng, shape, centre=rng.choice([0, 128, 254], (shape[0], 1)), spread=2),
        close,
        extreme,
        powers,
    ]
    return np.concatenate(groups)


def rows(count, terms, format, seed):
    """Rows of terms at one scale or at many, with some zeros, infinities and NaNs."""
    rng = np.random.default_rng(seed)
    shape = (count, terms)
    centre = rng.choice([0, format.bias // 2, format.bias, 2 * format.bias], (count, 1))
    narrow, wide = (patterns(rng, shape, format, centre=centre, spread=s) for s in (2, 20))
    values = np.where(rng.random((count, 1)) < 0.5, narrow, wide)
    values[rng.random(shape) < rng.choice([0, 0, 0.3, 0.95], (count, 1))] &= 1 << format.bits - 1
    odd = rng.random(shape) < rng.choice([0, 0, 0, 2 / terms], (count, 1))
    return np.where(odd, rng.choice(edges(format), shape), values)


def cancelling_rows(count, terms, format, seed):
    """Like `rows`, but in every fourth row the second half negates the first."""
    values, half = rows(count, terms, format, seed), terms // 2
    values[::4, half : 2 * half] = values[::4, :half] ^ 1 << format.bits - 1
    return values


def dot_operands(count, terms, format):
    a, b, half = cancelling_rows(count, terms, format, 1), rows(count, terms, format, 2), terms // 2
    b[::4, half : 2 * half] = b[::4, :half]
    return a, b


def mixed_dot_case(count, terms, factors):
    """Any bit patterns on both sides, with one scale to a row, and the model's results."""
    rng, formats, sides = np.random.default_rng(1), (factors.a, factors.b), []
    for format in formats:
        codes = rng.integers(1 << format.stored_bits, size=(count, terms))
        if format in HARDWARE_FORMATS:
            codes = rows(count, terms, format, len(sides))
        scales = rng.choice([0, 60, 120, 127, 190, 254, 255], (count, 1)) * format.is_scaled
        sides.append(scales << format.stored_bits | codes)
    with np.errstate(all="ignore"):
        a, b = (
            np.float64(bits if format.is_scaled else from_bits(bits, format))[:, None]
            for bits, format in zip(sides, formats, strict=True)
        )
        sums = WITH_INTEGERS.products(a, b, terms, factors).ravel()
    return *sides, to_bits(sums, INT32 if factors.is_integer else FP32)


def conversion_operands(count, source, target=FP16):
    rng = np.random.default_rng(1)
    if source.bits <= 8:
        return np.arange(1 << source.bits)
    if source.is_integer:
        return to_bits(integers(count, source.bits), source)
    if target.is_integer or target.bits == 8:
        # Whole numbers, halves and their neighbours, from below the least to past the largest.
        centre = source.bias + rng.integers(-18, 34 if target.bits > 8 else 18, count)
        limits = np.add.outer([target.lowest, 0, target.largest], np.arange(-6, 7) / 4).ravel()
        near = patterns(rng, count, source, centre=centre, spread=1)
        return np.concatenate([edges(source), to_bits(limits, source), near])
    # Around the largest fp16, its subnormals, and the source's own subnormals.
    centre = rng.choice([source.bias + 15, source.bias - 20, 0], count // 2)
    near = patterns(rng, count // 2, source, centre=centre, spread=6)
    return np.concatenate([edges(source), patterns(rng, count // 2, source), near])


def integers(count, bits):
    rng = np.random.default_rng(1)
    limit = 1 << bits - 1
    values = rng.integers(-limit, limit, count) >> rng.integers(bits, size=count)
    return np.concatenate([[0, -1, -limit, limit - 1], values])


def elementwise_bits(name, operand_rows):
    return BIT_ACCURATE.elementwise[name](*from_bits(operand_rows, FP32).T).view(np.uint32)


def integer_case(name, count):
    """Rows of INT32 operands, every combination of a few edge values first, and their results."""
    arity = len(ELEMENTWISE[name].arguments)
    corners = list(itertools.product([0, 1, -1, -(1 << 31), (1 << 31) - 1], repeat=arity))
    operand_rows = np.r_[corners, integers(count * arity, 32)[4:].reshape(count, arity)]
    operand_rows[-count // 2 :, -1] %= 40  # as distances of shifts are
    results = WITH_INTEGERS.operator(name, INT32)(*operand_rows.T)
    return operand_rows, results.astype(np.int32).view(np.uint32)


def converted_bits(bits, source, target):
    return bits if source == target else to_bits(from_bits(bits, source), target)


def assert_same_bits(actual, expected, inputs):
    assert len(actual) == len(expected)
    wrong = np.flatnonzero(np.asarray(actual) != expected)
    if len(wrong):
        first = wrong[0]
        given = " ".join(f"{int(x):#x}" for x in np.ravel(inputs[first]))
        raise AssertionError(
            f"{len(wrong)} differ; {given} gives {actual[first]:#x}, not {expected[first]:#x}"
        )


def mx_rows(count, length):
    """FP32 rows that test a quantizer: many ties, and every range from subnormal to infinite."""
    rng = np.random.default_rng(0)
    peaks = np.resize([0, -130, -145, 120, 9, -120, 30], (count, 1))
    exponents = peaks - rng.integers(0, rng.choice([2, 36], (count, 1)), (count, length))
    values = np.ldexp(rng.integers(-64, 65, (count, length)), exponents).astype(np.float32)
    values = np.nextafter(values, values * rng.choice([0, 1, 1, 1.5], values.shape).astype("f"))
    values[1, 0], values[2, -1], values[5], values[7, 0] = np.nan, -np.inf, 0, 3.4e38
    return values
