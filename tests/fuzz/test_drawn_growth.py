"""The work of `check` grows about linearly with the equations. It is counted, not timed."""

import bisect
import cProfile
import random

import pytest

import cosmotron
from cosmotron.poly.sets import isl
from tests.fuzz.seeds import seeds
from tests.scaling_specs import between, intervals, spec, system

# Four times the equations may take this much more work. Quadratic work would give 16.
MOST_GROWTH = 6

# The equations of `new`, which reads `old` and `older`. `n` counts the steps.
STEPS = {
    "plain": ["{new}(i) = {old}(i) + {n}"],
    "copy": ["{new}(i) = {old}(i)"],
    "diamond": ["{new}(i) = where({old}(i) >= {older}(i), {old}(i) - {older}(i), {old}(i))"],
    "let": ["let t{n} = {old}(i) * {older}(i)", "{new}(i) = t{n} + t{n}"],
    "element": ["{new}(i) = {old}(i) + X[i + element({n})]"],
    "shift": ["{new}(0) = {old}(0)", "{new}(i) = {old}(i-1) + {old}(i)"],
    "scan": ["{new}(0) = {old}(0)", "{new}(i) = {new}(i-1) + {old}(i)"],
    "interval": ["{new}(i) = {old}(i) * 2 if {interval}", "{new}(i) = {old}(i)"],
    "remainder": ["{new}(i) = -{old}(i) if i % 4 == 1 or not i != {n}", "{new}(i) = {old}(i)"],
    "case": ["chosen(i) = X[i] + {n} if {interval}", "{new}(i) = {old}(i) + chosen(i)"],
}
ROUNDS = {
    "sizes": {"G": 2, "N": 12},
    "inputs": {"A": ["G", "N"]},
    "outputs": {"B": ["G", "N"]},
    "for_each": {"g": "G"},
    "views": "X[n < N] = A[g, n]\nY[n < N] = B[g, n]\n",
}


def drawn(seed, count):
    """A chain that repeats three kinds of step. Any ten seeds in a row have every kind."""
    rng = random.Random(seed)
    kinds = [list(STEPS)[seed % len(STEPS)], *rng.sample(list(STEPS), 2)]
    steps = []
    for n in range(count):
        names = {"new": f"v{n + 1}", "old": f"v{n}", "older": f"v{max(n - 1, 0)}"}
        steps.append(
            [line.format(n=n, interval=between(n), **names) for line in STEPS[kinds[n % 3]]]
        )
    lines = [line for step in steps[:: rng.choice([1, -1])] for line in step]
    lines += ["chosen(i) = X[i]", "v0(i) = X[i]", f"Y[i] = v{count}(i)"]
    params = {name: value for name, value in intervals(count).items() if name in str(lines)}
    return spec(lines, params=params, pad={"X": 0}, **(ROUNDS if seed % 2 else {}))


def isl_steps():
    """Since scheduling began. isl does not tell its count, only whether a limit is passed."""

    def suffices(limit):
        isl.DEFAULT_CONTEXT.set_max_operations(limit)
        try:
            return isl.Val(0).is_zero()
        except isl.Error:
            return False
        finally:
            isl.DEFAULT_CONTEXT.set_max_operations(0)

    return bisect.bisect(range(1, 1 << 31), False, key=suffices)


def work(document):
    with cProfile.Profile() as profile:
        cosmotron.check(system(document))
    return {"calls": sum(entry.callcount for entry in profile.getstats()), "isl": isl_steps()}


@pytest.mark.parametrize("seed", seeds(10, 30))
def test_work_grows_with_the_equations(seed):
    steps = 6 if seed < 10 else 27
    cosmotron.check(system(drawn(seed, 3)))  # imports and the parser are not counted
    few, many = work(drawn(seed, steps)), work(drawn(seed, 4 * steps))
    for kind, amount in many.items():
        assert few[kind] < amount < MOST_GROWTH * few[kind], kind
