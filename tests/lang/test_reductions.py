"""The short forms `sum(k, e)`, `max(k, e)` and `min(k, e)`."""

import numpy as np
import pytest

from cosmotron.evaluate import reference
from tests.lang.specs import build, refusal

X = np.random.default_rng(1).normal(size=(5, 6))
ROW, COL = np.indices(X.shape)


def per_row(*equations, **keys):
    return reference(build(*equations, outputs={"Y": ["M"]}, **keys), {"X": X})["Y"]


@pytest.mark.parametrize("name", ["sum", "max", "min"])
def test_over_ragged_tiles(name):
    result = per_row(f"Y[i] = {name}(j, row{name}(X[i,j]))", mapping={"tile": {"M": 2, "N": 4}})
    np.testing.assert_allclose(result, getattr(X, name)(axis=1))


@pytest.mark.parametrize(
    "domain, inside",
    [
        ("j <= i", COL <= ROW),
        ("j > i", COL > ROW),
        ("j < i", COL < ROW),
        ("i - W <= j <= i + 3", (COL >= ROW - 1) & (COL <= ROW + 3)),
        ("j == i + 1", COL == ROW + 1),
        ("j <= 2 * i and i != 1", (COL <= 2 * ROW) & (ROW != 1)),
        ("2 * j <= i + 1", 2 * COL <= ROW + 1),
        ("3 * j >= i + 2", 3 * COL >= ROW + 2),
        ("j // 2 == i // 2", COL // 2 == ROW // 2),
        ("2 * ((7 - j) // 3) > i", 2 * ((7 - COL) // 3) > ROW),
    ],
)
def test_the_domain_bounds_the_sum(domain, inside):
    result = per_row("Y[i] = sum(j, X[i,j])", domain=domain, params={"W": 1})
    np.testing.assert_allclose(result, (X * inside).sum(axis=1))


def test_inside_expressions_and_variables():
    system = build(
        "e(i,j) = exp(X[i,j] - max(j, X[i,j]))",
        "Y[i,j] = e(i,j) / sum(j, e(i,j)) + min(i, X[i,j]) * sum(i, 1)",
    )
    expected = np.exp(X) / np.exp(X).sum(axis=1, keepdims=True) + X.min(axis=0) * 5
    np.testing.assert_allclose(reference(system, {"X": X})["Y"], expected)


@pytest.mark.parametrize(
    "domain, inside",
    [
        (None, lambda i, j, k: True),
        ("k <= j <= i", lambda i, j, k: k <= j <= i),
        ("k <= i and k <= j", lambda i, j, k: k <= min(i, j)),
        ("j < k <= i + 2", lambda i, j, k: j < k <= i + 2),
    ],
)
@pytest.mark.parametrize("order", ["jk", "kj"])
def test_nested(domain, inside, order):
    result = per_row(
        f"Y[i] = sum({order[0]}, sum({order[1]}, X[i,j] * X[0,k]))",
        indices={"i": "M", "j": "N", "k": "N"},
        domain=domain,
    )
    weights = np.fromfunction(np.vectorize(inside), (5, 6, 6))
    np.testing.assert_allclose(result, np.einsum("ijk,ij,k->i", weights, X, X[0]))


def test_an_index_may_be_both_free_and_reduced():
    system = build("Y[i,j] = sum(i, X[i,j] * sum(j, X[i,j]))")
    expected = np.broadcast_to(X.sum(axis=1) @ X, X.shape)
    np.testing.assert_allclose(reference(system, {"X": X})["Y"], expected)


def test_siblings_over_different_indices():
    indices = {"i": "M", "j": "N", "k": "N"}
    result = per_row("Y[i] = sum(j, X[i,j]) / max(k, X[i,k])", indices=indices)
    np.testing.assert_allclose(result, X.sum(axis=1) / X.max(axis=1))


@pytest.mark.parametrize(
    "equation, keys, words",
    [
        ("sum(jj, X[i,j])", {}, "Did you mean 'j'"),
        ("sum(X[i,j])", {}, "rowsum"),
        ("max(i, 3)", {}, "does not depend on i"),
        ("sum(j, X[i,j])  if j < 3", {}, "cannot restrict"),
        ("sum(j, X[i,j])", {"domain": "j % 2 == 0"}, "unbroken range"),
        ("sum(j, X[i,j])", {"domain": "j != i"}, "unbroken range"),
        ("rowsum(sum(j, X[i,j]))", {"mapping": {"tile": {"N": 4}}}, "sum(j, rowsum(...))"),
    ],
)
def test_refusals(equation, keys, words):
    assert words in str(refusal(per_row, f"Y[i] = {equation}", **keys))
