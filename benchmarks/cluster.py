"""The MPI back end: time against ScaLAPACK, weak scaling, and the memory of a rank.

`python -m benchmarks.cluster PART ...` measures only some parts. COSMOTRON_SCALAPACK names a
conda-forge environment with numpy, scipy, mpi4py, mpich and scalapack, in which both sides run.
Tuning ScaLAPACK takes a C compiler.
"""

import argparse
import functools
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import cosmotron
from benchmarks import common
from benchmarks.common import Figure
from cosmotron.running.mpi import find_mpiexec

SIZE = 4096
BLOCK = 1024
ROUNDS = {"gemm": 25, "trsm": 15, "cholesky": 45}
"""Single runs vary by more than the margins of the targets."""
WEAK_ROUNDS = 15
FINALISTS = 2
TOLERANCE = 1e-13

ROUTINES = {"gemm": ("pdgemm", 1.05), "trsm": ("pdtrsm", 1.15), "cholesky": ("pdpotrf", 1.15)}
GRIDS = {2: [[1, 2], [2, 1]], 4: [[2, 2], [1, 4]]}
SCALAPACK_BLOCKS = ((64, 256), (128, 128), (256, 256), (512, 512))
"""The block of the distribution, and the width of the panels in which PBLAS works."""
TILES = {
    "gemm": [{"M": 1024, "N": 1024, "K": 1024}, {"M": 1024, "N": 1024, "K": 512}],
    "trsm": [{"N": 512, "R": 1024}, {"N": 1024, "R": 1024}],
    "cholesky": [{"N": 256}, {"N": 512}],
}
SPACES = {"gemm": "[i, j]", "trsm": "[i, r]", "cholesky": "[i, j]"}


def _program(
    folder: Path,
    design: str,
    grid: Sequence[int],
    space: str,
    sizes: Mapping[str, int],
    tile: Mapping[str, int],
) -> Path:
    settings = {"space": space, "array": list(grid), "tile": dict(tile)}
    overrides = [f"sizes={dict(sizes)}", *(f"mapping.{key}={v}" for key, v in settings.items())]
    where = tempfile.mkdtemp(dir=folder)
    result = cosmotron.generate(design, where, emit="mpi", format="fp64", overrides=overrides)
    return Path(where, result.report["program"])


def _mpiexec(launcher: str | Path, ranks: int, *command: str | Path) -> list[dict[str, Any]]:
    """The lines of JSON that a job prints."""
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    words = [launcher, "-n", str(ranks), *command]
    output = subprocess.check_output(words, env=environment, text=True, timeout=1800)
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


def _label(ranks: int) -> str:
    crowded = ranks > (os.cpu_count() or 1)
    return f"{ranks} rank{'s' * (ranks > 1)}{' (oversubscribed)' * crowded}"


