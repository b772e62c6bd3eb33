"""The accelerator as a part of someone else's Amaranth design."""

import re
from collections import deque
from pathlib import Path

import numpy as np
from amaranth.back import rtlil
from amaranth.sim import Simulator

DOCS = Path(__file__).resolve().parents[3] / "docs" / "fpga.md"
BUS_BYTES = 4


def documented_design():
    """The example in the docs, as it stands there."""
    (code,) = [c for c in re.findall(r"```python\n(.*?)```", DOCS.read_text(), re.S) if "Soc" in c]
    names = {}
    exec(code, names)
    return names["Soc"]()


async def serve_memory(ctx, axi, memory):
    reads, writes, beats, responses = deque(), deque(), deque(), 0
    for ready in (axi.arready, axi.awready, axi.wready):
        ctx.set(ready, 1)
    requests = [axi.arvalid, axi.araddr, axi.arlen, axi.awvalid, axi.awaddr, axi.awlen]
    others = [axi.wvalid, axi.wdata, axi.wstrb, axi.rvalid & axi.rready, axi.bvalid & axi.bready]
    async for _, _, *seen in ctx.tick().sample(*requests, *others):
        for queue, (valid, start, length) in ((reads, seen[:3]), (writes, seen[3:6])):
            queue += [(start + BUS_BYTES * n, n == length) for n in range(valid * (length + 1))]
        wvalid, data, strobes, read, answered = seen[6:]
        beats += [(data, strobes)] * wvalid
        responses -= answered
        if read:
            reads.popleft()
        if writes and beats:
            (address, last), (data, strobes) = writes.popleft(), beats.popleft()
            for lane in (lane for lane in range(BUS_BYTES) if strobes >> lane & 1):
                memory[address + lane] = data >> 8 * lane & 0xFF
            responses += last
        ctx.set(axi.bvalid, responses > 0)
        ctx.set(axi.rvalid, bool(reads))
        if reads:
            address, last = reads[0]
            ctx.set(axi.rdata, int.from_bytes(memory[address : address + BUS_BYTES], "little"))
            ctx.set(axi.rlast, last)


def test_it_multiplies_inside_a_larger_design():
    soc = documented_design()
    a, b = np.arange(6).reshape(2, 3), np.arange(9).reshape(3, 3) - 4
    memory = bytearray(256)
    memory[:6], memory[64:73] = np.int8(a).tobytes(), np.int8(b).tobytes()
    writes = soc.gemm.registers.writes(
        {"A": 0, "B": 64, "C": 128}, {"A": [3], "B": [3], "C": [12]}, {"M": 2, "N": 3, "K": 3}
    )

    async def host(ctx):
        axi = soc.control
        ctx.set(axi.wstrb, 0xF)
        ctx.set(axi.bready, 1)
        for offset, word in [*writes, (0x04, 1), (0x08, 1), (0x00, 1)]:
            for signal, value in ((axi.awaddr, offset), (axi.wdata, word)):
                ctx.set(signal, value)
            for level, sign in ((1, axi.awready & axi.wready), (0, axi.bvalid)):
                ctx.set(axi.awvalid, level)
                ctx.set(axi.wvalid, level)
                await ctx.tick().until(sign)
        for _ in range(2000):
            await ctx.tick()
            if ctx.get(soc.led):
                return
        raise AssertionError("the run did not end")

    async def served(ctx):
        await serve_memory(ctx, soc.memory, memory)

    simulator = Simulator(soc)
    simulator.add_clock(1e-8)
    simulator.add_testbench(served, background=True)
    simulator.add_testbench(host)
    simulator.run()
    assert np.array_equal(np.frombuffer(memory, np.int32, 6, 128), (a @ b).ravel())


def test_amaranths_own_back_end_takes_it():
    text = rtlil.convert(documented_design(), name="soc")
    assert "memory__araddr" in text and "cell $mul" in text
