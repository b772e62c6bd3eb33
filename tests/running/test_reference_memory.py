"""The timing that every cycle count rests on, against a master that asks as fast as it can."""

import subprocess

import pytest

from cosmotron.resources import SIM
from cosmotron.tools.programs import find_compiler

PORTS = """arvalid arready araddr arlen arsize rvalid rready rlast rresp awvalid awready awaddr
awlen awsize wvalid wready wlast bvalid bready bresp"""

MASTER = """
#include <cstdio>
#include <cstdlib>
#include "reference_memory.h"
template <int BYTES> struct Top {
  uint64_t %s;
  std::array<uint8_t, BYTES> m_axi_gmem_rdata, m_axi_gmem_wdata, m_axi_gmem_wstrb;
};
template <int BYTES> void print_beat_cycles(int requests, int beats) {
  Top<BYTES> top{};
  std::vector<uint8_t> bytes(4096);
  ReferenceMemory<Top<BYTES>> memory(top, bytes);
  top.m_axi_gmem_arsize = __builtin_ctz(BYTES);
  top.m_axi_gmem_arlen = beats - 1;
  top.m_axi_gmem_rready = 1;
  for (int cycle = 0; cycle < 1000; ++cycle) {
    memory.drive(cycle);
    top.m_axi_gmem_arvalid = requests > 0;
    requests -= top.m_axi_gmem_arvalid && top.m_axi_gmem_arready;
    if (top.m_axi_gmem_rvalid) std::printf("%%d ", cycle);
    memory.sample(cycle);
  }
}
int main(int, char** argv) {
  const int bytes = std::atoi(argv[1]);
  auto print = bytes == 4 ? print_beat_cycles<4> : bytes == 64 ? print_beat_cycles<64>
                                                               : print_beat_cycles<128>;
  print(std::atoi(argv[2]), std::atoi(argv[3]));
}
"""


@pytest.fixture(scope="module")
def beat_cycles(tmp_path_factory):
    folder, compiler = tmp_path_factory.mktemp("memory"), find_compiler()
    ports = ", ".join(f"m_axi_gmem_{port}" for port in PORTS.split())
    (folder / "master.cpp").write_text(MASTER % ports)
    command = [compiler.path, "-std=c++17", f"-I{SIM}", "master.cpp", "-o", "master"]
    subprocess.run(command, cwd=folder, env=compiler.environment(), check=True)

    def run(bus_bytes, requests, beats):
        words = map(str, (folder / "master", bus_bytes, requests, beats))
        return list(map(int, subprocess.check_output(list(words)).split()))

    return run


@pytest.mark.parametrize("bus_bytes", [4, 64])
def test_the_first_beat_takes_64_cycles_and_the_rest_one_each(beat_cycles, bus_bytes):
    assert beat_cycles(bus_bytes, requests=2, beats=3) == [64, 65, 66, 67, 68, 69]


def test_a_beat_of_two_lines_takes_two_cycles(beat_cycles):
    assert beat_cycles(128, requests=1, beats=3) == [64, 66, 68]


def test_the_33rd_request_waits_for_the_first_answer(beat_cycles):
    assert beat_cycles(64, requests=33, beats=1) == [*range(64, 96), 65 + 64]
