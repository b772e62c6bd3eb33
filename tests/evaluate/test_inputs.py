import numpy as np
import pytest

from cosmotron.evaluate.generators import GENERATORS
from cosmotron.evaluate.inputs import generator_names, random_inputs, random_sizes


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("gemm", {"A": "normal", "B": "normal"}),
        ("flashattn_causal", {"Q": "normal", "K": "normal", "V": "normal"}),
        ("trsm", {"L": "dominant", "B": "normal"}),
        ("cholesky", {"A": "spd"}),
    ],
)
def test_default_generators_suit_the_operators(design, name, expected):
    assert generator_names(design(name)) == expected


def test_defaults_for_elementwise_operators(spec, alignment):
    assert generator_names(alignment(3, 3)) == {"P": "integers", "Q": "integers"}
    inputs = {"A": ["N", "N"], "B": ["N"], "C": ["N"]}
    system = spec("Y[i,j] = A[i,j] / B[j] + sqrt(C[j])", inputs=inputs)
    assert generator_names(system) == {"A": "normal", "B": "positive", "C": "positive"}


def test_the_spec_chooses_and_values_fit_the_format(spec):
    system = spec("Y[i,j] = A[i,j]", test={"A": "spd"}, format="fp16")
    A = random_inputs(system, np.random.default_rng(0))["A"]
    np.testing.assert_array_equal(A, A.T.astype(np.float16))
    assert np.linalg.eigvalsh(A).min() > 0.5


@pytest.mark.parametrize("name", GENERATORS)
@pytest.mark.parametrize("shape", [(1,), (7,), (3, 5), (2, 5, 3)])
def test_every_generator_takes_every_shape(name, shape):
    values = GENERATORS[name](np.random.default_rng(0), shape)
    assert values.shape == shape
    assert np.isfinite(values).all() == (name != "nonfinite")


def test_random_sizes_cover_the_edge_cases_within_limits_and_budget(design):
    system, rng = design("flashattn", tile={"Sq": 8}, D=64), np.random.default_rng(0)
    draws = [random_sizes(system, rng, {"Skv": 50}, 1 << 21) for _ in range(40)]
    assert all(list(sizes) == ["H", "Sq", "Skv"] for sizes in draws)
    assert all(s["Skv"] <= 50 and s["H"] * s["Sq"] * s["Skv"] * 64 <= 1 << 21 for s in draws)
    lengths = [sizes["Sq"] for sizes in draws]
    assert min(lengths) == 1
    assert any(length % 8 and length > 8 * system.mapping.array[0] for length in lengths)


def test_random_sizes_keep_derived_sizes_valid(fir):
    system, rng = fir(), np.random.default_rng(0)
    for _ in range(10):
        sizes = random_sizes(system, rng, {"N": 9})
        assert 1 <= sizes["L"] - sizes["T"] + 1 <= 9


def test_random_sizes_keep_reads_inside_their_tensors(fir):
    system, rng = fir({"L": 23, "T": 5, "N": 19}), np.random.default_rng(0)
    for _ in range(5):
        sizes = random_sizes(system, rng)
        assert sizes["L"] >= sizes["N"] + sizes["T"] - 1
