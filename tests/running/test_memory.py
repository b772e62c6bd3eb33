"""The timing that every cycle count rests on, against timings worked out by hand."""

import subprocess

import pytest

from cosmotron.plan.machine import Machine, read_machine
from cosmotron.resources import SIM
from cosmotron.tools.programs import find_compiler

SIGNALS = """arvalid arready araddr arlen arsize rvalid rready rlast rresp awvalid awready awaddr
awlen awsize wvalid wready wlast bvalid bready bresp"""

# It makes each request of its input as soon as it may, and prints the cycle of each answer.
MASTER = """
#include <iostream>
#include "memory.h"
template <int BYTES> struct Top {
  uint64_t %s;
  std::array<uint8_t, BYTES> m_rdata, m_wdata, m_wstrb;
};
AXI_PORT(m)
template <int BYTES> void play(const MemorySettings& settings) {
  Top<BYTES> top{};
  std::vector<uint8_t> bytes(1 << 20);
  Traffic traffic;
  Memory<m<Top<BYTES>>> memory({top}, settings, bytes, traffic);
  top.m_arsize = top.m_awsize = __builtin_ctz(BYTES);
  top.m_rready = top.m_bready = top.m_wlast = 1;
  char kind;
  uint64_t from, address, beats;
  std::cin >> kind >> from >> address >> beats;
  for (uint64_t cycle = 0; cycle < 6000; ++cycle) {
    memory.drive(cycle);
    const bool asks = std::cin && cycle >= from;
    top.m_araddr = top.m_awaddr = address;
    top.m_arlen = beats - 1;
    top.m_arvalid = asks && kind == 'r' && top.m_arready;
    top.m_awvalid = top.m_wvalid = asks && kind == 'w' && top.m_awready && top.m_wready;
    if (top.m_arvalid || top.m_awvalid) std::cin >> kind >> from >> address >> beats;
    if (top.m_rvalid) std::cout << cycle << ' ';
    if (top.m_bvalid) std::cout << cycle << ' ';
    memory.sample(cycle);
  }
}
int main(int argc, char** argv) {
  MemorySettings settings;
  for (int n = 2; n < argc; n += 2) settings[argv[n]] = std::atof(argv[n + 1]);
  const int bytes = std::atoi(argv[1]);
  (bytes == 4 ? play<4> : bytes == 64 ? play<64> : play<128>)(settings);
}
"""

ROW = 8192
REFERENCE, FAR, DDR4 = map(read_machine, ("reference", "far", "ddr4"))


def read(address=0, beats=1, cycle=0):
    return f"r {cycle} {address} {beats}\n"


def write(address=0, cycle=0):
    return f"w {cycle} {address} 1\n"


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    folder, compiler = tmp_path_factory.mktemp("memory"), find_compiler()
    (folder / "master.cpp").write_text(MASTER % ", ".join(f"m_{s}" for s in SIGNALS.split()))
    command = [compiler.path, "-std=c++17", f"-I{SIM}", "master.cpp", "-o", "master"]
    subprocess.run(command, cwd=folder, env=compiler.environment(), check=True)

    def run(machine, *requests, bus_bytes=64):
        settings = [word for item in machine.memory.items() for word in item]
        words = [str(word) for word in (folder / "master", bus_bytes, *settings)]
        printed = subprocess.check_output(words, input="".join(requests), text=True)
        return list(map(int, printed.split()))

    return run


@pytest.mark.parametrize("bus_bytes", [4, 64])
def test_the_first_beat_takes_64_cycles_and_the_rest_one_each(answers, bus_bytes):
    assert answers(REFERENCE, *[read(beats=3)] * 2, bus_bytes=bus_bytes) == [*range(64, 70)]


def test_a_beat_of_two_lines_takes_two_cycles(answers):
    assert answers(REFERENCE, read(beats=3), bus_bytes=128) == [64, 66, 68]


def test_the_33rd_request_waits_for_the_first_answer(answers):
    assert answers(REFERENCE, *[read()] * 33) == [*range(64, 96), 65 + 64]


def test_far_takes_16_requests_and_256_cycles(answers):
    assert answers(FAR, *[read()] * 17) == [*range(256, 272), 257 + 256]


def test_a_write_does_not_wait_for_reads(answers):
    assert answers(REFERENCE, read(beats=4), write()) == [2, 64, 65, 66, 67]


def test_a_bandwidth_need_not_divide_a_line(answers):
    assert answers(Machine(memory_bandwidth=25.6), read(beats=5)) == [64, 66, 69, 71, 74]


def test_only_the_first_line_of_a_row_misses(answers):
    assert answers(DDR4, read(beats=2), read(4096, cycle=50)) == [128, 129, 170]


def test_another_bank_opens_at_once_and_leaves_the_first_open(answers):
    assert answers(DDR4, read(), read(ROW), read()) == [128, 137, 138]


def test_a_bank_opens_a_row_at_most_every_14_cycles(answers):
    assert answers(DDR4, read(), read(16 * ROW), read()) == [128, 128 + 14, 128 + 28]


def test_each_change_of_direction_takes_4_cycles(answers):
    """The read has the bus in cycle 8, the writes in 13 and 14, and the second read in 19."""
    assert answers(DDR4, read(), write(), write(), read()) == [14, 15, 128, 139]


def test_nothing_moves_in_the_last_105_of_2340_cycles(answers):
    found = answers(DDR4, read(), read(beats=2, cycle=2234), read(cycle=4575))
    assert found == [128, 2234 + 120, 2340 + 120, 4680 + 120]
