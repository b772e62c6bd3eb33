"""Draws the builds and sizes on which the simulator and the estimate are compared with RTL.

A draw is repeated only where the compiler refuses it or it is too large, never for its result.
"""

from __future__ import annotations

import itertools
import math
import random
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import cosmotron
from benchmarks.common import CHECKOUT
from cosmotron.evaluate.demand import check_demand
from cosmotron.evaluate.inputs import random_inputs
from cosmotron.ir.network import Network
from cosmotron.ir.system import System
from cosmotron.lang.load import bundled_designs, resized, with_mapping
from cosmotron.schedule import build_network
from cosmotron.tuning.probe import free_tiles

_OTHER_SPECS = CHECKOUT / "tests" / "schedule" / "specs"
_ALWAYS = (
    CHECKOUT / "benchmarks" / "covariance.yaml",
    _OTHER_SPECS / "chain.yaml",
    bundled_designs()["cholesky"],
)
"""Kinds on which the estimate is known to be weak, so no draw may leave them out."""

_BUNDLED_BUILDS, _OTHER_BUILDS, _CASES_A_BUILD = 4, 5, 4
_LARGEST_SIZE, _POINTS, _MOST_ELEMENTS = 400, range(200, 12_000), 1_000_000
"""Of the iteration space, which has a point for each tile along each index."""
_MOST_MULTIPLIERS, _MOST_PROCESSES = 32, 120
_ATTEMPTS = 40


@dataclass(frozen=True)
class Build:
    system: System
    """With each size at its largest among the cases."""
    keys: dict[str, Any]
    cases: list[dict[str, int]]


@dataclass(frozen=True)
class Measured:
    network: Network
    sizes: dict[str, int]
    """Derived sizes too."""
    cycles: int
    memory_bytes: tuple[int | None, int | None]
    """Read and written."""
    label: str


def draw(seed: int) -> Iterator[Build]:
    rng = random.Random(seed)
    pools = (
        (_ALWAYS, len(_ALWAYS)),
        (set(bundled_designs().values()) - set(_ALWAYS), _BUNDLED_BUILDS),
        (set(_OTHER_SPECS.glob("*.yaml")) - set(_ALWAYS), _OTHER_BUILDS),
    )
    for pool, count in pools:
        specs = rng.sample(sorted(pool, key=lambda path: path.name), len(pool))
        builds = filter(None, (_build(spec, rng) for spec in specs))
        yield from itertools.islice(builds, count)


def _build(spec: Path, rng: random.Random) -> Build | None:
    system = cosmotron.load(spec)
    if system.one_round is not system:
        return None  # The models time one round.
    tiles = {size: free.trial for size, free in free_tiles(system).items() if not free.only}
    for _ in range(_ATTEMPTS):
        keys = _mapping(system, tiles, rng)
        try:
            mapped = with_mapping(system, keys, over=True)
            cases = [_sizes(mapped, rng) for _ in range(_CASES_A_BUILD)]
            largest = {name: max(case[name] for case in cases) for name in cases[0]}
            mapped = resized(mapped, largest)
            check_demand(mapped)
            network = build_network(mapped)
        except cosmotron.CosmotronError:
            continue
        processes = sum(len(network.places(process)) for process in network.processes)
        if network.multipliers <= _MOST_MULTIPLIERS and processes <= _MOST_PROCESSES:
            return Build(mapped, keys, cases)
    return None


def _mapping(system: System, tiles: dict[str, int], rng: random.Random) -> dict[str, Any]:
    indices = list(system.indices)
    space = rng.sample(indices, rng.randint(1, min(len(indices), 2)))
    return {
        "space": space,
        "array": [rng.randint(1, 4 - len(space)) for _ in space],
        "tile": {size: rng.choice([1, 2, 3, 4, 6, 8]) for size in tiles},
        "block": {index: rng.choice([1, 2, 4]) for index in indices if rng.random() < 0.25},
        "multipliers": rng.choice([1, 2, 4, 8]) if "@" in system.document["recurrences"] else None,
        "lanes": rng.choice([1, 1, 2]),
        "bus": rng.choice([64, 128, 512]),
    }


def _sizes(system: System, rng: random.Random) -> dict[str, int]:
    """Log-uniform, so that thin problems are as likely as square ones."""
    free = [name for name, size in system.sizes.items() if not size.fixed and not size.expression]
    for _ in range(10 * _ATTEMPTS):
        sizes = {name: round(_LARGEST_SIZE ** rng.random()) for name in free}
        try:
            problem = resized(system, sizes)
            extents = [problem.sizes[name] for name in system.indices.values()]
            points = math.prod(-(-size.value // size.tile) for size in extents)
            if points in _POINTS and math.prod(size.value for size in extents) <= _MOST_ELEMENTS:
                check_demand(problem)
                return sizes
        except cosmotron.CosmotronError:
            continue
    raise cosmotron.CosmotronError("No sizes were found.")


def measure(build: Build, machine: str = "reference") -> Iterator[Measured]:
    """Runs each case on one RTL build."""
    network = build_network(build.system)
    with tempfile.TemporaryDirectory() as folder:
        design = cosmotron.generate(build.system, Path(folder) / "design")
        for case in build.cases:
            inputs = random_inputs(resized(build.system, case), np.random.default_rng(0))
            run = cosmotron.run(design.directory, inputs, on="rtl", machine=machine)
            assert run.cycles
            label = " ".join([build.system.name, *(f"{n}={value}" for n, value in case.items())])
            moved = run.bytes_read, run.bytes_written
            yield Measured(network, dict(run.sizes), run.cycles, moved, label)
