"""Measures the mapping that the compiler chooses for a spec that gives none."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import cosmotron
from benchmarks import common
from benchmarks.common import Figure
from cosmotron.evaluate.inputs import random_inputs
from cosmotron.ir.system import System
from cosmotron.performance.area import resources
from cosmotron.plan.machine import REFERENCE
from cosmotron.schedule import build_network


@dataclass(frozen=True)
class Work:
    name: str
    spec: str | Path
    overrides: Sequence[str] = ()
    budget: int = 256
    macs: float | None = None
    """The textbook count, where the equations also multiply the masked halves of tiles."""
    on: Sequence[str] = ("chiplets",)


def named(works: Sequence[Work], words: Sequence[str]) -> list[Work]:
    return [work for work in works if any(word in work.name for word in words)]


def measured(work: Work, least: float, utilizations: list[float]) -> Iterator[Figure]:
    """The share of the roofline on each target. The last one's utilization joins the list."""
    start = time.process_time()
    system = cosmotron.load(work.spec, overrides=work.overrides, multipliers=work.budget)
    chosen, seconds = common.chosen_keys(system.document["mapping"]), time.process_time() - start
    storage = resources(build_network(system)).storage_bytes // 1024
    yield Figure(f"{work.name}: the choice", f"{chosen}; {storage:,} KiB; took {seconds:.0f} s")
    for target in work.on:
        run = cosmotron.run(system, None, on=target) if target == "chiplets" else _in_rtl(system)
        assert run.cycles
        working = (work.macs or run.macs) / work.budget
        share, utilization = max(working, _moving(system)) / run.cycles, working / run.cycles
        where = "in RTL" if target == "rtl" else "simulated"
        detail = f" ({run.cycles:,} cycles; utilization {utilization:.1%})"
        yield common.at_least(f"{work.name}: roofline, {where}", share, least, detail)
    utilizations.append(utilization)


def _in_rtl(system: System) -> cosmotron.RunResult:
    inputs = random_inputs(system, np.random.default_rng(0))
    model, run = (cosmotron.run(system, inputs, on=on) for on in ("model", "rtl"))
    assert all(np.array_equal(run.outputs[name], tensor) for name, tensor in model.outputs.items())
    return run


def _moving(system: System) -> float:
    """The cycles to move each tensor once. Reads and writes have a bus each."""
    bits = (
        sum(t.format.stored_bits * math.prod(system.sizes[n].value for n in t.shape) for t in side)
        for side in (system.inputs, system.outputs)
    )
    return max(bits) / 8 / REFERENCE.memory_bandwidth
