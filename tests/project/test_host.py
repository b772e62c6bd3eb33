"""The driver and the host examples set a run up just as the simulations do."""

import json
import os
import runpy
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import cosmotron
from cosmotron.project.directory import read_design
from cosmotron.running.image import dense_image
from cosmotron.running.verilator import build_simulators
from cosmotron.tools.programs import find_compiler

PROGRAM = """
#include <stdio.h>
#include "va_driver.h"
static int give_up(void *context) { return context != NULL; }
int main(void) {
  uint32_t words[64] = {va_ap_idle};
  va_bus bus = va_mapped_bus(words);
  va_arguments all = {0};
  all.size_t = 3, all.size_int = 40, all.size_half = 20, all.param_float = 0.1f;
  all.address_A = 0, all.scales_address_A = 4096, all.address_a = 8192;
  all.scales_address_a = 12288, all.address_bias = 16384, all.address_status = 20480;
  if (!va_set_dense_strides(&all) || va_launch(&bus, &all) != va_ok) return 1;
  bus.wait = give_up;
  if (va_launch(&bus, &all) != va_busy || va_finish(&bus) != va_gave_up) return 2;
  words[0] = va_ap_idle, words[va_offset_status / 4] = va_read_error;
  words[va_offset_cycles / 4 + 1] = 1;
  if (va_finish(&bus) != va_read_error || va_cycles(&bus) != UINT64_C(1) << 32) return 3;
  if (va_bytes_A(&all) != 120 || va_scales_bytes_A(&all) != 6 || va_bytes_status(&all) != 24) {
    return 4;
  }
  for (int word = 0; word < 64; ++word) printf("%u ", (unsigned)words[word]);
  return 0;
}
"""


def image_of(design):
    shapes = {tensor.name: design.system.shape(tensor.name) for tensor in design.system.inputs}
    return dense_image(design.system, {name: np.ones(shape) for name, shape in shapes.items()})


def test_the_driver_is_plain_c_and_writes_what_the_register_map_says(awkward_design, tmp_path):
    (tmp_path / "main.c").write_text(PROGRAM)
    host, compiler = awkward_design / "host", find_compiler()
    strict = ["-x", "c", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    command = [compiler.path, *strict, "-I", host, "-include", "va_driver.c", "main.c", "-omain"]
    subprocess.run(command, cwd=tmp_path, env=compiler.environment(), check=True)
    words = [int(word) for word in subprocess.check_output(tmp_path / "main").split()]
    design = read_design(awkward_design)
    writes = image_of(design).register_writes(design.registers)
    assert [(offset, words[offset // 4]) for offset, _ in writes] == writes


class Board:
    """Stands in for PYNQ: a flat memory, and registers whose start bit calls `on_start`."""

    def __init__(self, on_start):
        self.memory, self.end = np.zeros(1 << 18, np.uint8), 0
        self.words, self.on_start = {}, on_start

    def allocate(self, shape, dtype):
        class Buffer(np.ndarray):
            flush = invalidate = lambda self: None

        buffer = Buffer(shape, dtype, self.memory.data, self.end)
        buffer.device_address, self.end = self.end, self.end + -(-buffer.nbytes // 4096) * 4096
        return buffer

    def write(self, offset, word):
        if offset:
            self.words[offset] = word
        else:
            self.on_start(self)
            self.words[0] = 4

    def read(self, offset):
        return self.words.get(offset, 0)

    def run_example(self, folder, top, monkeypatch):
        overlay = SimpleNamespace(**{f"{top}_0": self})
        pynq = SimpleNamespace(Overlay=lambda bitstream: overlay, allocate=self.allocate)
        monkeypatch.setitem(sys.modules, "pynq", pynq)
        runpy.run_path(str(folder / "host" / "pynq_example.py"))["main"]("overlay.bit")


def test_the_pynq_example_lays_out_scales(awkward_design, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    design = read_design(awkward_design)
    image = image_of(design)
    for name, place in image.placements.items():
        place.view(image.memory).tofile(f"{name}.bin")
    board = Board(lambda board: None)
    board.run_example(awkward_design, "va", monkeypatch)
    assert all(board.words[at] == word for at, word in image.register_writes(design.registers))
    assert np.array_equal(board.memory[: board.end], image.memory)


@pytest.fixture
def gemm(tiny_design, tmp_path):
    """The same hardware, with small sizes in the examples."""
    spec = json.loads((tiny_design / "report.json").read_text())["spec"]
    (tmp_path / "spec.yaml").write_text(json.dumps(spec | {"sizes": {"M": 3, "N": 5, "K": 7}}))
    return cosmotron.generate(tmp_path / "spec.yaml", tmp_path / "design").directory


def test_the_pynq_example_multiplies_on_the_simulated_verilog(gemm, tmp_path, monkeypatch):
    def simulate(board):
        lines = [f"register {offset} {word}\n" for offset, word in board.words.items()]
        (tmp_path / "job.txt").write_text("".join(lines))
        board.memory.tofile("memory.bin")
        subprocess.run([harness, "job.txt", "memory.bin"], check=True)
        board.memory[:] = np.fromfile("memory.bin", np.uint8)

    monkeypatch.chdir(tmp_path)
    design = read_design(gemm)
    harness, rng = build_simulators(design) / "harness", np.random.default_rng(0)
    a, b = (rng.integers(-4, 5, design.system.shape(name)) for name in "AB")
    np.float16(a).tofile("A.bin")
    np.float16(b).tofile("B.bin")
    Board(simulate).run_example(gemm, "gemm", monkeypatch)
    assert np.array_equal(np.fromfile("C.bin", np.float32), (a @ b).ravel())


@pytest.mark.long
def test_the_harness_runs_the_driver(gemm):
    driver = gemm / "host" / "gemm_driver.c"
    driver.write_text(driver.read_text().replace("&arguments->size_K", "&arguments->size_M"))
    run = cosmotron.run(gemm, {"A": np.ones((2, 5)), "B": np.ones((5, 3))}, on="rtl")
    assert np.array_equal(run.outputs["C"], np.full((2, 3), 2))


@pytest.mark.skipif("XILINX_XRT" not in os.environ, reason="needs XRT's headers in $XILINX_XRT")
def test_the_xrt_example_compiles(awkward_design):
    include = f"{os.environ['XILINX_XRT']}/include"
    options = ["-std=c++17", "-Wall", "-Werror", "-fsyntax-only"]
    options += ["-isystem", include, "-isystem", f"{include}/xrt"]
    compiler = find_compiler()
    command = [compiler.path, *options, awkward_design / "host" / "xrt_example.cpp"]
    subprocess.run(command, env=compiler.environment(), check=True)
