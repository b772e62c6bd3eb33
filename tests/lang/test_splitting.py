"""`mapping.split` gives tiles to a size that the equations take whole."""

from pathlib import Path

import numpy as np
import pytest

import cosmotron
from cosmotron.evaluate.inputs import random_inputs
from cosmotron.evaluate.values import reference
from tests.lang.specs import build, refusal

KERNELS = Path(__file__).parents[2] / "benchmarks" / "kernels"
SHAPES = {
    "sizes": {"M": 5, "N": 7, "E": 7},
    "inputs": {"X": ["M", "N"], "W": ["N", "M"], "g": ["N"], "e": ["E"]},
    "indices": {"i": "M"},
}
SPLIT = {"split": {"n": "N"}, "tile": {"N": 3}}


def assert_same_values(whole, split):
    inputs = random_inputs(whole, np.random.default_rng(0))
    expected, found = reference(whole, inputs), reference(split, inputs)
    for name, tensor in expected.items():
        np.testing.assert_allclose(found[name], tensor, atol=1e-9)


@pytest.mark.parametrize(
    "equations",
    [
        ["let c = X[i,:] - rowsum(X[i,:]) / N", "Y[i,:] = c / sqrt(rowsum(c * c)) * g[:]"],
        ["top(i) = rowmax(X[i,:])", "p(i) = exp(X[i,:] - top(i))", "Y[i,:] = p(i) / rowsum(p(i))"],
        ["s(0) = 0", "s(i) = s(i-1) + (X[i,:] @ W[:,i]) @ X[i,:]", "Y[i,:] = s(i)"],
        ["Y[i,:] = (W[:,i] - colmin(W[:,i])).T"],
    ],
)
def test_the_values_stay(equations):
    split = build(*equations, mapping=SPLIT, **SHAPES)
    assert split.indices == {"i": "M", "n": "N"} and not split.sizes["N"].fixed
    assert_same_values(build(*equations, **SHAPES), split)


def test_attention_with_two_sizes_split_is_scheduled_and_keeps_its_values():
    small = ["sizes={Sq: 5, Skv: 6, D: 7, Dv: 5}", "mapping.array=[1]", "mapping.space=[i]"]
    small += ["mapping.tile={Sq: 2, Skv: 4}", "mapping.format=fp32"]
    keys = "mapping={split: {d: D, e: Dv}, tile: {D: 4, Dv: 2}}"
    whole, split = (cosmotron.load("flashattn_cross", overrides=small + k) for k in ([], [keys]))
    assert_same_values(whole, split)
    inputs = random_inputs(whole, np.random.default_rng(0))
    found, exact = (cosmotron.run(split, inputs, on=on) for on in ("chiplets", "model"))
    np.testing.assert_array_equal(found.outputs["O"], exact.outputs["O"])


@pytest.mark.parametrize(
    ("value", "keys", "cause"),
    [
        ("rowsum(X[i,:] * e[:])", {"split": {"n": "N"}}, "meets another size"),
        ("X[i,:] @ e[:].T", SPLIT, "meets another size"),
        ("X[i,:] @ (g[:].T @ g[:])", SPLIT, "both axes"),
        ("X[i,:]", {"split": {"n": "M"}}, "no equation takes M whole"),
        ("X[i,:]", {"split": {"n": "Z"}}, "unknown size"),
        ("X[i,:]", {"split": {"i": "N"}}, "already uses 'i'"),
    ],
)
def test_refusals(value, keys, cause):
    assert cause in refusal(build, f"Y[i,:] = {value}", mapping=keys, **SHAPES).cause


def test_an_axis_that_is_too_long_for_a_tile_is_split_where_the_mapping_is_open():
    overrides = ["sizes={M: 2, F: 3, D: 5000}"]
    rng = np.random.default_rng(0)
    x, gate, up, down = (rng.standard_normal((n, 5000)) for n in (2, 3, 3, 3))
    inputs = {"X": x, "Wg": gate, "Wu": up, "Wd": down}
    run = cosmotron.run(KERNELS / "gated_mlp.yaml", inputs, on="reference", overrides=overrides)
    expected = (np.maximum(x @ gate.T, 0) * (x @ up.T)) @ down
    np.testing.assert_allclose(run.outputs["Y"], expected, atol=1e-6)
