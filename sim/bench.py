"""The cocotb bench of every design, with cocotbext-axi as the host and as the memory.

It works in a folder that holds the design's report.json, the list of jobs in jobs.json, and for
job N the memory image N.bin. It updates each image in place and writes how the job ended to
N.json. `cosmotron verify` makes the jobs and judges the results.
"""

import json
import logging
import random
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, First, RisingEdge, SimTimeoutError, Timer, with_timeout
from cocotbext.axi import AxiBus, AxiLiteBus, AxiLiteMaster, AxiSlave

warnings.filterwarnings("ignore", category=DeprecationWarning)

PERIOD_NS = 10
CONTROL, GLOBAL_INTERRUPT_ENABLE, INTERRUPT_ENABLE, INTERRUPT_STATUS = 0x00, 0x04, 0x08, 0x0C
START, DONE, IDLE = 1, 2, 4
WATCH_CYCLES = 256
LONGEST_STALL = 40
CONTROL_INPUTS = "awvalid awaddr wvalid wdata wstrb bready arvalid araddr rready"
MASTER_INPUTS = "awready wready bvalid bid bresp arready rvalid rid rdata rresp rlast"


class Memory:
    """A flat image. cocotbext-axi answers with an error where an access raises."""

    def __init__(self) -> None:
        self.image = bytearray()
        self.fault: str | None = None

    async def read(self, address: int, length: int) -> bytes:
        self._check("read", address + length)
        return bytes(self.image[address : address + length])

    async def write(self, address: int, data: bytes) -> None:
        self._check("write", address + len(data))
        self.image[address : address + len(data)] = data

    def _check(self, access: str, end: int) -> None:
        if access == self.fault or end > len(self.image):
            raise IndexError(access)


def stall_pattern(share: float, rng: random.Random) -> Iterator[bool]:
    """Stalls in `share` of the cycles: mostly briefly, now and then long enough to fill queues."""
    while True:
        length = rng.randint(1, LONGEST_STALL if rng.random() < 0.1 else 2)
        yield from [rng.random() < share] * length


def set_bits(signal: Any) -> list[int]:
    return [number for number, bit in enumerate(reversed(str(signal.value))) if bit == "1"]


def clear_inputs(dut: Any, masters: list[str]) -> None:
    """So that any unknown value in a simulation with four states comes from the design."""
    inputs = {"s_axi_control": CONTROL_INPUTS} | dict.fromkeys(masters, MASTER_INPUTS)
    for port, names in inputs.items():
        for name in names.split():
            getattr(dut, f"{port}_{name}").value = 0


def masters_of(report: dict[str, Any]) -> list[str]:
    return [port["name"] for port in report["memory_ports"]]


class Bench:
    def __init__(self, dut: Any, report: dict[str, Any], plan: dict[str, Any]) -> None:
        self.dut = dut
        self.offsets = {register["kind"]: register["offset"] for register in report["registers"]}
        self.patience = plan["patience"]
        self.rng = random.Random(plan["seed"])
        self.memory = Memory()
        self.last_cycles = 0
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.ERROR)
        clocking = {"clock": dut.ap_clk, "reset": dut.ap_rst_n, "reset_active_level": False}
        self.host = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axi_control"), **clocking)
        self.masters = masters_of(report)
        self.channels = []
        for master in self.masters:  # Each stalls by itself, and all see one memory.
            slave = AxiSlave(AxiBus.from_prefix(dut, master), target=self.memory, **clocking)
            slave.read_if.ar_channel.queue_occupancy_limit = 32
            self.channels += [
                ("ar", slave.read_if.ar_channel),
                ("r", slave.read_if.r_channel),
                ("aw", slave.write_if.aw_channel),
                ("w", slave.write_if.w_channel),
                ("b", slave.write_if.b_channel),
            ]
        clear_inputs(dut, self.masters)  # The bus models make idle signals unknown.

    async def reset(self) -> None:
        self.dut.ap_rst_n.value = 0
        await ClockCycles(self.dut.ap_clk, 4)
        self.dut.ap_rst_n.value = 1
        await ClockCycles(self.dut.ap_clk, 2)

    async def run(self, job: dict[str, Any], image: bytes) -> dict[str, Any]:
        for name, channel in self.channels:
            share = job["stalls"].get(name)
            channel.set_pause_generator(stall_pattern(share, self.rng) if share else None)
            channel.pause = False
        self.memory.fault = job["fault"]
        if job["fault"] == "reset":
            await self.start(job, image)
            await ClockCycles(self.dut.ap_clk, max(self.last_cycles // 2, 1))
            await self.reset()
        await self.start(job, image)
        if not await self.finishes():
            return {"blocked": set_bits(self.dut.blocked), "starved": set_bits(self.dut.starved)}
        control = await self.host.read_dword(CONTROL)
        if control & (START | DONE | IDLE) != DONE | IDLE:
            return {"failure": f"After the interrupt the control register reads {control:#x}."}
        await self.host.write_dword(INTERRUPT_STATUS, 1)
        status = await self.host.read_dword(self.offsets["status"])
        self.last_cycles = await self.host.read_qword(self.offsets["cycles"])
        facts = {"status": status, "cycles": self.last_cycles}
        if "progress" in self.offsets:
            facts["progress"] = await self.host.read_dword(self.offsets["progress"])
        return facts

    async def start(self, job: dict[str, Any], image: bytes) -> None:
        self.memory.image = bytearray(image)
        enables = [(GLOBAL_INTERRUPT_ENABLE, 1), (INTERRUPT_ENABLE, 1)]
        for offset, word in [*job["writes"], *enables, (CONTROL, START)]:
            await self.host.write_dword(offset, word)

    async def finishes(self) -> bool:
        """Waits for done, or until nothing has moved for too long. It looks only now and then."""
        dut = self.dut
        answers = [getattr(dut, f"{port}_{name}valid") for port in self.masters for name in "rb"]
        signs = [dut.progress, *answers, dut.interrupt]
        while not dut.interrupt.value:
            if not dut.progress.value:
                timeout = Timer(self.patience * PERIOD_NS, "ns")
                if await First(timeout, *map(RisingEdge, signs)) is timeout:
                    return False
            if not dut.interrupt.value:
                await First(Timer(WATCH_CYCLES * PERIOD_NS, "ns"), RisingEdge(dut.interrupt))
        return True


@cocotb.test()
async def run_jobs(dut: Any) -> None:
    plan = json.loads(Path("jobs.json").read_text())
    report = json.loads(Path("report.json").read_text())
    # The design starts in a random state, so the bus models join only once it has been reset.
    dut.ap_rst_n.value = 0
    clear_inputs(dut, masters_of(report))
    Clock(dut.ap_clk, PERIOD_NS, "ns", impl="gpi").start(start_high=False)
    await ClockCycles(dut.ap_clk, 4)
    bench = Bench(dut, report, plan)
    await bench.reset()
    for number, job in enumerate(plan["jobs"]):
        print(f"job {number}", flush=True)
        image = Path(f"{number}.bin")
        try:
            run = bench.run(job, image.read_bytes())
            facts = await with_timeout(run, job["budget"] * PERIOD_NS, "ns")
        except SimTimeoutError:
            facts = {"failure": f"The design was not done after {job['budget']} cycles."}
        image.write_bytes(bench.memory.image)
        Path(f"{number}.json").write_text(json.dumps(facts))
        if "status" not in facts:
            await bench.reset()
