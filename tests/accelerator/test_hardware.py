"""The RTL and the C driver of an accelerator with several kernels."""

import subprocess

import numpy as np
import pytest

import cosmotron
from cosmotron.errors import SimulationError
from cosmotron.plan.command_list import READ_AHEAD, Command
from cosmotron.plan.kernel_set import KernelSet
from cosmotron.project.accelerator import build_accelerator
from cosmotron.project.directory import read_design, write_design
from cosmotron.running.hardware import run_rtl_job
from cosmotron.running.list_image import ListImage
from cosmotron.running.lists import command_images
from cosmotron.tools.programs import find_verilator
from tests.accelerator import kernels
from tests.accelerator.test_lists import chain


def test_drawn_lists_and_faults_pass(several):
    result = cosmotron.verify(several, runs=2)
    assert result.passed, [case.failure for case in result.cases]
    assert {"unknown kernel", "index out of range in gather"} <= {c.name for c in result.cases}


@pytest.mark.parametrize("on", ["rtl", pytest.param("soc", marks=pytest.mark.long)])
def test_one_start_gives_the_bits_of_the_model(several, on):
    model = cosmotron.run(several, chain(np.random.default_rng(1))[0])
    result = cosmotron.run(several, chain(np.random.default_rng(1))[0], on=on)
    assert np.array_equal(result.outputs["C"], model.outputs["C"])
    assert result.multipliers == 8 and result.cycles


@pytest.mark.parametrize("on", ["rtl", pytest.param("hls", marks=pytest.mark.long)])
def test_one_kernel_runs_like_a_design_of_its_own(several, on):
    q = np.random.default_rng(2).normal(size=(2, 7, 4))
    options = {"kernel": "scores", "overrides": ["params.scale=3"]}
    model = cosmotron.run(several, {"Q": q, "K": q}, **options)
    result = cosmotron.run(several, {"Q": q, "K": q}, on=on, **options)
    assert np.array_equal(result.outputs["S"], model.outputs["S"])
    s = q @ q.swapaxes(1, 2) * 3
    np.testing.assert_allclose(model.outputs["S"], s - s.max(axis=2, keepdims=True), atol=0.1)


def linear(a, b, c):
    """8 x 8 matrices at those addresses."""
    strides = {"A": [16], "B": [16], "bias": [], "C": [16]}
    sizes = dict.fromkeys("MNK", 8)
    return Command("linear", {"A": a, "B": b, "bias": 0, "C": c}, strides, sizes)


def list_of(design, commands, **changes):
    memory = np.random.default_rng(3).normal(size=1024).astype(np.float16).view(np.uint8)
    images = list(command_images(design.kernel_set, commands, memory, design.list_format))
    return ListImage(design.list_format, images, memory, **changes)


def test_operands_are_read_ahead_unless_the_running_command_writes_them(several):
    design = read_design(several)

    def run(a, **changes):
        job = list_of(design, [linear(128, 256, 384), linear(a, 512, 640)], **changes)
        memory, figures = run_rtl_job(design, job)
        (_, _, last_write, *_), (_, first_product, *_) = figures["commands"]
        return memory[640:768], first_product - last_write

    ahead, short = run(768)
    waiting, long = run(768, false_words={(1, READ_AHEAD): 0})
    assert np.array_equal(ahead, waiting) and short < long - 64
    # Were A read ahead here, it would be stale.
    assert not np.array_equal(run(384)[0], run(384, false_words={(1, READ_AHEAD): 7})[0])


def test_a_bad_table_names_its_command(several):
    design = read_design(several)
    addresses, strides = {"X": 0, "order": 384, "Y": 1024}, {"X": [16], "order": [], "Y": [16]}
    gather = Command("gather", addresses, strides, {"T": 2, "M": 2, "N": 8})
    with pytest.raises(SimulationError, match=r"command 1.*index out of range"):
        run_rtl_job(design, list_of(design, [linear(128, 256, 384), gather]))


PROGRAM = """
#include <stdio.h>
#include "several_driver.h"

int main(void) {
  unsigned char records[3 * several_command_bytes];
  several_list list = several_new_list(records, 0, 3);
  const uint64_t places[4][3] = {{128, 256, 384}, {768, 510, 640}, {640, 640, 896}, {0, 0, 1024}};
  for (int n = 0; n < 4; ++n) {
    several_arguments_linear linear = {.size_M = 8, .size_N = 8, .size_K = 8};
    linear.address_A = places[n][0], linear.address_B = places[n][1];
    linear.address_C = places[n][2];
    several_set_dense_strides_linear(&linear);
    if (several_add_linear(&list, &linear) != (n < 3)) return 1;
  }
  return fwrite(records, sizeof records, 1, stdout) != 1;
}
"""


def test_the_c_driver_builds_the_list_that_python_builds(several, tmp_path):
    (tmp_path / "main.c").write_text(PROGRAM)
    sources = [tmp_path / "main.c", several / "host" / "several_driver.c"]
    strict = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", f"-I{several / 'host'}"]
    subprocess.run(["gcc", *strict, *sources, "-o", tmp_path / "main"], check=True)
    built = subprocess.run([tmp_path / "main"], check=True, capture_output=True).stdout
    commands = [linear(128, 256, 384), linear(768, 510, 640), linear(640, 640, 896)]
    records = list_of(read_design(several), commands).records
    assert built == records.tobytes()
    assert list(records[:, READ_AHEAD // 4]) == [0b111, 0b101, 0b100]


def test_the_verilog_passes_lint(several):
    verilator, files = find_verilator(), sorted((several / "rtl").glob("*.v"))
    options = ["--lint-only", "-Wall", "--top-module", "several", several / "sim" / "lint.vlt"]
    command = [verilator.path, *options, *files]
    linted = subprocess.run(command, capture_output=True, text=True, env=verilator.environment())
    assert linted.returncode == 0, linted.stderr


@pytest.mark.long
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {"formats": {"K": "int4"}}),
        ({"formats": {"A": "uint8", "B": "int4"}}, {"formats": {"Q": "int8", "K": "int8"}}),
    ],
)
def test_narrower_operands_share_the_multipliers(first, second, tmp_path):
    systems = kernels.kernel(kernels.LINEAR, **first), kernels.kernel(kernels.SCORES, **second)
    design = build_accelerator(KernelSet("mixed", {system.name: system for system in systems}))
    assert design.report["multipliers"] == 8
    write_design(design, tmp_path)
    result = cosmotron.verify(tmp_path, runs=2, faults=False, allow_nonfinite=True, tolerance=1)
    assert result.passed, [case.failure for case in result.cases]
