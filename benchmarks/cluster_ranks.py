"""What each rank does for `benchmarks.cluster`: times generated programs and ScaLAPACK in turn.

It runs in ScaLAPACK's environment, which has no Cosmotron. Its argument is a JSON file with the
work, the size, the repeats and the contenders, and it prints each contender's times.
"""

import ctypes
import functools
import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from mpi4py import MPI

DISTURBED = 0.04
SPARE_REPEATS = 2
"""While other programs take more than `DISTURBED` of the machine, repeats are run again."""

WORLD = MPI.COMM_WORLD
Matrices = Mapping[str, np.ndarray]
Piece = tuple[Any, Any, np.ndarray]
"""Rows and columns of the result, and this rank's values there."""


@functools.cache
def panel_width() -> ctypes.c_int:
    """PBLAS works in panels of 32 whatever the block, unless a user replaces its PILAENV."""
    with tempfile.TemporaryDirectory() as folder:
        source, library = "int width = 32; int pilaenv_() { return width; }", f"{folder}/panel.so"
        compiler = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library]
        subprocess.run(compiler, input=source, text=True, check=True)
        return ctypes.c_int.in_dll(ctypes.CDLL(library, ctypes.RTLD_GLOBAL), "width")


@functools.cache
def scalapack() -> ctypes.CDLL:
    panel_width()  # must be loaded first
    return ctypes.CDLL(str(Path(sys.prefix, "lib", "libscalapack.so")))


def call(routine: str, *arguments: Any) -> None:
    """Fortran takes everything by reference, and then the length of each string."""
    kinds: dict[type, Any] = {int: np.int32, float: np.float64, str: "S1"}
    held = [np.array(a, kinds[type(a)]) if type(a) in kinds else a for a in arguments]
    lengths = [ctypes.c_size_t(1) for argument in arguments if isinstance(argument, str)]
    getattr(scalapack(), f"{routine}_")(*(ctypes.c_void_p(a.ctypes.data) for a in held), *lengths)


class Scalapack:
    def __init__(
        self, work: str, matrices: Matrices, grid: list[int], block: int, panel: int
    ) -> None:
        self.panel = panel
        self.work, self.size = work, len(next(iter(matrices.values())))
        context = np.zeros(1, np.int32)
        call("blacs_get", -1, 0, context)
        call("blacs_gridinit", context, "R", *grid)
        blocks, place = np.arange(self.size) // block, divmod(WORLD.rank, grid[1])
        self.own = [np.flatnonzero(blocks % n == at) for n, at in zip(grid, place, strict=True)]
        self.given = [np.asfortranarray(m[np.ix_(*self.own)]) for m in matrices.values()]
        self.result = self.given[-1].copy("F")
        layout = [1, context[0], self.size, self.size, block, block, 0, 0, max(len(self.result), 1)]
        self.whole = (1, 1, np.array(layout, np.int32))

    def reset(self) -> None:
        panel_width().value = self.panel
        self.result[...] = self.given[-1]

    def run(self) -> None:
        n, result = self.size, (self.result, *self.whole)
        first, last = ((self.given[at], *self.whole) for at in (0, -1))
        if self.work == "gemm":
            call("pdgemm", "N", "N", n, n, n, 1.0, *first, *last, 0.0, *result)
        elif self.work == "trsm":
            call("pdtrsm", "L", "L", "N", "N", n, n, 1.0, *first, *result)
        else:
            call("pdpotrf", "L", n, *result, np.zeros(1, np.int32))

    def pieces(self) -> Iterator[Piece]:
        rows, cols = self.own
        kept = rows[:, None] >= cols if self.work == "cholesky" else True
        yield rows, cols, self.result * kept


