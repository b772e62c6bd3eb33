import numpy as np
import pytest

from cosmotron.errors import CosmotronError
from cosmotron.evaluate import model, reference, traversal
from cosmotron.evaluate.inputs import random_inputs
from cosmotron.evaluate.order import evaluation_order, grid_of

pytestmark = pytest.mark.filterwarnings("error")


def attention(Q, K, V, causal=False):
    scores = Q @ K.swapaxes(1, 2) / np.sqrt(Q.shape[-1])
    if causal:
        scores = np.where(np.tri(scores.shape[1], dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True) @ V


FORMULAS = {
    "gemm": lambda A, B: A @ B,
    "summa": lambda A, B: A @ B,
    "flashattn": attention,
    "flashattn_causal": lambda Q, K, V: attention(Q, K, V, causal=True),
    "trsm": lambda L, B: np.linalg.solve(np.tril(L), B),
    "cholesky": lambda A: np.linalg.cholesky(A),
}
PROBLEMS = [
    ("gemm", {"M": 21, "N": 9, "K": 70}, 3e-7),
    ("gemm", {"M": 1, "N": 10, "K": 1}, 3e-7),
    ("summa", {"M": 5, "N": 9, "K": 3}, 3e-7),
    ("flashattn", {"H": 3, "Sq": 19, "Skv": 70}, 3e-4),
    ("flashattn", {"H": 1, "Sq": 1, "Skv": 1}, 3e-4),
    ("flashattn_causal", {"H": 2, "S": 45}, 3e-4),
    ("trsm", {"N": 22, "R": 7}, 1e-6),
    ("cholesky", {"N": 23}, 1e-6),
    ("cholesky", {"N": 1}, 1e-6),
]


def inputs_of(system):
    inputs = random_inputs(system, np.random.default_rng(1))
    return {name: values.astype(np.float64) for name, values in inputs.items()}


def error(outputs, expected):
    (found,) = outputs.values()
    assert found.shape == expected.shape
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(("name", "sizes", "tolerance"), PROBLEMS)
def test_designs_match_numpy(design, name, sizes, tolerance):
    system = design(name, **sizes)
    inputs = inputs_of(system)
    expected = FORMULAS[name](**inputs)
    assert error(reference(system, inputs), expected) < 1e-13
    assert error(model(system, inputs), expected) < tolerance


@pytest.mark.parametrize(("name", "sizes"), [problem[:2] for problem in PROBLEMS])
def test_cutting_the_work_into_pieces_changes_no_bit(design, monkeypatch, name, sizes):
    system = design(name, **sizes)
    inputs = inputs_of(system)
    whole = model(system, inputs)
    monkeypatch.setattr(traversal, "ELEMENTS_AT_ONCE", 40)
    np.testing.assert_equal(model(system, inputs), whole)


@pytest.mark.parametrize(("name", "matrix"), [("trsm", "L"), ("cholesky", "A")])
def test_the_unused_triangle_does_not_leak(design, name, matrix):
    system = design(name, tile={"N": 4}, N=6)
    inputs = inputs_of(system)
    expected = FORMULAS[name](**inputs)
    inputs[matrix][np.triu_indices(6, 1)] = np.nan
    assert error(model(system, inputs), expected) < 1e-6


def test_very_negative_scores_do_not_zero_a_row(design):
    system = design("flashattn", H=1, Sq=3, Skv=37, D=4)
    inputs = inputs_of(system) | {"Q": np.full((1, 3, 4), 200.0), "K": np.full((1, 37, 4), -200.0)}
    assert error(model(system, inputs), attention(**inputs)) < 1e-5


def test_only_the_model_rounds(spec):
    mapping = {"space": ["i"], "array": [2], "format": "bf16", "output_format": "fp16"}
    system = spec("Y[i,j] = A[i,j] / 3", mapping=mapping)
    inputs = {"A": np.full((5, 5), 1.001)}
    np.testing.assert_allclose(reference(system, inputs)["Y"], 1.001 / 3, rtol=1e-15)
    expected = np.full((5, 5), 1 / 3, np.float16)
    np.testing.assert_array_equal(model(system, inputs)["Y"], expected, strict=True)


def test_nan_is_canonical(spec):
    outputs = model(spec("Y[i,j] = A[i,j]"), {"A": np.full((5, 5), -np.nan)})
    assert (outputs["Y"].view(np.uint32) == 0x7FC00000).all()


def test_filter(fir):
    inputs = inputs_of(system := fir())
    assert error(reference(system, inputs), np.correlate(inputs["X"], inputs["W"])) < 1e-14


def test_alignment_goes_by_anti_diagonals(alignment):
    inputs = inputs_of(system := alignment(30, 20))
    score = np.where(inputs["P"][:, None] == inputs["Q"], 2, -1)
    d = np.maximum(score, 0)
    for i in range(1, 30):
        for j in range(1, 20):
            d[i, j] = max(d[i - 1, j - 1] + score[i, j], 0, d[i - 1, j] - 1, d[i, j - 1] - 1)
    np.testing.assert_array_equal(model(system, inputs)["Y"], d)
    assert len(evaluation_order(grid_of(system)).wavefronts) <= 30 + 20 + 2


def test_a_recurrence_may_run_downward(spec):
    system = spec("s(i,last) = A[i,last]", "s(i,j) = s(i,j+1) + A[i,j]", "Y[i,j] = s(i,j)")
    inputs = inputs_of(system)
    assert error(reference(system, inputs), inputs["A"][:, ::-1].cumsum(1)[:, ::-1]) < 1e-14


def test_the_earlier_output_equation_wins_and_the_rest_is_zero(spec):
    system = spec("Y[i,j] = A[i,j] + 1  if i == j", "Y[j,i] = A[i,j]  if i <= j")
    A = inputs_of(system)["A"]
    np.testing.assert_array_equal(reference(system, {"A": A})["Y"], np.tril(A.T) + np.eye(5))


def test_pad_and_parameters(spec):
    system = spec("Y[i,j] = A[i,j-1] * gain", pad={"A": 7}, params={"gain": 0.5})
    A = inputs_of(system)["A"]
    expected = np.hstack([np.full((5, 1), 7), A[:, :-1]]) / 2
    np.testing.assert_array_equal(model(system, {"A": A})["Y"], expected)


@pytest.mark.parametrize(
    ("inputs", "cause"), [({}, "A is missing"), ({"A": np.ones(5)}, r"A has shape \[5\]")]
)
def test_wrong_inputs_are_refused(spec, inputs, cause):
    with pytest.raises(CosmotronError, match=cause):
        reference(spec("Y[i,j] = A[i,j]"), inputs)


def test_a_problem_too_large_to_evaluate_is_refused(alignment):
    with pytest.raises(CosmotronError, match="too large to evaluate"):
        reference(alignment(10**5, 10**5), {"P": np.ones(10**5), "Q": np.ones(10**5)})


def test_the_short_form_of_a_sum(spec):
    indices = {"i": "N", "j": "N", "k": "N"}
    system = spec("Y[i,j] = sum(k, A[i,k] @ A[k,j])", indices=indices, tile={"N": 2})
    A = inputs_of(system)["A"]
    assert error(reference(system, {"A": A}), A @ A) < 1e-14


def test_fp64_is_modelled_in_float64(spec):
    A = np.full((5, 5), 1.001)
    outputs = model(spec("Y[i,j] = A[i,j] / 3", format="fp64"), {"A": A})
    np.testing.assert_array_equal(outputs["Y"], A / 3, strict=True)
