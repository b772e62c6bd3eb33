"""The driver and the host examples set a run up just as the simulations do."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import cosmotron
from cosmotron.cli import main
from cosmotron.project.directory import read_design
from cosmotron.running.image import dense_image
from cosmotron.running.verilator import build_simulators
from cosmotron.tools.programs import find_compiler
from tests.project.amd_tools import MOCKS, link

MEMORY_TIMING = "memory latency 20\nmemory bandwidth 64\nmemory requests 8\n"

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


class Clocks:
    """Gives the nearest rate that a PLL of 1 GHz divides into, as PYNQ does."""

    def __setattr__(self, name, mhz):
        vars(self)[name] = min((1000 / n for n in range(1, 64)), key=lambda rate: abs(rate - mhz))


class Board:
    """Stands in for PYNQ: a flat memory, and registers whose start bit calls `on_start`."""

    def __init__(self, on_start):
        self.memory, self.end = np.zeros(1 << 18, np.uint8), 0
        self.words, self.on_start, self.clocks = {}, on_start, Clocks()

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
        pynq.Clocks = self.clocks
        clock = '<PARAMETER NAME="PSU__CRL_APB__PL0_REF_CTRL__ACT_FREQMHZ" VALUE="299.997"/>'
        Path("overlay.hwh").write_text(f"<EDKSYSTEM>{clock}</EDKSYSTEM>")
        monkeypatch.setitem(sys.modules, "pynq", pynq)
        runpy.run_path(str(folder / "host" / "pynq_example.py"))["main"]("overlay.bit")


def test_the_pynq_example_lays_out_scales(awkward_design, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    design = read_design(awkward_design)
    image = image_of(design)
    shapes = {tensor.name: design.system.shape(tensor.name) for tensor in design.system.inputs}
    np.savez("ones.npz", **{name: np.ones(shape) for name, shape in shapes.items()})
    pack(awkward_design, ".", "--inputs", "ones.npz")
    Path("status.expected.bin").unlink()
    board = Board(lambda board: None)
    board.run_example(awkward_design, "va", monkeypatch)
    assert board.clocks.fclk0_mhz == 250
    assert all(board.words[at] == word for at, word in image.register_writes(design.registers))
    assert np.array_equal(board.memory[: board.end], image.memory)


@pytest.fixture
def gemm(tiny_design, tmp_path):
    """The same hardware, with small sizes in the examples."""
    spec = json.loads((tiny_design / "report.json").read_text())["spec"]
    (tmp_path / "spec.yaml").write_text(json.dumps(spec | {"sizes": {"M": 3, "N": 5, "K": 7}}))
    return cosmotron.generate(tmp_path / "spec.yaml", tmp_path / "design").directory


def pack(design, job, *options):
    assert not main(["pack", str(design), "-o", str(job), *map(str, options)])


def run_under_pynq(design, monkeypatch):
    def simulate(board):
        lines = [f"register {offset} {word}\n" for offset, word in board.words.items()]
        Path("job.txt").write_text("".join(lines) + MEMORY_TIMING)
        board.memory.tofile("memory.bin")
        subprocess.run([harness, "job.txt", "memory.bin"], check=True)
        board.memory[:] = np.fromfile("memory.bin", np.uint8)

    built = read_design(design)
    harness = build_simulators(built) / "harness"
    Board(simulate).run_example(design, built.report["top"], monkeypatch)


def xrt_program(design, folder):
    """Compiles the example against the stand-in, and gives a function that runs it."""
    for name in ("bo", "device", "hw_context", "experimental/xrt_ip", "experimental/xrt_xclbin"):
        header = folder / "xrt" / (f"{name}.h" if "/" in name else f"xrt_{name}.h")
        header.parent.mkdir(parents=True, exist_ok=True)
        header.write_text('#include "xrt.h"\n')
    compiler, sources = find_compiler(), sorted((design / "host").glob("*.c*"))
    command = [compiler.path, "-std=c++17", "-Wall", "-Werror", "-I.", "-I", MOCKS, *sources]
    subprocess.run(command, cwd=folder, env=compiler.environment(), check=True)
    command = [folder / "a.out", link(design, folder)[0]]
    harness = build_simulators(read_design(design)) / "harness"
    variables = os.environ | {"MOCK_HARNESS": harness, "MOCK_MEMORY_TIMING": MEMORY_TIMING}
    return lambda: subprocess.run(command, env=variables, capture_output=True, text=True)


@pytest.fixture
def product(gemm, tmp_path, monkeypatch):
    """Packs a job of other sizes than the spec's into the working folder, and gives its result."""
    rng = np.random.default_rng(0)
    a, b = rng.integers(-4, 5, (4, 9)), rng.integers(-4, 5, (9, 2))
    np.savez(tmp_path / "tensors.npz", A=a, B=b)
    pack(gemm, tmp_path / "job", "--inputs", tmp_path / "tensors.npz")
    monkeypatch.chdir(tmp_path / "job")
    return np.float32(a @ b).tobytes()


def test_the_pynq_example_multiplies_on_the_simulated_verilog(gemm, product, monkeypatch):
    run_under_pynq(gemm, monkeypatch)
    assert Path("C.bin").read_bytes() == product
    Path("C.expected.bin").write_bytes(product[::-1])
    with pytest.raises(SystemExit, match=r"C\.bin differs"):
        run_under_pynq(gemm, monkeypatch)
    Path("arguments.txt").unlink()
    with pytest.raises(SystemExit, match=r"A\.bin must hold 42 bytes"):
        run_under_pynq(gemm, monkeypatch)


def test_the_xrt_example_multiplies_on_the_simulated_verilog(gemm, product, tmp_path):
    run = xrt_program(gemm, tmp_path)
    assert "C.bin equals" in run().stdout
    assert Path("C.bin").read_bytes() == product
    Path("C.expected.bin").write_bytes(product[::-1])
    assert "C.bin differs" in run().stderr
    Path("arguments.txt").write_text("size_Q 3\n")
    assert "cannot set size_Q" in run().stderr


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "overrides", "sizes"),
    [
        (
            "gemm",
            ["mapping.tile.N=32", "mapping.format=mxfp8", "mapping.output_format=mxfp8"],
            "M=3,N=40,K=70",
        ),
        ("grouped_gemm", [], "G=3,T=20,N=5,K=6"),
    ],
)
def test_the_examples_run_scales_and_views(name, overrides, sizes, tmp_path, monkeypatch, capsys):
    small = ["mapping.array=[1,1]", "mapping.tile={M: 1, N: 1, K: 2}", "mapping.bus=32"]
    design = cosmotron.generate(name, tmp_path / "design", overrides=small + overrides).directory
    pack(design, tmp_path / "job", "--sizes", sizes)
    monkeypatch.chdir(tmp_path / "job")
    outputs = len(list(Path().glob("*.expected.bin")))
    run_under_pynq(design, monkeypatch)
    assert capsys.readouterr().out.count("equals") == outputs > 0
    assert xrt_program(design, tmp_path)().stdout.count("equals") == outputs


def test_pack_refuses_what_the_design_cannot_run(awkward_design, tmp_path, capsys):
    for options, message in [
        (["--sizes", "D=5"], "fixes it at 2"),
        (["--sizes", "half=5"], "Size half is int // 2"),
        (["--sizes", "t=5", "--inputs", "x.npz"], "The tensors give the sizes"),
    ]:
        assert main(["pack", str(awkward_design), "-o", str(tmp_path / "job"), *options]) == 2
        assert message in capsys.readouterr().err
    assert not (tmp_path / "job").exists()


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
