"""Whole designs whose products take turns on one pool of multipliers."""

import numpy as np
import pytest

import cosmotron
from cosmotron.errors import CosmotronError
from cosmotron.evaluate.inputs import random_inputs
from cosmotron.performance.estimation import estimate
from cosmotron.schedule import build_network
from tests.running.test_formats import assert_equals_model, system_of

# The second pass starts when the first has summed a whole row.
PASSES = """
name: passes
sizes: {M: 5, N: 7, D: 3}
inputs: {X: [M, D], W: [N, D], V: [D, N]}
outputs: {Y: [M, N]}
indices: {i: M, j: N}
recurrences: |
  t(i,0) = X[i,:] @ W[0,:].T @ W[0,:]
  t(i,j) = t(i,j-1) + X[i,:] @ W[j,:].T @ W[j,:]
  Y[i,j] = t(i,last) @ V[:,j]
mapping: {space: [i], array: [1], tile: {M: 2, N: 2}, multipliers: 4, share: true, bus: 32}
"""
EXCLUSIVE = """
name: exclusive
sizes: {M: 5, N: 7, K: 9}
params: {mode: 1}
inputs: {A: [M, K], B: [K, N], Bt: [N, K]}
outputs: {C: [M, N]}
indices: {i: M, j: N, k: K}
recurrences: |
  C[i,j] = sum(k, A[i,k] @ B[k,j])  if mode == 0
  C[i,j] = sum(k, A[i,k] @ Bt[j,k].T)
mapping:
  {space: [i, j], array: [1, 2], tile: {M: 2, N: 2, K: 4}, multipliers: 4, share: true, bus: 32}
"""


def network_of(name, **mapping):
    overrides = [f"mapping.{key}={value}" for key, value in mapping.items()]
    return build_network(cosmotron.load(name, overrides=overrides))


@pytest.mark.parametrize(
    ("spec", "mapping"),
    [
        pytest.param(PASSES, {}, id="passes"),
        pytest.param(
            EXCLUSIVE, {"format": "int8", "group": 2}, id="paired", marks=pytest.mark.long
        ),
        pytest.param(
            EXCLUSIVE,
            {"format": "mxfp8", "tile": {"M": 2, "N": 2, "K": 32}},
            id="mx",
            marks=pytest.mark.long,
        ),
    ],
)
def test_the_rtl_has_the_bits_of_the_model_and_the_time_of_the_simulator(spec, mapping):
    system = system_of(spec, **mapping)
    inputs = random_inputs(system, np.random.default_rng(0))
    rtl, simulated = (assert_equals_model(system, inputs, on) for on in ("rtl", "chiplets"))
    assert rtl.multipliers == 4 * rtl.pes
    assert simulated.cycles == pytest.approx(rtl.cycles, rel=0.1)


@pytest.mark.long
def test_five_products_under_stalls(build):
    sizes = {"H": 1, "Sq": 7, "Skv": 9, "D": 5, "Dv": 3}
    keys = {"array": [2], "tile": "{Sq: 2, Skv: 3}", "multipliers": 4, "bus": 64}
    shared = build("flashattn_backward", None, sizes, share=True, **keys)
    shared.verify(runs=2)
    # What the netlist has beyond `multipliers` is the same, so it has the pool's only once.
    own = build("flashattn_backward", None, sizes, **keys).report
    assert (shared.report["multipliers"], own["multipliers"]) == (8, 40)
    assert 0 < shared.report["other_multipliers"] <= own["other_multipliers"]


def test_a_point_takes_the_sum_of_the_products_that_meet_there():
    both = network_of("flashattn", share=True, multipliers=32)
    assert (both.multipliers, both.step_cycles) == (4 * 32, 2 * 8 * 32 * 64 // 32)
    assert estimate(both).bottleneck == "multipliers of s_matmul, o_matmul"
    # Loading 32 rows of K takes longer than its product, but holds no multipliers.
    assert network_of("flashattn", share=True, multipliers=128, tile="{Sq: 1}").step_cycles == 32
    either = build_network(system_of(EXCLUSIVE))
    assert (either.multipliers, either.step_cycles) == (2 * 4, 4)
    assert "take turns on 1 x 4 multipliers" in cosmotron.check(either.system).description


def test_a_pool_takes_the_longest_group_that_wastes_nothing():
    def shapes(head, **mapping):
        overrides = [f"sizes.D={head}", f"mapping={ {'multipliers': 64, **mapping} }"]
        network = build_network(cosmotron.load("flashattn", overrides=overrides))
        return [(pool.dots.group, pool.dots.lanes) for pool in network.pools]

    assert shapes(64, share=True) == [(32, 2)]
    assert shapes(72, share=True) == [(8, 8)]
    assert shapes(72, group=16) == [(16, 4), (16, 4)]


def test_a_product_alone_keeps_its_unit():
    assert network_of("gemm", share=True).processes == network_of("gemm").processes


@pytest.mark.parametrize(
    ("setting", "cause"),
    [("share=both", "true, false, vectors"), ("group=12", "a power of two from 1 to 32")],
)
def test_bad_values_are_refused(setting, cause):
    with pytest.raises(CosmotronError, match=cause):
        cosmotron.load("gemm", overrides=[f"mapping.{setting}"])
