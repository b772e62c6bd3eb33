"""Constant terms vanish from the Verilog, and what is left means the same."""

import random
import re
import subprocess

import pytest
from amaranth import C, Cat, ClockDomain, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

from cosmotron.rtl.verilog.library import netlist_of
from cosmotron.rtl.verilog.printer import print_module
from cosmotron.tools.programs import find_verilator


class Logic(wiring.Component):
    """The values that `build(m, a, b)` gives, in fields of `bits` each."""

    def __init__(self, build, count=1, bits=4):
        self.build, self.bits = build, bits
        super().__init__({"a": In(4), "b": In(4), "y": Out(count * bits)})

    def elaborate(self, platform):
        m = Module()
        for n, value in enumerate(self.build(m, self.a, self.b)):
            m.d.comb += self.y[n * self.bits : (n + 1) * self.bits].eq(value)
        return m


def verilog(component):
    domain = ClockDomain("sync")
    clock = {"clk": domain.clk, "rst": domain.rst}
    return print_module(
        "logic_", netlist_of(component, component.elaborate(None), domain, clock), {}
    )


def wire(m, value):
    signal = Signal(value.shape(), name="")
    m.d.comb += signal.eq(value)
    return signal


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda m, a, b: a & ~C(0, 4), "a"),
        (lambda m, a, b: Mux(wire(m, C(1)), a, b), "a"),
        (lambda m, a, b: a + 0, "a"),
        (lambda m, a, b: a + wire(m, b & 0) * b, "a"),
        (lambda m, a, b: Mux(a >= 0, b, a), "b"),
        (lambda m, a, b: Mux(a == 16, a, b), "b"),
        (lambda m, a, b: Mux(a <= 15, ~~a, b), "a"),
        (lambda m, a, b: a ^ 15, "~a"),
        (lambda m, a, b: a >> wire(m, C(2)), "{2'd0, a[3:2]}"),
        (lambda m, a, b: Cat(a[0], C(1)).all(), "{3'd0, a[0]}"),
    ],
)
def test_a_constant_term_is_folded(build, expected):
    text = verilog(Logic(lambda *given: [build(*given)]))
    assert re.findall(r"assign (\w+) = (.*);", text) == [("y", expected)]


OPERATORS = [
    *(lambda x, y: x + y, lambda x, y: x - y, lambda x, y: x * y, lambda x, y: -x),
    *(lambda x, y: x & y, lambda x, y: x | y, lambda x, y: x ^ y, lambda x, y: ~x),
    *(lambda x, y: x == y, lambda x, y: x != y, lambda x, y: ~(x == y)),
    *(lambda x, y: x < y, lambda x, y: x <= y, lambda x, y: x > y, lambda x, y: x >= y),
    *(lambda x, y: x << y[:2], lambda x, y: x >> y.as_unsigned(), lambda x, y: Cat(x, y)),
    *(lambda x, y: x.any(), lambda x, y: x.all(), lambda x, y: x.xor(), lambda x, y: x.bool()),
    *(lambda x, y: x.as_unsigned() // 3, lambda x, y: x.as_unsigned() % 1, lambda x, y: x[-1]),
    *(lambda x, y: x.as_signed(), lambda x, y: x.as_unsigned().word_select(y[:2], 3)),
]
COUNT = 400


def random_values(m, a, b):
    """Expressions in which about half of the leaves are constant."""
    rng = random.Random(1)

    def value(depth):
        if not depth:
            width = rng.choice([1, 1, 2, 4])
            fixed = C(rng.choice([0, 1, 2**width - 1, rng.randrange(2**width)]), width)
            return rng.choice([a[:width], b[-width:], fixed, wire(m, fixed)])
        x, y, z = (value(rng.randrange(depth)) for _ in range(3))
        if rng.random() < 0.15:
            return Mux(z, x, y)
        if rng.random() < 0.1:
            chosen = Signal(3, init=5)
            with m.If(z.bool()):
                m.d.comb += chosen.eq(x)
            with m.Elif(x[0]):
                m.d.comb += chosen[1:].eq(y)
            return chosen
        result = rng.choice(OPERATORS)(x, y)
        # Amaranth's simulator does not cut the operand of a `word_select` to its width.
        return wire(m, result if len(result) <= 8 else result[:8])

    return [value(3) for _ in range(COUNT)]


BENCH = """
#include <cstdio>
#include "Vlogic_.h"
int main() {
  Vlogic_ top;
  for (int n = 0; n < 256; ++n) {
    top.a = n & 15, top.b = n >> 4;
    top.eval();
    for (int word = sizeof top.y / 4; word--;) std::printf("%08x", top.y[word]);
    std::puts("");
  }
}
"""


@pytest.mark.long
def test_folded_expressions_agree_with_amaranth_on_every_input(tmp_path):
    dut, expected = Logic(random_values, COUNT, 8), []

    async def bench(ctx):
        for n in range(256):
            ctx.set(Cat(dut.a, dut.b), n)
            expected.append(ctx.get(dut.y))

    simulator = Simulator(dut)
    simulator.add_testbench(bench)
    simulator.run()

    (tmp_path / "logic_.v").write_text(verilog(Logic(random_values, COUNT, 8)))
    (tmp_path / "bench.cpp").write_text(BENCH)
    verilator = find_verilator()
    command = [verilator.path, "--cc", "--exe", "--build", "-Wno-CMPCONST", "-Wno-UNSIGNED"]
    command += ["logic_.v", "bench.cpp", "-MAKEFLAGS", "OPT_FAST=-O0 OPT_GLOBAL=-O0"]
    subprocess.run(command, cwd=tmp_path, env=verilator.environment(), check=True)
    printed = subprocess.check_output(tmp_path / "obj_dir" / "Vlogic_", text=True)
    assert [int(line, 16) for line in printed.split()] == expected
