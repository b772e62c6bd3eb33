"""Every bundled design means what plain numpy computes."""

import numpy as np
import pytest

import cosmotron
from cosmotron.evaluate import reference
from cosmotron.evaluate.inputs import random_inputs
from cosmotron.evaluate.random_tables import random_problem
from cosmotron.lang.load import bundled_designs, load_system, resized
from tests.oracles import ORACLES

RAGGED_SIZES = {
    "back_substitution": {"N": 10, "R": 5},
    "batched_gemm": {"Batch": 3, "M": 5, "N": 19, "K": 21},
    "cannon": {"M": 5, "N": 9, "K": 11},
    "cholesky": {"N": 10},
    "conv2d": {"H": 9, "W": 12, "R": 3, "S": 2},
    "conv_layer": {"H": 5, "W": 9, "C": 35, "K": 33},
    "depthwise": {"H": 5, "W": 15, "C": 35},
    "fir": {"L": 21, "T": 7},
    "flashattn": {"Sq": 11, "Skv": 70, "D": 4},
    "flashattn_backward": {"Sq": 21, "Skv": 37, "D": 4, "Dv": 6},
    "flashattn_causal": {"S": 37, "D": 4},
    "flashattn_chunk": {"Sq": 11, "Skv": 37, "D": 4, "Dv": 6},
    "flashattn_cross": {"Sq": 11, "Skv": 70, "D": 4, "Dv": 6},
    "flashattn_lse": {"Sq": 11, "Skv": 70, "D": 4},
    "flashattn_window": {"S": 37, "D": 4},
    "gemm": {"M": 5, "N": 9, "K": 70},
    "gemm_gelu": {"M": 5, "N": 19, "K": 21},
    "gemm_int4": {"M": 5, "N": 19, "K": 300},
    "gemm_requant": {"M": 5, "N": 19, "K": 70},
    "gqa": {"Hkv": 2, "G": 3, "Sq": 11, "Skv": 40, "D": 4},
    "grouped_gemm": {"G": 4, "T": 30, "N": 19, "K": 21},
    "max_pool": {"H": 5, "W": 31, "C": 35},
    "mttkrp": {"I": 3, "J": 6, "K": 11, "R": 5},
    "paged_decode": {"B": 3, "D": 4, "P": 7, "W": 3},
    "pumma": {"M": 5, "N": 9, "K": 11},
    "smith_waterman": {"M": 9, "N": 14},
    "summa": {"M": 5, "N": 9, "K": 3},
    "trsm": {"N": 10, "R": 5},
}


def assert_matches(name, system, inputs):
    expected = ORACLES[name](inputs, {p.name: p.value for p in system.params.values()})
    for target, tolerance in (("reference", 1e-12), ("model", 2e-3)):
        outputs = cosmotron.run(system, inputs, on=target).outputs
        assert outputs.keys() == expected.keys()
        for tensor, value in expected.items():
            error = np.linalg.norm(outputs[tensor] - value) / np.linalg.norm(value)
            assert error <= tolerance, (target, tensor)


@pytest.mark.parametrize("name", bundled_designs())
def test_design(name):
    system = resized(load_system(name), RAGGED_SIZES[name])
    assert system.name == name and not system.warnings
    assert_matches(name, system, random_problem(system, np.random.default_rng(0)))


@pytest.mark.parametrize("window", [1, 2, 8, 9, 10, 100])
def test_wholly_masked_rows_and_very_low_scores(window):
    system = resized(load_system("flashattn_window"), {"S": 27, "D": 4}, {"W": window})
    inputs = random_inputs(system, np.random.default_rng(0))
    inputs["Q"][0], inputs["K"][0] = 200, -200
    assert_matches("flashattn_window", system, inputs)


@pytest.mark.parametrize(("queries", "keys"), [(1, 30), (16, 16), (9, 17), (8, 25), (30, 9)])
def test_a_chunk_ends_with_the_last_key(queries, keys):
    system = resized(load_system("flashattn_chunk"), {"Sq": queries, "Skv": keys, "D": 4, "Dv": 3})
    assert_matches("flashattn_chunk", system, random_inputs(system, np.random.default_rng(0)))


def test_the_backward_pass_gives_the_slopes_of_the_forward_one():
    rng = np.random.default_rng(0)
    inputs = {"Q": (2, 19, 4), "K": (2, 35, 4), "V": (2, 35, 4)}
    inputs = {name: rng.standard_normal(shape) for name, shape in inputs.items()}
    forward = cosmotron.run("flashattn_lse", inputs, on="reference").outputs
    slope = {"dO": rng.standard_normal(forward["O"].shape)}
    found = cosmotron.run("flashattn_backward", inputs | forward | slope, on="reference").outputs
    for name, tensor in inputs.items():
        step = 1e-5 * rng.standard_normal(tensor.shape)
        up, down = (ORACLES["flashattn"](inputs | {name: tensor + s})["O"] for s in (step, -step))
        change = np.sum((up - down) * slope["dO"]) / 2
        assert np.sum(found[f"d{name}"] * step) == pytest.approx(change, rel=1e-6)


@pytest.mark.parametrize("page", [48, 24, 7])
def test_a_page_has_any_length(page):
    system = load_system("paged_decode", overrides=[f"sizes={{S: {page}, D: 4, P: 7, W: 3}}"])
    assert_matches("paged_decode", system, random_problem(system, np.random.default_rng(0)))


def test_back_substitution_ignores_the_lower_triangle():
    system = resized(load_system("back_substitution"), {"N": 6, "R": 3})
    inputs = random_inputs(system, np.random.default_rng(0))
    inputs["U"][np.tril_indices(6, -1)] = np.nan
    assert_matches("back_substitution", system, inputs)


def test_smith_waterman_finds_a_known_alignment():
    # GTT-AC against GTTGAC: five matches and a gap.
    pairs = {"A": "TGTTACGG", "B": "GGTTGACTA"}
    inputs = {name: np.array([ord(c) for c in text], float) for name, text in pairs.items()}
    scoring = {"match": 3, "mismatch": -3, "gap": 2}
    system = resized(load_system("smith_waterman"), {"M": 8, "N": 9}, scoring)
    assert reference(system, inputs)["Best"] == [13]
