import random

import pytest
from amaranth.sim import Simulator

from cosmotron.rtl.dma.offsets import DIGIT_BITS
from cosmotron.rtl.dma.rows import Rows
from tests.rtl.dma.bench import geometry

ADDRESS = 0x00FF_FFFF_FFFF_FFF0


def listed(tile, strides, starts, stalls=0.0):
    """The cycle and the byte address of each row, for 16-bit elements on a 64-bit bus."""
    rows, rng, found = Rows(geometry(tile, 2, 16, 64)), random.Random(0), []

    async def bench(ctx):
        ports = [rows.address, *rows.strides, *rows.extents]
        for port, value in zip(ports, [ADDRESS, *strides, *[1 << 24] * len(tile)], strict=True):
            ctx.set(port, value)
        waiting = list(starts)
        for cycle in range(20 * len(starts)):
            ctx.set(rows.o.ready, ready := rng.random() >= stalls)
            ctx.set(rows.command.valid, offer := bool(waiting) and rng.random() >= stalls)
            if offer and ctx.get(rows.command.ready):
                ctx.set(rows.command.payload, {"start": waiting.pop(0)})
            if ready and ctx.get(rows.o.valid):
                found.append((cycle, 8 * ctx.get(rows.o.p.line) + 2 * ctx.get(rows.o.p.offset)))
            await ctx.tick()

    simulator = Simulator(rows)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
    return found


@pytest.mark.parametrize("strides", [(6,), (0xFFFF_FFFE,), (0xFFFF_FFFE, 0x3_FFFE, 0xFFFF_FFFE)])
def test_addresses_are_exact_for_the_largest_starts_and_strides(strides):
    rng, tile = random.Random(1), (*[1] * (len(strides) - 1), 2, 2)
    values = [0, 5, (1 << DIGIT_BITS) - 1, 1 << DIGIT_BITS, 0xABCDEF, (1 << 24) - 2]
    starts = [[rng.choice(values) for _ in tile] for _ in range(40)]
    corners = (ADDRESS + sum(map(int.__mul__, start, (*strides, 2))) for start in starts)
    expected = [corner + row * strides[-1] for corner in corners for row in range(2)]
    assert [address for _, address in listed(tile, strides, starts, stalls=0.3)] == expected


@pytest.mark.parametrize(("stride", "interval"), [(0x3_FFFE, 1), (0x4_0000, 4)])
def test_only_a_long_stride_slows_one_row_tiles(stride, interval):
    cycles = [cycle for cycle, _ in listed((1, 2), [stride], [(n, 0) for n in range(8)])]
    assert cycles == list(range(cycles[0], cycles[0] + 8 * interval, interval))
