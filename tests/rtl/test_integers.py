import random

import pytest
from amaranth import Module, Signal, signed
from amaranth.sim import Simulator

from cosmotron.poly.affine import Affine, Condition, Constraint, Piecewise
from cosmotron.rtl.integers import Integers

RANGES = {"a": range(4), "b": range(2), "c": range(64), "n": range(-32, 32), "one": range(1)}


def expression(rng, depth=0):
    total = Affine.of(rng.choice([0, 0, 1, -1, 2, -5, 37]))
    for name in rng.sample(list(RANGES), rng.randint(1, 3)):
        total += Affine.of(name) * rng.choice([1, 1, -1, 2, 4, -4, 8, 3])
    if depth < 2 and rng.random() < 0.5:
        inner, divisor = expression(rng, depth + 1), rng.choice([2, 4, 128, 3])
        part = inner % divisor if rng.random() < 0.6 else inner // divisor
        total = part * rng.choice([1, -1, 4]) + (total if rng.random() < 0.5 else 0)
    return total


def condition(rng):
    return Condition.any_of(
        [Constraint(expression(rng), rng.random() < 0.3) for _ in range(rng.randint(1, 2))]
        for _ in range(rng.randint(1, 2))
    )


@pytest.mark.parametrize("registered", [False, True])
def test_logic_agrees_with_python(registered):
    rng, m = random.Random(0), Module()
    signals = {name: Signal(values, name=name) for name, values in RANGES.items()}
    integers = Integers(m, signals, registered)
    logic = {}
    for _ in range(60):
        value, test = expression(rng), condition(rng)
        choice = Piecewise(((test, value), (test, expression(rng))))
        logic |= {value: integers.value(value), test: integers.holds(test)}
        logic[choice] = integers.piecewise(choice)
    results = {meaning: Signal(signed(20)) for meaning in logic}
    m.d.comb += [results[meaning].eq(value) for meaning, value in logic.items()]
    m.d.sync += Signal().eq(1)

    async def bench(ctx):
        for _ in range(80):
            values = {name: rng.choice(choices) for name, choices in RANGES.items()}
            for name, value in values.items():
                ctx.set(signals[name], value)
            if registered:
                await ctx.tick().repeat(Integers.DEPTH)
            for meaning, result in results.items():
                assert ctx.get(result) == meaning.evaluate(values), (str(meaning), values)

    simulator = Simulator(m)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
