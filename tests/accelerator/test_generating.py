"""From several specs to one accelerator, and what its kernels share."""

import json

import pytest

import cosmotron
from cosmotron.errors import CosmotronError
from cosmotron.opening import subject_of
from cosmotron.ops.operation import Store
from cosmotron.performance.area import resources, shared_resources
from cosmotron.plan.kernel_set import KernelSet
from cosmotron.plan.lanes import lane_pools
from cosmotron.schedule import build_network
from tests.accelerator import kernels


def test_the_report_names_what_is_shared(several):
    report = json.loads((several / "report.json").read_text())
    kinds = {unit["kind"] for unit in report["shared"]}
    assert kinds == {"matrix unit", "vector unit", "DMA engine", "buffer"}
    assert all(len(unit["users"]) > 1 for unit in report["shared"])
    assert [kernel["multipliers"] for kernel in report["kernels"].values()] == [8, 4, 0, 0]
    assert report["multipliers"] == 8
    for name in report["kernels"]:
        assert (several / "hls" / name / "Makefile").is_file()


def test_the_page_has_every_kernel_and_keeps_text_as_text(several):
    html = cosmotron.visualize(several).html
    assert html.count("<iframe") == 4 and "Matrix unit, 4 multipliers" in html
    assert html.count("<!DOCTYPE") == 1


@pytest.mark.long
def test_the_choice_keeps_formats_and_the_budget():
    sizes = [f"sizes.{name}=16" for name in ("M", "N", "K", "R")]
    overrides = [*sizes, "name=both", "mapping.output_format=bf16"]
    chosen = subject_of(
        ["gemm", "trsm"], {"multipliers": 8, "format": "fp32", "overrides": overrides}
    )
    assert chosen.name == "both" and 0 < chosen.multipliers <= 8
    assert {s.memory_outputs[0].format.name for s in chosen.kernels.values()} == {"bf16"}
    (pool, *_) = (unit for unit in chosen.binding.units if unit.kind == "multipliers")
    assert set(pool.kernels) == {"gemm", "trsm"}


@pytest.mark.parametrize(
    ("specs", "overrides", "cause"),
    [
        (["gemm", "gemm_requant"], [], "int8 by int8.*cannot share|fp16 by fp16.*cannot share"),
        (["gemm", "gemm"], [], "Two kernels are called gemm"),
        (["gemm", "fir"], ["sizes.Q=3"], "unknown size 'Q'"),
        (["gemm", "summa"], ["mapping.ports={A: 1}"], "deals the tensors"),
        ([], [], "empty"),
    ],
)
def test_specs_that_cannot_go_together_are_refused(specs, overrides, cause, tmp_path):
    with pytest.raises(CosmotronError, match=cause):
        cosmotron.generate(specs, tmp_path / "design", overrides=overrides)
    assert not (tmp_path / "design").exists()


def test_equal_operators_share_lanes_only_if_seldom_busy_and_asked_to():
    def pools(**mapping):
        network = build_network(kernels.kernel(kernels.CENTRE, **mapping))
        return [[process.output.tile.cols for process in pool] for pool in lane_pools(network)]

    assert pools(share="vectors") == [[1, 1]]
    assert pools(share=False) == []


@pytest.mark.parametrize(("lanes", "engines"), [(4, 1), (8, 2)])
def test_tiles_of_one_beat_share_an_engine_if_they_have_a_cycle_to_spare(lanes, engines):
    rows = kernels.kernel(kernels.TWICE, lanes=lanes, bus=256)
    found = KernelSet("both", {"centre": kernels.kernel(kernels.CENTRE, bus=256), "twice": rows})
    moving = (unit.processes[0] for unit in found.binding.units if unit.kind == "engine")
    assert sum(isinstance(process.operation, Store) for process in moving) == engines


def test_a_kernel_may_pass_its_share_of_a_budget_that_the_whole_keeps(tmp_path):
    (twice := tmp_path / "twice.yaml").write_text(kernels.TWICE)
    (linear := tmp_path / "linear.yaml").write_text(kernels.LINEAR)
    options = {"multipliers": 4, "on_chip_bytes": 11_000, "overrides": ["mapping.bus=32"]}
    chosen = subject_of([linear, twice], options)
    assert resources(chosen.networks["twice"]).storage_bytes > 11_000 / 4
    assert shared_resources(chosen.binding).storage_bytes <= 11_000
