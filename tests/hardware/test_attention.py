"""Attention in simulated Verilog and in HLS."""

import numpy as np
import pytest

from tests.oracles import ORACLES

STYLES = ["output-stationary", "weight-stationary"]


@pytest.fixture(scope="module", params=STYLES)
def attention(build, request):
    return build("flashattn", request.param, {"D": 4}, array=[2], tile="{Sq: 2, Skv: 4}", bus=128)


def test_small_attention_over_bounded_queues(attention, halves):
    inputs = halves(Q=(1, 8, 4), K=(1, 8, 4), V=(1, 8, 4))
    attention.agrees_with_numpy(inputs, 1e-3, ("rtl", "hls"))
    attention.verify(runs=3)


def test_very_negative_scores_do_not_lose_to_padding(attention, halves):
    inputs = halves(V=(2, 11, 4))
    inputs |= {"Q": np.full((2, 5, 4), 200, np.float16), "K": np.full((2, 11, 4), -200, np.float16)}
    attention.agrees_with_numpy(inputs, 1e-3)


@pytest.mark.parametrize("style", [pytest.param(STYLES[0], marks=pytest.mark.long), STYLES[1]])
def test_the_last_causal_block_is_right(build, halves, style):
    design = build("flashattn_causal", style, {"D": 4}, array=[2], tile="{S: 4}", multipliers=4)
    for length in (12, 13):
        inputs = halves(**dict.fromkeys("QKV", (2, length, 4)))
        design.agrees_with_numpy(inputs, 1e-3)


@pytest.mark.long
@pytest.mark.parametrize("style", STYLES)
def test_the_log_sum_exp_comes_with_the_output(build, halves, style):
    small = {"array": [2], "tile": "{Sq: 2, Skv: 2}", "multipliers": 2, "bus": 64}
    design = build("flashattn_lse", style, {"D": 2}, **small)
    inputs = halves(Q=(2, 5, 2), K=(2, 7, 2), V=(2, 7, 2))
    design.agrees_with_numpy(inputs, 1e-3)
    inputs["Q"] *= 100  # the exponentials of these scores overflow FP32
    design.agrees_with_numpy(inputs, 1e-3)


@pytest.mark.long
@pytest.mark.parametrize("name", ["flashattn_cross", "flashattn_chunk"])
def test_two_lengths_and_two_head_sizes(build, halves, name):
    small = {"array": [2], "tile": "{Sq: 2, Skv: 4}", "multipliers": 2, "bus": 64}
    design = build(name, sizes={"D": 2, "Dv": 5}, **small)
    for queries, keys in ((5, 14), (9, 3)):
        inputs = halves(Q=(2, queries, 2), K=(2, keys, 2), V=(2, keys, 5))
        design.agrees_with_numpy(inputs, 1e-3, ("rtl", "hls"))


@pytest.mark.long
def test_the_backward_pass(build, halves):
    small = {"array": [2], "tile": "{Sq: 2, Skv: 4}", "multipliers": 2, "bus": 64}
    design = build("flashattn_backward", sizes={"Sq": 9, "D": 2, "Dv": 3}, **small)
    inputs = halves(Q=(2, 7, 2), K=(2, 13, 2), V=(2, 13, 3))
    forward = ORACLES["flashattn_lse"](inputs)
    inputs |= {"O": np.float16(forward["O"]), "L": np.float32(forward["L"])}
    design.agrees_with_numpy(inputs | halves(dO=(2, 7, 3)), 1e-3, ("rtl", "hls"))


@pytest.mark.long
@pytest.mark.parametrize("style", STYLES)
def test_real_activations_on_the_bundled_design(build, shared_data, style):
    inputs = dict(np.load(shared_data("gpt2_attention.npz")))
    build("flashattn", style).agrees_with_numpy(inputs, 1.5e-4, ("rtl", "hls"))
