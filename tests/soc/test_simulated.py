"""Jobs in the simulated SoC. Those that are not long share one build, of the tiny GEMM."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

import cosmotron
from cosmotron.progress import listening
from cosmotron.project.directory import read_design

pytestmark = pytest.mark.usefixtures("soc_tools")


def halves(**shapes):
    rng = np.random.default_rng(0)
    return {name: rng.normal(size=shape).astype(np.float16) for name, shape in shapes.items()}


def agrees_with_model(spec, inputs):
    soc, model = (cosmotron.run(spec, inputs, on=target) for target in ("soc", "model"))
    for name, expected in model.outputs.items():
        assert expected.any() and soc.outputs[name].tobytes() == expected.tobytes()
    return soc


def edited(design, folder, file, old, new):
    path = shutil.copytree(design, folder / "design") / file
    text, count = re.subn(old, new, path.read_text())
    assert count == 1
    path.write_text(text)
    return folder / "design"


def test_a_product_over_every_bank_takes_as_long_as_the_dram_needs(tiny_design):
    inputs = halves(A=(5, 470), B=(470, 7))
    assert agrees_with_model(tiny_design, inputs).cycles > inputs["A"].size + inputs["B"].size


def test_views_of_other_sizes_need_no_new_build(tiny_design):
    cosmotron.run(tiny_design, halves(A=(1, 1), B=(1, 1)), on="soc")
    wide, whole, steps = halves(A=(12, 15), B=(12, 15)), np.full((9, 9), 0.5, np.float32), []
    views = {"A": wide["A"][1:11:2, 3:10], "B": wide["B"][2:9, 5:8]}
    expected = whole.copy()
    expected[2:7, 1:4] = cosmotron.run(tiny_design, views).outputs["C"]
    with listening(steps.append):
        cosmotron.run(tiny_design, views, on="soc", out={"C": whole[2:7, 1:4]})
    np.testing.assert_array_equal(whole, expected)
    assert [step for step in steps if "SoC" in step or "Compiling" in step] == [
        "Simulating the SoC"
    ]


@pytest.mark.long
def test_a_view_that_spans_the_dram(tiny_design):
    inputs = halves(A=(31, 3), B=(3, 2))
    wide = np.zeros((31, 555_555), np.float16)
    wide[:, :3] = inputs["A"]
    agrees_with_model(tiny_design, inputs | {"A": wide[:, :3]})


def test_the_command_line_reports_cycles(tiny_design, tmp_path):
    np.savez(tmp_path / "in.npz", **halves(A=(3, 4), B=(4, 5)))
    command = ["run", tiny_design, "--on", "soc", "--inputs", tmp_path / "in.npz", "--json"]
    printed = subprocess.check_output([sys.executable, "-m", "cosmotron", *command])
    assert json.loads(printed)["cycles"] > 32


def test_the_core_runs_the_folders_driver_and_reports_its_status(tiny_design, tmp_path):
    size = r"write_32\(bus, gemm_offset_size_K, .*"
    folder = edited(tiny_design, tmp_path, "host/gemm_driver.c", size, "")
    with pytest.raises(cosmotron.SimulationError, match=r"status 1 \(size zero\)"):
        cosmotron.run(folder, halves(A=(2, 2), B=(2, 2)), on="soc")


def test_a_driver_that_never_returns_is_ended(tiny_design, tmp_path):
    end = r"return \(gemm_status\)bus->read.*"
    folder = edited(tiny_design, tmp_path, "host/gemm_driver.c", end, "for (;;) is_idle(bus);")
    steps = []
    with listening(steps.append), pytest.raises(cosmotron.SimulationError, match="stopped making"):
        cosmotron.run(folder, halves(A=(2, 2), B=(2, 2)), on="soc")
    assert "Simulating the SoC: cycle 100,000" in steps


def test_tensors_past_the_dram_are_refused(tiny_design):
    with pytest.raises(cosmotron.CosmotronError, match="DRAM has 33,554,432"):
        cosmotron.run(tiny_design, halves(A=(3000, 1), B=(1, 3000)), on="soc")


@pytest.mark.long
def test_a_stuck_kernel_is_ended_and_its_channels_named(tiny_design, tmp_path):
    port = r"assign m_axi_gmem_wvalid = .*;"
    folder = edited(tiny_design, tmp_path, "rtl/gemm.v", port, "assign m_axi_gmem_wvalid = 0;")
    with pytest.raises(cosmotron.SimulationError, match="stopped making progress") as caught:
        cosmotron.run(folder, halves(A=(80, 2), B=(2, 80)), on="soc")
    first_named = re.search(r"sender waits: ([^,\n]+)[,.]", caught.value.cause)[1]
    assert first_named in read_design(folder).report["channels"]


@pytest.mark.long
def test_params_on_the_narrowest_bus():
    changes = ["mapping.array=[2]", "mapping.bus=32", "params.mismatch=-3"]
    rng = np.random.default_rng(0)
    inputs = {"A": rng.integers(4, size=21), "B": rng.integers(4, size=13)}
    agrees_with_model(cosmotron.load("smith_waterman", overrides=changes), inputs)


@pytest.mark.long
def test_mx_groups_on_the_widest_bus():
    mapping = "mapping={space: [i, j], array: [1, 1], multipliers: 2, bus: 1024}"
    tiles = "mapping.tile={M: 2, N: 32, K: 32}"
    changes = [mapping, tiles, "mapping.output_format=mxfp8"]
    system = cosmotron.load("grouped_gemm", format="mxfp8", overrides=changes)
    inputs = halves(X=(6, 40), W=(3, 40, 35)) | {"rows": np.array([1, 0, 5])}
    agrees_with_model(system, inputs)
    with pytest.raises(cosmotron.CosmotronError, match=r"SoC run ended with status 5"):
        cosmotron.run(system, inputs | {"rows": np.array([1, 0, 9])}, on="soc")


@pytest.mark.long
def test_each_master_has_a_port_of_its_own():
    changes = ["mapping.array=[1,2]", "mapping.tile={M: 2, N: 2, K: 2}", "mapping.bus=64"]
    system = cosmotron.load("gemm", overrides=[*changes, "mapping.ports=4"])
    agrees_with_model(system, halves(A=(19, 150), B=(150, 21)))
