"""Kernels with no mapping: how busy the chosen one keeps a budget of multipliers.

`python -m benchmarks.any_kernel WORD ...` measures only the rows whose names have one of the words.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

import numpy as np

import cosmotron
from benchmarks import common
from benchmarks.common import Figure
from cosmotron.evaluate.inputs import random_inputs

BUDGET = 256
KERNELS = sorted((Path(__file__).parent / "kernels").glob("*.yaml"))
HEAD_SIZES = (72, 80, 104)
IN_RTL = ("gated_mlp",)

Work = tuple[str, str | Path, list[str]]
"""A name, a spec and its overrides."""

SEVERAL_PRODUCTS: list[Work] = [
    *((path.stem, path, []) for path in KERNELS),
    (
        "attention, D = 128 and Dv = 32",
        "flashattn_cross",
        ["mapping=null", "sizes.D=128", "sizes.Dv=32"],
    ),
]
ODD_HEADS: list[Work] = [
    (f"attention, D = {size}", "flashattn", ["mapping=null", f"sizes.D={size}"])
    for size in HEAD_SIZES
]
ONE_ROW: Work = ("gemm, M = 1", "gemm", ["mapping=null", "sizes={M: 1, N: 768, K: 768}"])


def _share(run: cosmotron.RunResult) -> float:
    assert run.cycles
    return run.macs / run.cycles / BUDGET


def _measured(work: Work, least: float, shares: list[float]) -> Iterator[Figure]:
    name, spec, overrides = work
    system = cosmotron.load(spec, overrides=overrides, multipliers=BUDGET)
    run, keys = cosmotron.run(system, None, on="chiplets"), system.document["mapping"]
    shares.append(_share(run))
    chosen = ", ".join(f"{k} {keys.get(k)}" for k in ("array", "multipliers", "share", "group"))
    yield common.at_least(
        f"{name} (simulated)", shares[-1], least, f" ({run.cycles:,} cycles; {chosen})"
    )
    if name in IN_RTL:
        inputs = random_inputs(system, np.random.default_rng(0))
        model, run = (cosmotron.run(system, inputs, on=on) for on in ("model", "rtl"))
        assert all(np.array_equal(run.outputs[n], tensor) for n, tensor in model.outputs.items())
        yield common.at_least(f"{name} in RTL", _share(run), least, f" ({run.cycles:,} cycles)")


def figures(words: Sequence[str] = ("",)) -> Iterator[Figure]:
    def wanted(works: list[Work]) -> list[Work]:
        return [work for work in works if any(word in work[0] for word in words)]

    shares: list[float] = []
    for work in wanted(SEVERAL_PRODUCTS):
        yield from _measured(work, 0.75, shares)
    if len(shares) == len(SEVERAL_PRODUCTS):
        yield common.at_least("Kernels with several products: median", median(shares), 0.95)
    for work in wanted(ODD_HEADS):
        yield from _measured(work, 0.93, [])
    for name, spec, overrides in wanted([ONE_ROW]):
        run = cosmotron.run(spec, None, on="chiplets", overrides=overrides, multipliers=BUDGET)
        assert run.cycles
        reading = 768 * 768 * 2 / 64
        detail = f" ({run.cycles:,} cycles)"
        yield common.at_least(f"{name}: roofline (simulated)", reading / run.cycles, 0.75, detail)


if __name__ == "__main__":
    sys.exit(0 if common.report(figures(sys.argv[1:] or [""])) else 1)
