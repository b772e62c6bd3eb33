"""Printed Verilog must mean what Amaranth's own simulator says that the module means."""

import random
import subprocess

from amaranth import Array, Cat, ClockDomain, Module, Mux, ResetSignal, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

from cosmotron.poly.affine import Affine
from cosmotron.rtl.integers import Integers
from cosmotron.rtl.verilog.library import netlist_of
from cosmotron.rtl.verilog.printer import print_module
from cosmotron.tools.programs import find_verilator


class Everything(wiring.Component):
    """One use of each construct, each in a 12-bit field of `release`."""

    a: In(8)
    b: In(8)
    release: Out(12 * 24)

    def elaborate(self, platform):
        m = Module()
        a, b, s = self.a, self.b, self.b.as_signed()
        held, chosen, patched = Signal(8, init=5), Signal(signed(9)), Signal(8)
        with m.If(a[0]):
            m.d.sync += held.eq(held + b)
        with m.Elif(a[1:3].any()):
            m.d.sync += held[2:5].eq(b)
        with m.Switch(a[:4]):
            with m.Case("1-0-", "0011"):
                m.d.comb += chosen.eq(s - 3)
            with m.Case(2):
                m.d.comb += chosen.eq(-a)
            with m.Default():
                m.d.comb += chosen.eq(7)
        m.d.comb += patched.eq(a ^ b)
        with m.If(b > a):
            m.d.comb += patched[3:6].eq(a)

        m.submodules.ram = ram = Memory(shape=8, depth=4, init=[], attrs={"keep": 1})
        m.submodules.rom = rom = Memory(shape=8, depth=4, init=[3, 1, 4, 200])
        write, read, table = (
            ram.write_port(granularity=4),
            ram.read_port(),
            rom.read_port(domain="comb"),
        )
        m.d.comb += [write.addr.eq(a), write.data.eq(b), write.en.eq(a[2:4])]
        # Amaranth's simulator clears an idle read port on reset, which its netlist does not.
        m.d.comb += [read.addr.eq(b), read.en.eq(a[7] | ResetSignal()), table.addr.eq(b[3:])]

        difference = Affine.of("a") - Affine.of("b") * 3
        integers = Integers(m, {"a": a, "b": b})
        values = [
            *(held, chosen, patched, read.data, table.data),
            *(a * s, (a + b)[1:], (a - b) >> 2, s >> a[:3], a << b[:2], ~s),
            *(s < a, s >= -5, Cat(a.all(), a.xor(), a[:0].all(), a[:0].any(), a[:0] == b[:0])),
            *(a.bit_select(b[:4], 3), b.word_select(a[:2], 3), Array([a, s, 9])[a[:2]]),
            *(Mux(a == b, a, s), abs(s), a.matches("1---0---", 3), a.rotate_left(3)),
            *(integers.value(v) for v in (difference // 6, difference % 5, difference // 4)),
        ]
        m.d.comb += [self.release.word_select(n, 12).eq(value) for n, value in enumerate(values)]
        return m


BENCH = """
#include <cstdio>
#include "Veverything.h"
int main() {
  Veverything top;
  for (unsigned a, b, reset; std::scanf("%u %u %u", &a, &b, &reset) == 3;) {
    top.a = a, top.b = b, top.rst = reset, top.clk = 0;
    top.eval();
    for (int word = 8; word >= 0; --word) std::printf("%08x", top.release_[word]);
    std::puts("");
    top.clk = 1;
    top.eval();
  }
}
"""


def test_verilator_agrees_with_amaranth(tmp_path):
    rng = random.Random(0)
    vectors = [(rng.randrange(256), rng.randrange(256), int(n % 97 == 50)) for n in range(2000)]
    expected, top, dut = [], Module(), Everything()
    top.domains.sync = domain = ClockDomain()
    top.submodules.dut = dut

    async def bench(ctx):
        for a, b, reset in vectors:
            for signal, value in ((dut.a, a), (dut.b, b), (domain.rst, reset)):
                ctx.set(signal, value)
            expected.append(ctx.get(dut.release))
            floors = [(a - 3 * b) // 6, (a - 3 * b) % 5, (a - 3 * b) // 4]
            assert [expected[-1] >> 12 * n & 0xFFF for n in (21, 22, 23)] == [
                f & 0xFFF for f in floors
            ]
            await ctx.tick()

    simulator = Simulator(top)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()

    component, domain = Everything(), ClockDomain("sync")
    clock = {"clk": domain.clk, "rst": domain.rst}
    netlist = netlist_of(component, component.elaborate(None), domain, clock)
    (tmp_path / "everything.v").write_text(print_module("everything", netlist, {}))
    assert "(* keep *)" in (tmp_path / "everything.v").read_text()
    (tmp_path / "bench.cpp").write_text(BENCH)
    verilator = find_verilator()
    command = [verilator.path, "--cc", "--exe", "--build", "everything.v", "bench.cpp"]
    command += ["-MAKEFLAGS", "OPT_FAST=-O0 OPT_GLOBAL=-O0"]
    subprocess.run(command, cwd=tmp_path, env=verilator.environment(), check=True)
    stimulus = "\n".join(" ".join(map(str, vector)) for vector in vectors)
    printed = subprocess.check_output(
        tmp_path / "obj_dir" / "Veverything", input=stimulus, text=True
    )
    assert [int(line, 16) for line in printed.split()] == expected