class Generated:
    """Its time includes making the job, and so planning, which a user need do only once."""

    def __init__(self, matrices: Matrices, program: str) -> None:
        size = len(next(iter(matrices.values())))
        sys.path.append(str(Path(program).parent))
        from tile_runtime.job import Job

        loaded = runpy.run_path(program)["PROGRAM"]
        self.job = functools.partial(Job, loaded, dict.fromkeys(loaded.sizes, size))
        with self.job() as job:
            self.inputs = {name: job.zeros(name) for name in matrices}
            for name, matrix in matrices.items():
                for index, place in job.tiles(name).items():
                    self.inputs[name][index][...] = matrix[place]
            (output,) = job.program.outputs
            self.places, self.result = job.tiles(output), job.zeros(output)
        self.out = {output: self.result}

    def reset(self) -> None:
        for tile in self.result.values():
            tile[...] = 0

    def run(self) -> None:
        with self.job() as job:
            job.run(self.inputs, self.out)

    def pieces(self) -> Iterator[Piece]:
        return ((*self.places[index], tile) for index, tile in self.result.items())


def problem(work: str, size: int) -> Matrices:
    rng = np.random.default_rng(0)
    first = rng.random((size, size)) - 0.5
    if work == "cholesky":
        first += first.T.copy()
    if work != "gemm":
        first[np.diag_indices(size)] = size
    if work == "cholesky":
        return {"A": first}
    second = rng.random((size, size)) - 0.5
    return {"A": first, "B": second} if work == "gemm" else {"L": np.tril(first), "B": second}


def residual(work: str, matrices: Matrices, pieces: list[Piece]) -> float:
    """The relative error of the defining identity, applied to a random vector."""

    def times(vector: np.ndarray, transposed: bool = False) -> np.ndarray:
        product = np.zeros_like(vector)
        for rows, cols, values in pieces:
            if transposed:
                product[cols] += vector[rows] @ values
            else:
                product[rows] += values @ vector[cols]
        return np.asarray(WORLD.allreduce(product))

    first, last = list(matrices.values())[0], list(matrices.values())[-1]  # noqa: RUF015
    probe = np.random.default_rng(1).standard_normal(len(first))
    if work == "gemm":
        found, wanted = times(probe), first @ (last @ probe)
    else:
        found = first @ times(probe) if work == "trsm" else times(times(probe, transposed=True))
        wanted = last @ probe
    return float(np.linalg.norm(found - wanted) / np.linalg.norm(wanted))


def idle_seconds() -> float:
    """Of all the machine's cores, since it started."""
    return float(Path("/proc/uptime").read_text().split()[1])


def timed(side: Scalapack | Generated) -> tuple[float, float]:
    """The seconds of one run, and the share of the machine that other programs took meanwhile."""
    side.reset()
    WORLD.Barrier()
    idle, used, start = idle_seconds(), time.process_time(), time.perf_counter()
    side.run()
    seconds = WORLD.allreduce(time.perf_counter() - start, MPI.MAX)
    ours = WORLD.allreduce(time.process_time() - used) + WORLD.bcast(idle_seconds() - idle)
    return seconds, 1 - ours / seconds / (os.cpu_count() or 1)


def main(work: str, size: int, repeats: int, heats: list[list[dict[str, Any]]]) -> None:
    """The contenders of a heat take turns. Of each, the least disturbed runs count."""
    matrices = problem(work, size)
    for heat in heats:
        sides = [
            Generated(matrices, **side) if "program" in side else Scalapack(work, matrices, **side)
            for side in heat
        ]
        runs: list[list[tuple[float, float]]] = [[] for _ in sides]
        for _ in range(repeats + SPARE_REPEATS):
            for side, own in zip(sides, runs, strict=True):
                own.append(timed(side))
            if all(sum(others <= DISTURBED for _, others in own) >= repeats for own in runs):
                break
        for side, own in zip(sides, runs, strict=True):
            seconds, others = zip(*sorted(own, key=lambda run: run[1])[:repeats], strict=True)
            error = residual(work, matrices, list(side.pieces()))
            if WORLD.rank == 0:
                print(
                    json.dumps({"seconds": seconds, "others": max(others), "residual": error}),
                    flush=True,
                )


if __name__ == "__main__":
    main(**json.loads(Path(sys.argv[1]).read_text()))
