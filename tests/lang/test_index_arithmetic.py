"""Division by constants, the array's extent, and abbreviations."""

import itertools
import random

import numpy as np
import pytest

from cosmotron.evaluate import reference
from cosmotron.evaluate.demand import check_demand
from cosmotron.poly.affine import Affine
from tests.lang.specs import build, refusal

X = np.random.default_rng(0).normal(size=(5, 6))
ROW, COL = np.indices(X.shape)
SIZES = {"M": 5, "N": 6, "G": 2}


@pytest.mark.parametrize(
    ("value", "expected", "fixed"),
    [
        ("X[i // G, j % 4]", X[ROW // 2, COL % 4], "G"),
        ("X[i, (j - i) % N]", X[ROW, (COL - ROW) % 6], "N"),
        ("X[(i + 1) % (last(i) + 1), j]", np.roll(X, -1, axis=0), "M"),
        ("X[i, G * (j // 2)]", X[ROW, COL // 2 * 2], "G"),
        ("X[i % array(i), j % array(j)]", X[ROW % 3, 0], ""),
        ("X[i, j // max(G, array(i))]", X[ROW, COL // 3], "G"),
        ("X[i,j]  if (i + j) % G == 1", X * ((ROW + COL) % 2), "G"),
        ("X[i,j] * N * G + j % G", X * 12 + COL % 2, "G"),
    ],
)
def test_meaning_and_the_sizes_that_it_fixes(value, expected, fixed):
    system = build(f"Y[i,j] = {value}", sizes=SIZES, mapping={"array": 3})
    np.testing.assert_allclose(reference(system, {"X": X})["Y"], expected)
    assert "".join(name for name, size in system.sizes.items() if size.fixed) == fixed


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("X[i // W, j]", "by W, which is known only at run time"),
        ("X[i % j, j]", "by j, which is known only at run time"),
        ("X[i // (G - 2), j]", "cannot divide an index by 0"),
        ("X[i * W, j]", "is not affine"),
        ("X[min(i, 2), j]", "takes only constants"),
        ("X[i % array(M), j]", "'M' is not an index"),
        ("X[i % array(), j]", "array takes one index"),
        ("X[i,j] % 2", "is for integers"),
    ],
)
def test_what_cannot_be_built_is_refused(value, cause):
    assert cause in refusal(build, f"Y[i,j] = {value}", sizes=SIZES, params={"W": 2}).cause


@pytest.mark.parametrize("subscript", ["j + 3 * (j % 4 // 3)", "j - j % 3 * 2", "(i + j) % 7"])
def test_a_read_outside_is_found_away_from_the_corners(subscript):
    system = build(f"Y[i,j] = X[i, {subscript}]")
    assert "reads outside X" in refusal(check_demand, system).cause


def test_a_skew_does_not_hand_its_tile_on():
    system = build("Y[i,j] = X[i, j - j % 2 + (i + j) % 2] * 1", mapping={"tile": {"N": 3}})
    assert (system.sizes["M"].tile, system.sizes["N"].tile) == (1, 3)


def test_dropping_floors_that_cannot_carry_keeps_the_value():
    rng, dropped = random.Random(0), 0
    for _ in range(200):
        factors = {name: rng.choice([-4, -1, 1, 2, 4, 6, 12]) for name in "abc"}
        inner = Affine.sum(factors.items(), rng.randint(-3, 3)) // rng.choice([2, 3, 4, 12])
        value = (inner + Affine.of("b") * rng.randint(0, 1)) // rng.choice([1, 2])
        extents = {"b": rng.randint(1, 3), "c": rng.randint(1, 4)}
        simpler = value.within(extents)
        dropped += simpler.symbols < value.symbols
        for at in itertools.product(range(-5, 6), *map(range, extents.values())):
            point = dict(zip("abc", at, strict=True))
            assert simpler.evaluate(point) == value.evaluate(point)
    assert dropped > 20


def test_abbreviations_stand_for_integers_conditions_and_tiles():
    system = build(
        "let next = (j + 1) % N",
        "let upper = i < next  # a condition",
        "let x = X[i,next] - 1",
        "let(i,j) = x * x",
        "Y[i,j] = let(i,j)  if upper",
    )
    expected = (np.roll(X, -1, axis=1) - 1) ** 2 * (ROW < (COL + 1) % 6)
    np.testing.assert_allclose(reference(system, {"X": X})["Y"], expected)


DOUBLING = ["let t0 = 1", *(f"let t{n + 1} = t{n} + t{n}" for n in range(40))]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["let N = 2"], "'N' is already a size"),
        (["let t = 1", "let t = 2"], "already an abbreviation"),
        (["let t = t + 1"], "unknown name 't'"),
        (["let t ="], "ends too early"),
        (DOUBLING, "too large"),
    ],
)
def test_a_bad_abbreviation_is_refused(lines, cause):
    assert cause in refusal(build, *lines, "Y[i,j] = X[i,j] * t").cause


def test_a_variable_may_have_the_name_of_a_new_function():
    keys = {"inputs": {"X": ["M"]}, "outputs": {"Y": ["M"]}, "indices": {"i": "M"}}
    lines = ["array(i) = X[i]", "relu(i) = relu(array(i) + 1)", "Y[i] = relu(i) * 2"]
    found = reference(build(*lines, **keys), {"X": X[:, 0]})["Y"]
    np.testing.assert_allclose(found, (X[:, 0] + 1).clip(0) * 2)
