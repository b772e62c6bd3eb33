"""What each number format asks of a spec."""

import pytest

from cosmotron.lang.load import load_system
from tests.lang.specs import build, refusal

MX = {"format": "mxfp8", "tile": {"M": 4, "N": 4}}
SQUARE = {"inputs": {"X": ["M", "M"]}, "outputs": {"Y": ["M", "M"]}, "indices": {"i": "M"}}


@pytest.mark.parametrize(
    ("design", "axes"),
    [
        ("gemm", {"A": -1, "B": -2}),
        ("summa", {"A": -1, "B": -2}),
        ("flashattn", {"Q": -1, "K": -1, "V": -2}),
    ],
)
def test_blocks_run_along_the_contracted_axis(design, axes):
    system = load_system(design, format="mxfp8")
    assert {tensor.name: tensor.blocked_axis for tensor in system.inputs} == axes


@pytest.mark.parametrize("tile", [1, 4])
def test_a_transpose_in_a_variable_turns_the_axis(tile):
    equations = "x(i) = X[i,i].T", "Y[i,i] = x(i) @ x(i).T"
    system = build(*equations, mapping={"format": "mxfp8", "tile": {"M": tile}}, **SQUARE)
    assert system.tensors["X"].blocked_axis == -2


@pytest.mark.parametrize(
    ("equations", "keys", "cause"),
    [
        (["Y[i,i] = X[i,i] + 1"], {}, "X is mxfp8, but has no single contracted axis: no `@`"),
        (["Y[i,i] = X[i,i] @ X[i,i]"], {}, "contracts its columns, and that at"),
        (["p(i) = narrow(X[i,i] @ X[i,i].T)", "Y[i,i] = p(i) @ p(i)"], {}, "this narrow has no"),
        (["Y[i,i] = X[i,i] @ X[i,i].T"], {"pad": {"X": 0}}, "pad value belongs to no block"),
        (["Y[i,i] = X[i,i + element(1)] @ X[i,i].T"], {}, "do not line up"),
    ],
)
def test_mx_refusals(equations, keys, cause):
    assert cause in refusal(build, *equations, mapping=MX, **SQUARE, **keys).cause


@pytest.mark.parametrize("tile", [3, 24, 48])
def test_a_tile_that_straddles_blocks_is_refused(tile):
    error = refusal(load_system, "gemm", format="mxfp8", overrides=[f"mapping.tile.K={tile}"])
    assert f"tiles of {tile} along K" in error.cause and error.position.line > 1


def test_an_mx_output_gets_tiles_of_whole_blocks():
    system = load_system("gemm", overrides=["mapping={output_format: mxfp8, tile: {N: 4}}"])
    assert system.sizes["N"].tile == 32 and "the tile of N is 32, not 4" in system.warnings[0]
    error = refusal(load_system, "summa", overrides=["mapping={output_format: mxfp8, tile: null}"])
    assert "do not hold whole MX blocks of C" in error.cause


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("X[i,i] / 2", "has no division"),
        ("exp(X[i,i])", "has no exp"),
        ("sqrt(X[i,i])", "has no sqrt"),
        ("potrf(X[i,i])", "has no potrf"),
        ("trsm(X[i,i], X[i,i])", "has no trsm"),
        ("X[i,i] * 0.5", "cannot hold 0.5"),
        ("max(X[i,i], -inf)", "cannot hold -inf"),
        ("2 ** 31", "cannot hold"),
    ],
)
def test_int8_refusals(value, cause):
    assert cause in refusal(build, f"Y[i,i] = {value}", mapping={"format": "int8"}, **SQUARE).cause


@pytest.mark.parametrize(
    "mapping", [{"format": "int8", "output_format": "fp16"}, {"formats": {"X": "int8"}}]
)
def test_integers_and_floats_do_not_mix(mapping):
    assert "where the arithmetic is" in refusal(build, "Y[i,j] = X[i,j]", mapping=mapping).cause


@pytest.mark.parametrize("pad", [0.5, 128, "-inf"])
def test_a_pad_value_must_fit_int8(pad):
    error = refusal(build, "Y[i,j] = X[i,j]", mapping={"format": "int8"}, pad={"X": pad})
    assert "cannot hold the pad value" in error.cause
