"""Matrix units on one pool of multipliers."""

import numpy as np
import pytest
from amaranth import Module, Value
from amaranth.lib import wiring
from amaranth.sim import Simulator

from cosmotron.ops.meaning import compute
from cosmotron.ops.number_systems import BIT_ACCURATE
from cosmotron.ops.operation import Matmul
from cosmotron.rtl.units.matmul import MatmulUnit
from cosmotron.rtl.units.pool import MultiplierPool
from tests.rtl.streams import Received, always, assert_tiles, at_random, to_beats
from tests.rtl.units.check import random_operands, whole
from tests.rtl.units.test_matmul import product

POOL = (2, 2)
PRODUCTS = [
    product((4, 5, 3), Matmul(2, 2, pool=POOL), (8, 4)),
    product((5, 2, 4), Matmul(2, 2, True, True, pool=POOL), (8, 2)),
    product((2, 3, 1), Matmul(2, 1, pool=POOL), (4, 1)),
    product((1, 1, 1), Matmul(1, 1, pool=POOL), (1, 1)),
]


def run_pool(products, tiles, offer=lambda seed: always, accept=lambda number: always, cut=whole):
    """Checks the bits of so many tiles of each product. Gives the cycles of each one's beats."""
    m, units = Module(), [MatmulUnit(*each, None) for each in products]
    m.submodules.pool = pool = MultiplierPool(tuple(unit.plan for unit in units), None)
    m.submodules += units
    for unit, turn in zip(units, pool.turns, strict=True):
        wiring.connect(m, unit.turn, turn)
    simulator, received = Simulator(m), [Received() for _ in units]
    simulator.add_clock(1e-6)

    def source(port, beats, offers):
        async def bench(ctx):
            for number, beat in enumerate(beats):
                ctx.set(port.valid, 0)
                for _ in range(0 if offers(number) else 5):
                    await ctx.tick()
                ctx.set(port.valid, 1)
                ctx.set(Value.cast(port.payload), beat)
                await ctx.tick().until(port.ready)
            ctx.set(port.valid, 0)

        return bench

    def sink(port, count, accepts, found):
        async def bench(ctx):
            for cycle in range(2000):
                if len(found.items) == count:
                    return
                ctx.set(port.ready, accepts(cycle))
                _, _, valid, item = await ctx.tick().sample(port.valid, Value.cast(port.payload))
                if valid and accepts(cycle):
                    found.items.append(item)
                    found.cycles.append(cycle)
            raise AssertionError("hung")

        return bench

    drawn = (random_operands(unit.inputs, n) for unit, n in zip(units, tiles, strict=True))
    operands = [list(map(cut, given)) for given in drawn]
    expected = [
        compute(unit.operation, given, unit.output.tile, BIT_ACCURATE)
        for unit, given in zip(units, operands, strict=True)
    ]
    for number, (unit, given) in enumerate(zip(units, operands, strict=True)):
        for side, (port, stream) in enumerate(zip(unit.operands, unit.inputs, strict=True)):
            bench = source(port, to_beats(given[side], stream), offer(2 * number + side))
            simulator.add_testbench(bench, background=True)
        count = sum(expected[number].rows) * unit.output.row_beats
        simulator.add_testbench(sink(unit.o, count, accept(number), received[number]))
    simulator.run()
    for unit, results, found in zip(units, expected, received, strict=True):
        assert_tiles(found.items, unit.output, results, results.rows)
    return [(unit.plan, found.cycles) for unit, found in zip(units, received, strict=True)]


def test_unequal_products_keep_their_bits_under_stalls():
    run_pool(PRODUCTS, [4, 4, 4, 4], at_random, lambda n: at_random(9 + n, 40), cut=lambda x: x)


def test_no_cycle_is_lost_between_turns():
    runs = run_pool(PRODUCTS[:3], [4, 4, 4])
    round_trip = sum(plan.cycles for plan, _ in runs)
    for plan, cycles in runs:
        assert np.diff(cycles[:: plan.output.beats])[1] == round_trip


@pytest.mark.parametrize("stuck", [0, pytest.param(1, marks=pytest.mark.long)])
def test_a_product_without_room_leaves_the_pool_to_the_other(stuck):
    def accept(number):
        return lambda cycle: number != stuck or cycle > 300

    plan, cycles = run_pool(PRODUCTS[:2], [5 + 3 * (1 - stuck)] * 2, accept=accept)[1 - stuck]
    assert cycles[-1] < 300
    assert np.diff(cycles[:: plan.output.beats])[-1] == plan.cycles
