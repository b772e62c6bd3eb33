"""Cycles on each bundled memory and on several ports, and how closely the simulator follows them.

`COSMOTRON_SEED` draws other builds for that comparison.
"""

import itertools
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import cosmotron
from benchmarks import cases, common
from benchmarks.common import Figure
from cosmotron.chiplets import simulate
from cosmotron.formats.format import FORMATS
from cosmotron.plan.machine import REFERENCE, read_machine

MEMORIES = ("reference", "far", "ddr4")
PUBLISHED_SEED, BUILDS = 20261226, 6
SIDE, GROUP = 4096, 128


def figures() -> Iterator[Figure]:
    yield from gemm()
    yield from attention()
    yield from ports()
    yield from weights()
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
            yield Figure(f"{spec} on {memory}", detail, ">= 4 lines", lines >= 4)


def ports() -> Iterator[Figure]:
    """One spec and one mapping, but for `ports`."""
    inputs = common.random_tensors(A=(4096, 4096), X=(4096,))
    exact = inputs["A"].astype(np.float64) @ inputs["X"].astype(np.float64)
    spec, on_one = common.CHECKOUT / "benchmarks" / "gemv.yaml", dict[str, int]()
    for count in (1, 4):
        with common.built(spec, overrides=[f"mapping.ports={count}"]) as design:
            for memory in MEMORIES:
                run = cosmotron.run(design.directory, inputs, on="rtl", machine=memory)
                assert run.cycles and common.error(run.outputs["Y"], exact) < 1e-5
                speedup = on_one.setdefault(memory, run.cycles) / run.cycles
                work = f"GEMV 4096 x 4096 on {memory}, ports: {count}"
                stored = design.report["storage_bytes"]
                text = f"{run.cycles:,} cycles, {speedup:.2f} times as fast as one; {stored:,} B"
                goal = count == 4 and memory == "reference"
                yield Figure(work, text, ">= 3.6 times" * goal, speedup >= 3.6 * goal)


def weights(formats: Sequence[str] = ("int4", "mxfp4", "mxfp8", "int8")) -> Iterator[Figure]:
    """One row of FP16 activations times narrow weights, against the time to read each byte once."""
    for format in formats:
        inputs, values, stored = _weights(format)
        spec: str | Path = common.CHECKOUT / "benchmarks" / "weights.yaml"
        overrides = [f"mapping.formats.W={format}"]
        if format == "int4":
            mapping = cosmotron.load(spec).document["mapping"] | {"multipliers": 32}
            spec, overrides = "gemm_int4", [f"mapping={json.dumps(mapping)}"]
        with common.built(spec, overrides=overrides) as design:
            run = common.simulate(design, inputs)
        assert run.cycles and common.error(run.outputs["C"], inputs["A"] @ values) < 1e-5
        share = (stored + inputs["A"].nbytes) / REFERENCE.memory_bandwidth / run.cycles
        work = f"1 x {SIDE} x {SIDE} with {format} weights: memory's bandwidth"
        yield common.at_least(work, share, 0.93, f" ({run.cycles:,} cycles)")


def _weights(format: str) -> tuple[dict[str, Any], np.ndarray, int]:
    """The inputs, the values that the weights stand for, and their bytes with all scales."""
    inputs: dict[str, Any] = common.random_tensors(A=(1, SIDE), W=(SIDE, SIDE))
    bits = FORMATS[format].stored_bits
    stored = SIDE * SIDE * bits // 8
    if FORMATS[format].is_scaled:
        inputs["W"] = blocks = cosmotron.quantize(inputs["W"], format=format, axis=0)
        return inputs, np.asarray(blocks, np.float64), stored + blocks.scales.nbytes
    half = 1 << bits - 1
    inputs["W"] = np.random.default_rng(0).integers(-half, half, (SIDE, SIDE), np.int8)
    values = inputs["W"].astype(np.float64)
    if format == "int8":
        return inputs, values, stored
    inputs |= common.random_tensors(scale=(SIDE // GROUP, SIDE))
    return inputs, values * inputs["scale"].repeat(GROUP, axis=0), stored + inputs["scale"].nbytes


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
