import pytest
from amaranth.sim import Simulator

from cosmotron.ir.system import MAX_SIZE
from cosmotron.plan.registers import Register, RegisterMap, Status
from cosmotron.rtl.shell.control import Control

MAP = RegisterMap(
    (
        Register("address", "A", 0x10, bits=64),
        Register("stride", "A", 0x18, axis=0),
        Register("size", "M", 0x1C, limit=MAX_SIZE, tile=4),
        Register("size", "N", 0x20, limit=100, tile=6),
        Register("size", "K", 0x24, limit=MAX_SIZE, tile=7),
        Register("integer", "window", 0x28),
        Register("status", "status", 0x2C),
        Register("cycles", "cycles", 0x30, bits=64),
    )
)
START, DONE, IDLE, READY, AUTO_RESTART = 1, 2, 4, 8, 128


class Host:
    def __init__(self, ctx, control):
        self.ctx, self.control, self.axi = ctx, control, control.axi

    async def write(self, offset, word, strobes=0xF):
        ctx, axi = self.ctx, self.axi
        for signal, value in [(axi.wdata, word), (axi.wstrb, strobes), (axi.wvalid, 1)]:
            ctx.set(signal, value)
        await ctx.tick().repeat(2)
        ctx.set(axi.awaddr, offset)
        ctx.set(axi.awvalid, 1)
        await ctx.tick().until(axi.awready & axi.wready)
        ctx.set(axi.awvalid, 0)
        ctx.set(axi.wvalid, 0)
        await self.accept(axi.bvalid, axi.bready)

    async def read(self, offset):
        self.ctx.set(self.axi.araddr, offset)
        self.ctx.set(self.axi.arvalid, 1)
        await self.ctx.tick().until(self.axi.arready)
        self.ctx.set(self.axi.arvalid, 0)
        await self.accept(self.axi.rvalid, self.axi.rready)
        return self.ctx.get(self.axi.rdata)

    async def accept(self, valid, ready):
        await self.ctx.tick()
        assert self.ctx.get(valid)
        await self.pulse(ready)
        assert not self.ctx.get(valid)

    async def pulse(self, signal):
        self.ctx.set(signal, 1)
        await self.ctx.tick()
        self.ctx.set(signal, 0)

    async def start(self, command=START, **sizes):
        values = {"M": 8, "N": 8, "K": 8, "window": -3} | sizes
        for offset, word in MAP.writes({"A": 7 << 32 | 9}, {"A": [48]}, values):
            await self.write(offset, word)
        await self.write(0, command)

    async def until_running(self):
        for _ in range(40):
            if self.ctx.get(self.control.running):
                return True
            await self.ctx.tick()
        return False

    async def finish(self, after=10):
        assert await self.until_running()
        await self.ctx.tick().repeat(after)
        await self.pulse(self.control.finished)
        assert not self.ctx.get(self.control.running)


def simulate(script):
    control = Control(MAP)

    async def bench(ctx):
        await script(Host(ctx, control), ctx, control)

    simulator = Simulator(control)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()


def test_arguments_and_tile_counts_are_steady_throughout_a_run():
    async def script(host, ctx, control):
        for m, n, k in [(1, 1, 1), (8, 6, 7), (9, 7, 8), (MAX_SIZE, 100, MAX_SIZE)]:
            await host.start(M=m, N=n, K=k)
            assert await host.until_running()
            expected = {"M": m, "N": n, "K": k, "window": -3}
            expected |= {"M.tiles": -(-m // 4), "N.tiles": -(-n // 6), "K.tiles": -(-k // 7)}
            for offset in (0x10, 0x18, 0x1C, 0x20, 0x28):
                assert {
                    name: ctx.get(s) for name, s in control.arguments.symbols.items()
                } == expected
                await host.write(offset, 55)
            assert ctx.get(control.arguments.addresses["A"]) == 7 << 32 | 9
            assert ctx.get(control.arguments.strides["A"][0]) == 48
            await host.finish()

    simulate(script)


def test_registers_read_back_by_strobes():
    async def script(host, ctx, control):
        await host.write(0x14, 0x11223344)
        await host.write(0x14, 0xAABBCCDD, strobes=0b0110)
        await host.write(MAP.status.offset, 3)
        assert [await host.read(at) for at in (0x14, MAP.status.offset, 0x3C)] == [0x11BBCC44, 0, 0]

    simulate(script)


def test_done_is_cleared_by_reading_and_cycles_count_one_run():
    async def script(host, ctx, control):
        assert await host.read(0) == IDLE
        counts = []
        for length in (50, 20):
            await host.start()
            assert await host.read(0) == START
            await host.finish(after=length)
            assert [await host.read(0), await host.read(0)] == [DONE | IDLE | READY, IDLE]
            counts.append(await host.read(MAP.cycles.offset))
        assert counts[0] - counts[1] == 30
        assert 20 < counts[1] <= 20 + 29

    simulate(script)


def test_finished_is_ignored_as_a_run_begins():
    async def script(host, ctx, control):
        ctx.set(control.finished, 1)
        await host.start()
        assert await host.until_running()
        await ctx.tick().repeat(3)
        assert ctx.get(control.running)

    simulate(script)


@pytest.mark.parametrize(
    ("sizes", "status"),
    [
        ({"N": 0}, Status.SIZE_ZERO),
        ({"N": 101}, Status.SIZE_PAST_LIMIT),
        ({"M": 1 << 31 | 4}, Status.SIZE_PAST_LIMIT),
        ({"M": 0, "N": 101}, Status.SIZE_ZERO),
    ],
)
def test_a_bad_size_ends_the_run_before_the_core_starts(sizes, status):
    async def script(host, ctx, control):
        await host.start(**sizes)
        assert not await host.until_running()
        assert await host.read(0) & DONE
        assert await host.read(MAP.status.offset) == status
        await host.start()
        await host.finish()
        assert await host.read(MAP.status.offset) == Status.OK

    simulate(script)


@pytest.mark.parametrize(
    ("errors", "status"),
    [(["write_error"], Status.WRITE_ERROR), (["read_error", "write_error"], Status.READ_ERROR)],
)
def test_a_bus_error_is_reported_after_the_run_drains(errors, status):
    async def script(host, ctx, control):
        await host.start()
        assert await host.until_running()
        for error in errors:
            await host.pulse(getattr(control, error))
        assert await host.read(0) == START
        await host.finish()
        assert await host.read(MAP.status.offset) == status

    simulate(script)


def test_the_interrupt_needs_both_enables_and_is_cleared_by_toggling():
    async def script(host, ctx, control):
        await host.start()
        await host.finish()
        assert await host.read(0x0C) == 0
        await host.write(0x08, 1)
        await host.start()
        await host.finish()
        assert (await host.read(0x0C), ctx.get(control.interrupt)) == (1, 0)
        await host.write(0x04, 1)
        assert ctx.get(control.interrupt)
        await host.write(0x0C, 1)
        assert (await host.read(0x0C), ctx.get(control.interrupt)) == (0, 0)

    simulate(script)


def test_auto_restart_runs_again_until_it_is_cleared():
    async def script(host, ctx, control):
        await host.start(START | AUTO_RESTART)
        await host.finish()
        await host.write(0, 0)
        await host.finish()
        assert not await host.until_running()

    simulate(script)
