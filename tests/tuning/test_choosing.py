"""A spec without `space` gets its mapping from the compiler."""

import json
from pathlib import Path

import numpy as np
import pytest

import cosmotron
from cosmotron.cli import main
from cosmotron.performance.area import resources
from cosmotron.schedule import build_network
from cosmotron.tuning import choosing
from cosmotron.tuning.probe import free_tiles
from tests.lang.specs import refusal

PRODUCT = """
name: product
sizes: {M: 24, N: 16}
inputs: {A: [M, N], x: [N]}
outputs: {y: [M]}
indices: {i: M, j: N}
recurrences: |
  y[i] = sum(j, A[i,j] @ x[j].T)
"""
KERNELS = Path(__file__).parents[2] / "benchmarks" / "kernels"
A, X = np.arange(35.0).reshape(5, 7), np.arange(7.0)


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "product.yaml").write_text(PRODUCT)
    return tmp_path / "product.yaml"


def test_every_command_gets_the_same_choice_and_only_the_first_searches(spec, capsys, monkeypatch):
    main(["check", str(spec), "--multipliers", "8", "--json"])
    checked = json.loads(capsys.readouterr().out)
    assert 4 <= checked["multipliers"] <= 8
    assert checked["mapping"]["space"]["origin"] == "chosen for 8 multipliers"

    monkeypatch.setattr(choosing, "tune_system", None)
    generated = cosmotron.generate(spec, spec.parent / "design", multipliers=8)
    assert generated.report["spec"]["mapping"]["array"] == checked["mapping"]["array"]["value"]
    for subject, budget in ((spec, {"multipliers": 8}), (generated.directory, {})):
        result = cosmotron.run(subject, {"A": A, "x": X}, on="chiplets", **budget)
        np.testing.assert_array_equal(result.outputs["y"], A @ X)
        assert result.multipliers == checked["multipliers"]


@pytest.mark.long
@pytest.mark.parametrize(("given", "shares"), [("{}", True), ("{share: false}", False)])
def test_products_that_exclude_each_other_share_their_multipliers(given, shares):
    spec = KERNELS / "exclusive_products.yaml"
    overrides = ["sizes={M: 32, N: 32, K: 32}", f"mapping={given}"]
    system = cosmotron.load(spec, multipliers=16, overrides=overrides)
    assert system.document["mapping"]["share"] is shares
    assert (cosmotron.run(system, None, on="chiplets").utilization > 0.8) is shares


def test_an_axis_that_is_taken_whole_is_split_where_storage_demands_it():
    spec, sizes = KERNELS / "log_partition.yaml", ["sizes={T: 4, V: 4, D: 4096}"]
    keys = "mapping={array: [1], tile: {T: 4, V: 4}, bus: 64}"
    system = cosmotron.load(spec, multipliers=8, on_chip_bytes=20_000, overrides=[*sizes, keys])
    assert system.document["mapping"]["split"] == {"d": "D"}
    assert cosmotron.run(system, None, on="chiplets").utilization > 0.9


@pytest.mark.long
def test_a_factorization_gets_an_order_that_hides_its_solves():
    overrides = ["mapping=null", "mapping.format=fp32", "sizes.N=256"]
    run = cosmotron.run("cholesky", None, on="chiplets", multipliers=64, overrides=overrides)
    assert 256**3 / 6 / 64 / run.cycles > 0.6


def test_given_keys_stay(spec):
    keys = "mapping={array: [2], tile: {N: 4}, format: int8, buffers: 3}"
    system = cosmotron.load(spec, multipliers=8, overrides=[keys])
    mapping = system.mapping
    assert (mapping.array, mapping.format.name, mapping.buffers) == ((2,), "int8", 3)
    assert system.sizes["N"].tile == 4 and mapping.origins["tile.N"].file.startswith("--set")


@pytest.mark.parametrize("on", ["reference", "mpi"])
def test_software_needs_no_search(spec, on, monkeypatch):
    monkeypatch.setattr(choosing, "tune_system", None)
    np.testing.assert_array_equal(cosmotron.run(spec, {"A": A, "x": X}, on=on).outputs["y"], A @ X)


def test_a_budget_that_nothing_fits_says_what_is_too_large(spec):
    assert "too many" in refusal(cosmotron.load, spec, on_chip_bytes=100).cause


def test_a_budget_does_not_change_a_given_mapping_in_silence():
    (warning,) = cosmotron.load("gemm", multipliers=16).warnings
    assert "--multipliers cannot change it" in warning


def test_tiles_stay_within_what_blocks_groups_and_bytes_allow():
    overrides = ["mapping={space: null, tile: null, array: null, output_format: int4}", "sizes.G=8"]
    free = free_tiles(cosmotron.opening.as_written("gemm_int4", {"overrides": overrides}))
    assert (free["M"].only, free["N"].only[:2], free["K"].only) == ((), (2, 4), (2, 4, 8))


def test_a_kernel_in_python_needs_no_mapping():
    k = cosmotron.Kernel("product", M=4, N=4, K=4)
    A, B, C = k.input("A", "M", "K"), k.input("B", "K", "N"), k.output("C", "M", "N")
    i, j, r = k.indices(i="M", j="N", r="K")
    C[i, j] = k.sum(r, A[i, r] @ B[r, j])
    x = np.arange(6.0).reshape(2, 3)
    result = cosmotron.run(
        k, {"A": x, "B": x.T}, on="chiplets", multipliers=2, overrides=["mapping.array=[1]"]
    )
    np.testing.assert_array_equal(result.outputs["C"], x @ x.T)


def test_a_choice_for_an_ecp5_leaves_the_room_that_its_clock_needs():
    def dsps(clock):
        overrides = ["mapping=null", "sizes={M: 192, N: 192, K: 192}", f"mapping.clock={clock}"]
        system = cosmotron.load("gemm", overrides=overrides, device="ecp5-85f")
        return resources(build_network(system)).dsps

    assert 64 <= dsps(100) < dsps(25)