def against_scalapack(work: str, ranks: int, folder: Path) -> Iterator[Figure]:
    """All candidates run at half the size, the best few at full size, and the winners in turn."""
    if not (prefix := os.environ.get("COSMOTRON_SCALAPACK")):
        print(f"Skipping {work}: set COSMOTRON_SCALAPACK to its environment.", file=sys.stderr)
        return

    def race(heats: list[list[str]], size: int, repeats: int) -> dict[str, dict[str, Any]]:
        entries = [[contenders[name] for name in heat] for heat in heats]
        job = folder / "race.json"
        arguments = {"work": work, "size": size, "repeats": repeats, "heats": entries}
        job.write_text(json.dumps(arguments))
        script, tools = Path(__file__).with_name("cluster_ranks.py"), Path(prefix, "bin")
        results = _mpiexec(tools / "mpiexec", ranks, tools / "python", script, job)
        assert all(result["residual"] < TOLERANCE for result in results), results
        return dict(zip((name for heat in heats for name in heat), results, strict=True))

    ours, theirs = {}, {}
    for grid in GRIDS[ranks]:
        on = f"on {grid[0]} x {grid[1]}"
        for tile in TILES[work]:
            program = _program(folder, work, grid, SPACES[work], dict.fromkeys(tile, SIZE), tile)
            ours[f"tile {' x '.join(map(str, tile.values()))} {on}"] = {"program": str(program)}
        for block, panel in SCALAPACK_BLOCKS:
            setting = {"grid": grid, "block": block, "panel": panel}
            theirs[f"block {block}, panel {panel} {on}"] = setting
    contenders: dict[str, Any] = {**ours, **theirs}
    sides = [list(ours), list(theirs)]
    for size, kept in ((SIZE // 2, FINALISTS), (SIZE, 1)):
        trials = race([[name] for side in sides for name in side], size, 1)
        seconds = {name: trial["seconds"] for name, trial in trials.items()}
        sides = [sorted(side, key=seconds.__getitem__)[:kept] for side in sides]
    best = [side[0] for side in sides]
    final = race([best], SIZE, ROUNDS[work])
    medians = {name: statistics.median(result["seconds"]) for name, result in final.items()}
    ratio, (routine, target) = medians[best[0]] / medians[best[1]], ROUTINES[work]
    detail = " against ".join(f"{medians[name]:.3f} s ({name})" for name in best)
    others = max(final[name]["others"] for name in best)
    yield Figure(
        f"{work}, N = {SIZE}, {_label(ranks)}: time over {routine}'s",
        f"{ratio:.2f}: {detail}; other programs took at most {others:.0%} of the machine",
        f"<= {target}",
        ratio <= target,
    )


def _from_files(program: Path, ranks: int, inputs: Mapping[str, np.ndarray]) -> Callable[[], Any]:
    """A function that runs a program as a user would, and gives its figures."""
    for name, tensor in inputs.items():
        np.save(program.with_name(f"{name}.npy"), tensor)
    options = ("--inputs", program.parent, "--outputs", program.parent, "--json")
    return lambda: _mpiexec(find_mpiexec(), ranks, sys.executable, program, *options)[0]


def weak_scaling(folder: Path) -> Iterator[Figure]:
    """A rank owns one block of C. K grows with the grid, so it does a product for each step."""
    rng, rates = np.random.default_rng(0), []
    for rows, cols in ((1, 1), (1, 2), (2, 2)):
        ranks, (m, n, k) = rows * cols, (BLOCK * rows, BLOCK * cols, BLOCK * cols)
        sizes = {"M": m, "N": n, "K": k}
        program = _program(
            folder, "gemm", (rows, cols), "[i, j]", sizes, dict.fromkeys(sizes, BLOCK)
        )
        run = _from_files(program, ranks, {"A": rng.random((m, k)), "B": rng.random((k, n))})
        results = [run() for _ in range(WEAK_ROUNDS)]
        seconds = statistics.median(result["seconds"] for result in results)
        rates.append(2 * m * n * k / seconds / ranks)
        sent, count = results[0]["bytes_sent"], 8 * (m * k * (cols - 1) + k * n * (rows - 1))
        yield Figure(
            f"Weak scaling, {_label(ranks)}",
            f"{seconds * 1e3:.1f} ms, {rates[-1] / 1e9:.1f} GFLOP/s a rank "
            f"({rates[-1] / rates[0]:.0%} of one rank's), {sent:,} bytes sent",
            f"{count:,} bytes",
            sent == count,
        )


def simulated_scaling(folder: Path) -> Iterator[Figure]:
    """A small tile stands for a block, and a cycle for a microsecond.

    A transfer costs twice: as the latency of a hop, since a rank forwards only whole blocks, and as
    time of the core that receives it. A limit on bandwidth would instead throttle the simulator's
    one loader, which a cluster does not have. The time ends with the last product.
    """
    product, transfer, tile = 58_000, 1_400, 4
    machine = folder / "machine.yaml"
    timing = {"link_latency": transfer, "operator_cycles": {"matmul": product + 2 * transfer}}
    machine.write_text(json.dumps(timing))
    for side in (2, 4, 8, 16, 32):
        overrides = [f"mapping.array=[{side},{side}]", "mapping.block={i: 1, j: 1}"]
        overrides += [f"sizes.{size}={tile * side}" for size in "MNK"]
        overrides += [f"mapping.tile.{size}={tile}" for size in "MNK"]
        options: dict[str, Any] = {"machine": machine, "format": "fp32", "overrides": overrides}
        simulation = cosmotron.run("gemm", None, on="chiplets", **options).simulation
        assert simulation
        cycles = simulation.cycles - min(time.idle for time in simulation.pes.values())
        between = (each for each in simulation.links if len(each.sender) == len(each.receiver) == 2)
        sent = sum(each.tiles for each in between) * 8 * BLOCK**2
        count = 2 * 8 * (BLOCK * side) ** 2 * (side - 1)
        yield Figure(
            f"Weak scaling, {side * side:,} ranks (simulated)",
            f"{cycles / 1e3:.1f} ms, {product * side / cycles:.0%} of one rank's rate, "
            f"{sent:,} bytes sent",
            f"{count:,} bytes",
            sent == count,
        )


def memory(folder: Path) -> Iterator[Figure]:
    """The interpreter is what the same program takes for inputs of one row."""
    matrix = np.random.default_rng(0).random((SIZE, SIZE)) + SIZE * np.eye(SIZE)
    heads = matrix[:, :1024].reshape(8, SIZE, 128) / SIZE
    attention = {"H": 8, "Sq": SIZE, "Skv": SIZE, "D": 128}
    product, solve = dict.fromkeys("AB", matrix), dict.fromkeys("LB", matrix)
    cases: list[tuple[str, list[int], str, Mapping[str, int], Mapping[str, np.ndarray]]] = [
        ("gemm", [1, 2], "[i, j]", TILES["gemm"][0], product),
        ("gemm", [2, 2], "[i, j]", TILES["gemm"][0], product),
        ("gemm", [2, 2], "[i, k]", TILES["gemm"][0], product),
        ("cannon", [2, 2], "[i, j]", TILES["gemm"][0], product),
        ("trsm", [2, 2], "[i, r]", TILES["trsm"][0], solve),
        ("cholesky", [2, 2], "[i, j]", TILES["cholesky"][0], {"A": matrix}),
        ("flashattn", [4], "[i]", {"Sq": 256, "Skv": 256}, dict.fromkeys("QKV", heads)),
    ]
    for design, grid, space, tile, inputs in cases:
        sizes = attention if design == "flashattn" else dict.fromkeys(tile, SIZE)
        small = {name: x[:1, :1].copy() for name, x in inputs.items()}
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            program = _program(Path(scratch), design, grid, space, sizes, tile)
            interpreter, peak = (
                _from_files(program, math.prod(grid), tensors)()["peak_bytes"]
                for tensors in (small, inputs)
            )
        share = (len(inputs) + 1) * next(iter(inputs.values())).nbytes / math.prod(grid)
        ratio = (peak - interpreter) / share
        yield Figure(
            f"{design}, space {space} on {grid}: a rank's memory over its share",
            f"{ratio:.2f} (peak {peak >> 20} MiB, interpreter {interpreter >> 20} MiB, "
            f"share {share / 2**20:.0f} MiB)",
            "<= 2",
            ratio <= 2,
        )


PARTS: dict[str, Callable[[Path], Iterator[Figure]]] = {
    **{
        f"{work}-{ranks}": functools.partial(against_scalapack, work, ranks)
        for ranks in GRIDS
        for work in ROUTINES
    },
    "weak": weak_scaling,
    "simulated": simulated_scaling,
    "memory": memory,
}


def figures(parts: Sequence[str] = ()) -> Iterator[Figure]:
    for part in parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            yield from PARTS[part](Path(folder))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster", description=__doc__)
    parser.add_argument("parts", nargs="+", choices=list(PARTS))
    sys.exit(0 if common.report(figures(parser.parse_args().parts)) else 1)
