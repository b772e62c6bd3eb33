"""Cycles on each bundled memory, and how closely the simulator follows them.

`COSMOTRON_SEED` draws other builds for that comparison.
"""

import itertools
import os
from collections.abc import Iterator, Mapping

import numpy as np

import cosmotron
from benchmarks import cases, common
from benchmarks.common import Figure
from cosmotron.chiplets import simulate
from cosmotron.plan.machine import read_machine

MEMORIES = ("reference", "far", "ddr4")
PUBLISHED_SEED, BUILDS = 20261226, 6


def figures() -> Iterator[Figure]:
    yield from gemm()
    yield from attention()
    yield from accuracy()


def gemm() -> Iterator[Figure]:
    inputs = common.random_tensors(A=(256, 256), B=(256, 256))
    yield from _on_each("gemm", inputs, {"reference": 0.98, "far": 0.90, "ddr4": 0.96})


def attention() -> Iterator[Figure]:
    if path := common.data_file("gpt2_attention.npz"):
        yield from _on_each("flashattn", dict(np.load(path)), dict.fromkeys(MEMORIES, 0.98))


def _on_each(
    spec: str, inputs: Mapping[str, np.ndarray], targets: Mapping[str, float]
) -> Iterator[Figure]:
    with common.built(spec) as design:
        for memory, target in targets.items():
            run = cosmotron.run(design.directory, inputs, on="rtl", machine=memory)
            assert run.bytes_read and run.read_bursts
            sizes = [f"sizes.{name}={value}" for name, value in run.sizes.items()]
            timed = cosmotron.run(spec, None, on="chiplets", machine=memory, overrides=sizes)
            lines = run.bytes_read / 64 / run.read_bursts
            yield common.utilization(f"{spec} on {memory}", run, run.macs, target)
            detail = f"{lines:.1f} lines a read burst; {timed.cycles:,} cycles simulated"
            yield Figure(f"{spec} on {memory}", detail)


def accuracy() -> Iterator[Figure]:
    seed = int(os.environ.get("COSMOTRON_SEED", PUBLISHED_SEED))
    errors: dict[str, list[float]] = {memory: [] for memory in MEMORIES}
    for build in itertools.islice(cases.draw(seed), BUILDS):
        for memory in MEMORIES:
            for case in cases.measure(build, memory):
                run = simulate(case.network, None, read_machine(memory), sizes=case.sizes)
                errors[memory].append(run.cycles / case.cycles - 1)
                detail = f"{case.cycles:,} cycles in RTL; simulator {errors[memory][-1]:+.1%}"
                yield Figure(f"{case.label} on {memory}", detail)
    for memory, found in errors.items():
        yield common.spread(f"Simulator against RTL on {memory}, seed {seed}", found, 0.03)
