"""Command lists from Python, on the model."""

import numpy as np
import pytest

import cosmotron
from cosmotron.errors import CosmotronError


def linear(a, b, bias):
    return a @ b * 0.5 + bias


def chain(rng):
    """Each command reads a part of what the one before wrote. Gives numpy's last result too."""
    a, b, bias = (rng.integers(-3, 4, shape).astype(float) for shape in ((6, 5), (5, 8), (8,)))
    order, commands = np.array([5, 0, 0, 3]), cosmotron.CommandList()
    wide, picked, scores = np.full((6, 11), np.nan), np.empty((4, 8)), np.empty((2, 4, 4))
    commands.add("linear", {"A": a, "B": b, "bias": bias, "C": wide[:, 2:10]})
    commands.add("gather", {"X": wide[:, 2:10], "order": order, "Y": picked})
    heads = picked.reshape(4, 2, 4).swapaxes(0, 1)
    commands.add("scores", {"Q": heads, "K": heads, "S": scores}, {"scale": 0.25})
    again = np.empty((4, 8))
    commands.add("linear", {"A": scores[1], "B": b[:4], "bias": bias, "C": again})

    q = linear(a, b, bias)[order][:, 4:]
    s = q @ q.T * 0.25
    return commands, wide, linear(s - s.max(axis=1, keepdims=True), b[:4], bias)


@pytest.mark.parametrize("on", ["model", "reference", "chiplets"])
def test_commands_read_slices_of_what_earlier_ones_wrote(several, on):
    commands, wide, exact = chain(np.random.default_rng(0))
    result = cosmotron.run(several, commands, on=on)
    np.testing.assert_allclose(result.outputs["C"], exact, atol=2e-3 * abs(exact).max())
    assert np.isnan(wide[:, [0, 1, 10]]).all() and not np.isnan(wide[:, 2:10]).any()
    assert [each.kernel for each in result.commands] == ["linear", "gather", "scores", "linear"]
    assert result.macs == 6 * 5 * 8 + 2 * 4 * 4 * 4 + 4 * 4 * 8
    assert bool(result.cycles) == (on == "chiplets")


def test_an_input_that_nothing_writes_may_have_any_layout(several):
    a, out = np.arange(12.0).reshape(3, 4), np.zeros((4, 4), np.float32)
    commands = cosmotron.CommandList()
    commands.add("linear", {"A": a.T, "B": a[::-1], "bias": [1, 2, 3, 4], "C": out})
    cosmotron.run(several, commands)
    assert np.array_equal(out, linear(a.T, a[::-1], np.arange(1, 5)))


X, Y = np.ones((4, 4)), np.ones((4, 4))


@pytest.mark.parametrize(
    ("kernel", "tensors", "params", "cause"),
    [
        ("center", {"X": Y, "Y": X}, {}, "Unknown kernel 'center'.*\n.*centre"),
        ("centre", {"X": Y}, {}, "The output 'Y' has no array"),
        ("centre", {"X": Y, "Y": X, "Z": X}, {}, "Unknown tensor 'Z'"),
        ("centre", {"X": Y, "Y": X}, {"gain": 1}, "unknown parameter 'gain'"),
        ("centre", {"X": Y, "Y": X[:3]}, {}, "The shapes do not match"),
        ("centre", {"X": Y, "Y": Y}, {}, "overlaps"),
        ("centre", {"X": Y.T, "Y": np.ones((4, 4))}, {}, "the hardware cannot follow"),
        ("centre", {"X": np.ones((1, 401)), "Y": np.ones((1, 401))}, {}, "takes 1 to 400"),
        ("centre", {"X": X * 1e6, "Y": np.ones((4, 4))}, {}, "overflows fp16"),
        ("gather", {"X": X, "order": Y[0], "Y": np.ones((4, 4))}, {}, "is int32.*is fp16"),
        ("gather", {"X": X, "order": [4], "Y": np.ones((1, 4))}, {}, "order"),
        (
            "scores",
            {"Q": X[None, :, :3], "K": X[None, :, :3], "S": np.ones((1, 4, 4))},
            {},
            "fixes",
        ),
    ],
)
def test_a_bad_command_is_refused_with_its_number(several, kernel, tensors, params, cause):
    commands = cosmotron.CommandList()
    commands.add("centre", {"X": X, "Y": Y})
    commands.add(kernel, tensors, params)
    with pytest.raises(CosmotronError, match=cause) as refusal:
        cosmotron.run(several, commands)
    assert refusal.value.position.file == "command 1"
    assert (Y == 1).all()


def test_what_cannot_run_a_list_says_so(several):
    commands = cosmotron.CommandList()
    with pytest.raises(CosmotronError, match="no commands"):
        cosmotron.run(several, commands)
    commands.add("centre", {"X": X, "Y": Y.copy()})
    with pytest.raises(CosmotronError, match="'hls' runs no command list"):
        cosmotron.run(several, commands, on="hls")
    with pytest.raises(CosmotronError, match="needs a whole accelerator"):
        cosmotron.run("gemm", commands)
    with pytest.raises(CosmotronError, match="linear, scores, centre, gather"):
        cosmotron.run(several, {"X": X})
