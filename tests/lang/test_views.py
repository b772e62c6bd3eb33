"""`for_each` and `views`: what they mean, and what is refused."""

import numpy as np
import pytest

import cosmotron
from cosmotron.evaluate.random_tables import random_problem
from tests.lang.specs import build, refusal

VIEW_OF_Y = "B[m < M, n < N] = Y[sum_before(M) + m, n]"


def segments(*views, sizes=(), equation="B[i,j] = 2 * A[i,j]", **keys):
    """Doubles pieces of X, of lengths from the table `rows`."""
    return build(
        equation,
        **{
            "sizes": {"G": 3, "T": 9, "N": 4, "M": "rows[g]", **dict(sizes)},
            "inputs": {"X": ["T", "N"], "rows": ["G"], "picks": ["G", "T"]},
            "outputs": {"Y": ["T", "N"]},
            "for_each": {"g": "G"},
            "views": "\n".join(views),
            **keys,
        },
    )


@pytest.fixture
def given():
    picks = np.array([np.random.default_rng(seed).permutation(9) for seed in range(3)])
    return {"X": np.arange(36.0).reshape(9, 4), "rows": np.array([2, 0, 5]), "picks": picks}


@pytest.mark.parametrize(
    ("view", "rows"),
    [
        ("X[sum_before(M) + m, n]", lambda picks: range(7)),
        ("X[g + m, n]", lambda picks: [0, 1, 2, 3, 4, 5, 6]),
        ("X[2 * m, n]", lambda picks: [0, 2, 0, 2, 4, 6, 8]),
        ("X[picks[g, 0], n]", lambda picks: [picks[0, 0]] * 2 + [picks[2, 0]] * 5),
        ("X[picks[g, 1 + m], n]", lambda picks: [*picks[0, 1:3], *picks[2, 1:6]]),
    ],
)
@pytest.mark.parametrize("target", ["reference", "model"])
def test_a_view_picks_rows(given, view, rows, target):
    system = segments(f"A[m < M, n < N] = {view}", VIEW_OF_Y)
    result = cosmotron.run(system, given, on=target).outputs["Y"]
    np.testing.assert_array_equal(result[:7], 2 * given["X"][list(rows(given["picks"]))])
    assert not result[7:].any()


def test_a_view_that_outgrows_its_page_table_is_named(given):
    system = segments("A[m < M, n < N] = X[picks[g, 6 + m], n]", VIEW_OF_Y)
    cause = refusal(cosmotron.run, system, given, on="reference").cause
    assert "at g = 2, the view A ends at 11 in the pages that a row of picks lists" in cause


def test_lengths_from_offsets_with_two_counters():
    system = build(
        "total(i) = rowsum(piece[i]) if i == 0",
        "total(i) = total(i-1) + rowsum(piece[i])",
        "cell[0] = total(last)",
        sizes={"R": 2, "G": 3, "E": "G + 1", "T": 9, "M": "ends[g + 1] - ends[g]"},
        inputs={"X": ["R", "T"], "ends": ["E"]},
        outputs={"Y": ["R", "G"]},
        for_each={"r": "R", "g": "G"},
        views="piece[t < M] = X[r, ends[g] + t]\ncell[c < 1] = Y[r, g + c]",
        indices={"i": "M"},
        mapping={"tile": {"M": 2}},
    )
    inputs = {"X": np.arange(18.0).reshape(2, 9), "ends": np.array([1, 4, 4, 9])}
    sums = cosmotron.run(system, inputs, out={"Y": np.full((2, 3), np.nan)}).outputs["Y"]
    assert sums.tolist() == [[6, 0, 30], [33, 0, 75]]
    drawn = random_problem(system, np.random.default_rng(0))
    assert (np.diff(drawn["ends"]) >= 0).all() and np.diff(drawn["ends"]).any()


@pytest.mark.parametrize(
    ("table", "values", "fault"),
    [
        ("rows", [2, -1, 5], "at g = 1, size M is -1"),
        ("rows", [2, 3, 5], "at g = 2, the view B ends at 10 in axis 0 of Y, of length 9"),
        ("rows", [2, 0.5, 5], "not whole numbers"),
        ("picks", np.full((3, 9), 9), "at g = 0, picks[0,0] is 9, but X has pages 0 to 8"),
    ],
)
def test_a_bad_table_is_named(given, table, values, fault):
    system = segments("A[m < M, n < N] = X[picks[g, m], n]", VIEW_OF_Y)
    inputs = given | {table: np.array(values)}
    assert fault in refusal(cosmotron.run, system, inputs, on="reference").cause


@pytest.mark.parametrize(
    ("view", "changes", "cause"),
    [
        ("A[m, n] = X[m, n]", {}, "expected an axis and its size"),
        ("A[m < Q, n < N] = X[m, n]", {}, "expected a size"),
        ("A[g < M, n < N] = X[g, n]", {}, "'g' is taken"),
        ("X[m < M, n < N] = X[m, n]", {}, "'X' is taken"),
        ("A[m < M, n < N] = Z[m, n]", {}, "unknown tensor 'Z'"),
        ("A[m < M, n < N] = X[m]", {}, "X has rank 2"),
        ("A[m < M, n < N] = X[m + i, n]", {}, "unknown size or counter 'i'"),
        ("A[m < M, n < N] = X[m * g, n]", {}, "not affine"),
        ("A[m < M, n < N] = X[T - m, n]", {}, "run forward"),
        ("A[m < M, n < N] = X[n, m]", {}, "last axis"),
        ("A[m < M, n < N] = X[m, n] if g > 0", {}, "no condition"),
        ("A[m < M, n < N] = X[picks[m, g], n]", {}, "read in order"),
        ("A[m < M, n < N] = X[picks[g, m] + 1, n]", {}, "whole subscript"),
        ("A[m < M, n < N] = X[picks[g, m // 0], n]", {}, "at least one element"),
        (
            "A[m < M, n < N] = X[picks[g, n // 3], n % 3]",
            {"mapping": {"tile": {"N": 2}}},
            "cross the pages",
        ),
        ("A[m < M, n < N] = X[m, n]", {"equation": "B[i,j] = rows[i]"}, "table of integers"),
        ("A[m < M, n < N] = X[m, n]", {"equation": "B[:,j] = A[:,j]"}, "equations fix it"),
        ("A[m < M, n < N] = X[m, n]", {"equation": "Y[i,j] = A[i,j]"}, "has a view"),
        ("A[m < M, n < N] = X[m, n]", {"sizes": {"M": "rows[M]"}}, "in a circle"),
        ("A[m < M, n < N] = X[m, n]", {"sizes": {"T": "M + 1"}}, "only a view can have it"),
        ("C[m < M, n < N] = Y[0, n]", {}, "overlap in the output"),
    ],
)
def test_refusals(view, changes, cause):
    assert cause in refusal(segments, view, VIEW_OF_Y, **changes).cause


def test_counters_need_views():
    assert "needs views" in refusal(build, "Y[i,j] = X[i,j]", for_each={"g": "M"}).cause
