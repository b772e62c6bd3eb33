"""Tiled indices inside `element`: windows with a stride, a dilation and padding."""

import numpy as np
import pytest

import cosmotron
from cosmotron.evaluate.inputs import random_inputs
from cosmotron.lang.load import system_from_document
from tests.lang.specs import refusal
from tests.oracles import ORACLES, windows

long = pytest.mark.long


def spec(equations, inputs, outputs, indices, sizes, tile, **keys):
    mapping = {"space": [*indices][:1], "array": [2], "tile": tile, "bus": 64, "format": "fp32"}
    return system_from_document(
        {
            "name": "windows",
            "sizes": sizes,
            "inputs": inputs,
            "outputs": outputs,
            "indices": indices,
            "recurrences": equations,
            "mapping": mapping | keys.pop("mapping", {}),
            **keys,
        }
    )


PLANE = {
    "sizes": {"H": 11, "W": 20, "P": "(H + 1) // 2", "Q": "(W + 2) // 3"},
    "inputs": {"X": ["H", "W"], "U": ["H", "W"]},
    "outputs": {"Y": ["P", "Q"], "Z": ["P", "Q"], "T": ["P"]},
    "indices": {"i": "P", "j": "Q"},
    "pad": {"X": 9},
}
STEPS = """
Y[i,j] = X[element(2*i - 3), element(3*j + 2)]
Z[i,j] = U[element(2*i), element(3*j)]
T[i] = sum(j, rowsum(X[element(2*i + 1), element(3*j - 1)]))
"""


@pytest.mark.parametrize(
    "on", ["reference", "model", "chiplets", "mpi", "hls", pytest.param("rtl", marks=long)]
)
def test_steps_along_both_axes_with_padding_and_ragged_tiles(on):
    mapping = {"formats": {"U": "int4"}, "lanes": 2}
    system = spec(STEPS, tile={"P": 4, "Q": 5}, mapping=mapping, **PLANE)
    x = np.arange(220).reshape(11, 20)
    outputs = cosmotron.run(system, {"X": x, "U": x % 16 - 8}, on=on).outputs
    padded = np.pad(x, 3, constant_values=9)
    np.testing.assert_array_equal(outputs["Y"], padded[0:12:2, 5:26:3])
    np.testing.assert_array_equal(outputs["Z"], (x % 16 - 8)[::2, ::3])
    np.testing.assert_array_equal(outputs["T"], padded[4:16:2, 2:23:3].sum(axis=1))


@pytest.mark.parametrize("seed", [*range(4), *(pytest.param(n, marks=long) for n in range(4, 12))])
def test_drawn_convolutions_equal_numpy_at_any_tile(seed):
    rng = np.random.default_rng(seed)
    sizes = {name: int(rng.integers(1, 4)) for name in ("R", "S", "Stride", "Dilation", "C", "K")}
    sizes |= {"Pad": int(rng.integers(3)), "H": 8, "W": int(rng.integers(7, 14))}
    tile = {"Q": int(rng.integers(1, 6)), "K": 2, "C": 2}
    system = cosmotron.load("conv_layer", overrides=[f"sizes={sizes}", f"mapping.tile={tile}"])
    given = random_inputs(system, rng)
    result = cosmotron.run(system, given, on="reference")
    seen = windows(given["X"], *(sizes[name] for name in ("R", "S", "Stride", "Pad", "Dilation")))
    expected = np.einsum("pqcrs,rsck->pqk", np.float64(seen), given["F"]) + given["bias"]
    np.testing.assert_allclose(result.outputs["Y"], expected, atol=1e-12)
    assert not result.warnings
    assert cosmotron.check(system).macs == expected.size * given["F"][..., 0].size


def test_a_view_of_a_padded_tensor_reads_the_pad_value():
    system = spec(
        "Y[i,j,c] = max(r, max(s, win[i,r,s,j,c]))",
        {"X": ["H", "W", "C"]},
        {"Y": ["P", "Q", "C"]},
        {"i": "P", "j": "Q", "c": "C", "r": "R", "s": "R"},
        {"H": 7, "W": 9, "C": 3, "R": 3, "P": "(H + 1) // 2", "Q": "(W + 1) // 2"},
        {"Q": 2, "C": 2},
        views="win[p < P, r < R, s < R, q < Q, c < C] = X[2*p + r - 1, 2*q + s - 1, c]",
        pad={"X": "-inf"},
    )
    given = random_inputs(system, np.random.default_rng(0))
    found = cosmotron.run(system, given, on="chiplets").outputs["Y"]
    np.testing.assert_array_equal(found, ORACLES["max_pool"](given)["Y"])


@pytest.mark.parametrize(
    ("equation", "cause"),
    [
        ("Y[i,j] = X[i, element(9 - j)]", "would run backwards"),
        ("Y[i,j] = X[element(i), element(i + j)]", "both have tiles"),
        ("Y[i,j] = X[element(i), element(j // 2)]", "does not lie in one group"),
        ("Y[i, element(2*j)] = X[element(i), element(j)]", "cannot skip elements"),
    ],
)
def test_refusals(equation, cause):
    keys = {**PLANE, "outputs": {"Y": ["P", "Q"]}}
    assert cause in refusal(spec, equation, tile={"P": 4, "Q": 5}, **keys).cause


def test_only_a_size_that_is_no_length_may_be_zero():
    error = refusal(cosmotron.load, "conv_layer", overrides=["sizes.C=0"])
    assert "size C is 0" in error.cause


@long
@pytest.mark.parametrize("design", ["conv_layer", "depthwise", "max_pool"])
def test_the_bundled_layers_survive_stalls_odd_addresses_and_faults(design):
    mapping = "mapping={space: [p], array: [2], tile: {Q: 3, C: 4}, lanes: 2, bus: 64}"
    result = cosmotron.verify(design, overrides=[mapping, "sizes={Stride: 2, H: 9, W: 9, C: 5}"])
    assert [case.failure for case in result.cases if case.failure] == []
