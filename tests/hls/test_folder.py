"""What a fresh hls/ folder does by itself: its test bench, its scripts and its host program."""

import configparser
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import cosmotron
from cosmotron.project.directory import read_design
from cosmotron.running.hardware import compiled_bench
from tests.hls.bench import COMPILER, needs_compiler
from tests.project.amd_tools import tclsh

pytestmark = needs_compiler

SMALL = ["mapping.array=[1,2]", "mapping.tile={M: 2, N: 2, K: 4}", "mapping.bus=64"]
JOB = {"job.txt", "memory.bin", "expected.bin"}


@pytest.fixture(scope="module")
def design(tmp_path_factory):
    return cosmotron.generate("gemm", tmp_path_factory.mktemp("gemm"), overrides=SMALL).directory


@pytest.fixture
def folder(design, tmp_path):
    return shutil.copytree(design / "hls", tmp_path / "hls")


def run(folder, *command):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def build(folder, *arguments):
    built = run(folder, COMPILER, "-std=c++17", "-Iinclude", *arguments, "-o", "tb")
    assert built.returncode == 0, built.stderr


def test_the_test_bench_checks_its_own_job(folder):
    build(folder, "-Icsim", *folder.glob("*.cpp"))
    for _ in range(2):
        ran = run(folder, "./tb")
        assert ran.returncode == 0 and "PASSED" in ran.stdout and "are a model" in ran.stdout

    (folder / "expected.bin").write_bytes(b"short")
    ran = run(folder, "./tb")
    assert ran.returncode == 2 and "differ in length" in ran.stderr
    (folder / "job.txt").write_text("register 16\n")
    assert "job.txt must hold only" in run(folder, "./tb").stderr
    for line in ("memory requests 0", "memory latancy 9"):
        (folder / "job.txt").write_text(line)
        assert "no key of a machine file, or is out of range" in run(folder, "./tb").stderr


def test_a_damaged_kernel_fails_it(design, folder):
    text = (folder / "processes.h").read_text()
    (folder / "processes.h").write_text(text.replace("f_add(", "f_sub("))
    build(
        folder, "-Icsim", "kernel.cpp", "testbench.cpp", compiled_bench(read_design(design).files)
    )
    ran = run(folder, "./tb")
    assert ran.returncode == 1 and "bytes differ from expected.bin" in ran.stdout


@pytest.mark.skipif("XILINX_HLS" not in os.environ, reason="needs AMD's headers in XILINX_HLS")
def test_it_passes_with_amd_headers(folder):
    headers = f"-I{os.environ['XILINX_HLS']}/include"
    build(folder, "-std=c++14", "-pthread", "-DHLS_NO_XIL_FPO_LIB", headers, *folder.glob("*.cpp"))
    assert run(folder, "./tb").returncode == 0


def test_the_host_program_passes_the_kernels_arguments(design, folder):
    (folder / "xrt").mkdir()
    for name in ("bo", "device", "hw_context", "kernel"):
        shutil.copy(Path(__file__).with_name("xrt_on_csim.h"), folder / "xrt" / f"xrt_{name}.h")
    bench = compiled_bench(read_design(design).files)
    build(folder, "-I.", "-Icsim", "kernel.cpp", "host/xrt_host.cpp", bench)
    ran = run(folder, "./tb", "gemm_top.xclbin")
    assert ran.returncode == 0 and "PASSED" in ran.stdout
    shutil.copy(folder / "memory.bin", folder / "expected.bin")
    assert run(folder, "./tb", "gemm_top.xclbin").returncode == 1


@pytest.mark.parametrize(("name", "flow"), [("hls", "vivado"), ("xo", "vitis")])
def test_the_configurations_name_every_file(folder, name, flow):
    text = (folder / f"{name}_config.cfg").read_text()
    settings = configparser.ConfigParser(strict=False)
    settings.read_string(f"[top]\n{text}")
    assert settings["hls"]["flow_target"] == flow
    assert ("-DCOSMOTRON_XO" in settings["hls"]["syn.cflags"]) == (flow == "vitis")
    named = set(re.findall(r"(?m)^(?:syn|tb)\.file=(.*)", text))
    assert named == JOB | {path.name for path in folder.glob("*.cpp")}
    words = (folder / "memory.bin").stat().st_size // 8
    depths = re.findall(
        r"m_axi port=\w+_tensor .* depth=(\d+)", (folder / "kernel.cpp").read_text()
    )
    assert set(depths) == {str(words)}


def test_the_scripts_take_each_step_in_order(folder):
    steps = run(folder, "make", "-n", "csim", "cosim", "ip", "board").stdout
    found = re.findall(r"(?m)^(?:v\+\+|vitis-run --mode hls) --(\w+)", steps)
    assert found == ["csim", "compile", "cosim", "package", "compile", "package", "link"]

    (folder / "echo.tcl").write_text("proc unknown {args} {puts $args}\nsource run_hls.tcl\n")
    printed = tclsh(["echo.tcl"], folder).stdout
    assert re.findall(r"(?m)^(\w+)_design", printed) == ["csim", "csynth", "cosim", "export"]
    added = set(re.findall(r"(?m)^add_files (?:-tb )?(\S+)", printed))
    assert added == JOB | {path.name for path in folder.glob("*.cpp")}


def test_run_gives_modelled_cycles_on_the_machines_memory(design):
    inputs = {"A": np.ones((5, 9)), "B": np.ones((9, 7))}
    near, far = (cosmotron.run(design, inputs, on="hls", machine=name) for name in (None, "far"))
    assert near.modelled and near.macs / near.multipliers < near.cycles < far.cycles
    assert cosmotron.run(design, inputs, on="hls", machine="ddr4").cycles != near.cycles


def test_a_spec_without_a_small_problem_gets_no_job(tmp_path):
    (tmp_path / "spec.yaml").write_text(
        "name: wide\nsizes: {M: 2}\ninputs: {X: [M], T: [8192, 8192]}\noutputs: {Y: [M]}\n"
        "indices: {i: M}\nrecurrences: |\n  Y[i] = X[i] + T[0,0]\n"
        "mapping: {space: [i], array: [1]}\n"
    )
    result = cosmotron.generate(tmp_path / "spec.yaml", tmp_path / "design")
    assert any("no job" in warning for warning in result.warnings)
    assert "csim_design" not in (tmp_path / "design" / "hls" / "run_hls.tcl").read_text()
