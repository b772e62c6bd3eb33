"""The entry point for tiles that are already distributed."""

from __future__ import annotations

import math
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NoReturn

import numpy as np
from mpi4py import MPI

from .description import Problem, Program, ProgramError
from .executor import Executor, Schedule, Tiles
from .graph import Graph
from .layout import Index, as_matrix, layouts_of
from .plan import Plan


class Job:
    """A program, planned for some sizes on the ranks of a communicator. It can run many times.

    All ranks make it, run it and close it together. Bad input raises `ProgramError` on all of them.
    """

    def __init__(
        self,
        program: Program,
        sizes: Mapping[str, int] | None = None,
        params: Mapping[str, float] | None = None,
        comm: MPI.Intracomm = MPI.COMM_WORLD,
        grid: Sequence[int] | None = None,
    ) -> None:
        self.program = program
        grid = tuple(program.grid if grid is None else grid)
        with together(comm):
            _check_grid(program, grid, comm.size)
            problem = Problem(program, sizes or {}, params or {})
            self._layouts = layouts_of(problem, grid)
            self._schedule = Schedule(Plan(Graph(problem, self._layouts, grid)), comm.rank)
        if len(set(comm.allgather(repr((grid, problem.sizes, problem.params))))) > 1:
            raise ProgramError(
                "The ranks differ in their sizes, parameters or grid. Give all the same."
            )
        self.comm = comm.Create_cart(grid, periods=[True] * len(grid))
        axes = range(len(grid) if program.broadcast else 0)
        self._lines = [self.comm.Sub([other == axis for other in axes]) for axis in axes]
        self.bytes_sent = 0
        """By this rank, in the last run. A broadcast counts once for each receiver."""

    def shape(self, tensor: str) -> tuple[int, ...]:
        return self._layouts[tensor].shape

    def tiles(self, tensor: str) -> dict[Index, tuple[slice, ...]]:
        """This rank's tiles of a tensor: their indices, and where they lie in the whole."""
        return self._layouts[tensor].owned(self.comm.rank)

    def zeros(self, tensor: str) -> dict[Index, np.ndarray]:
        """This rank's tiles in one allocation, which gets huge pages where single tiles do not."""
        shapes = self._shapes(tensor)
        ends = np.cumsum([0, *map(math.prod, shapes.values())])
        parts = np.split(np.zeros(ends[-1], self.program.dtype), ends[1:])
        return {at: part.reshape(shapes[at]) for at, part in zip(shapes, parts, strict=False)}

    def run(self, inputs: Tiles, out: Tiles | None = None) -> dict[str, dict[Index, np.ndarray]]:
        """Takes and gives this rank's `tiles` of each tensor, as matrices. No input changes.

        `out` may have tiles to write the outputs into. A rank that fails ends the whole job.
        """
        with together(self.comm):
            given = {name: self._checked(name, inputs) for name in self.program.inputs}
            given = {
                name: {at: np.ascontiguousarray(t, self.program.dtype) for at, t in tiles.items()}
                for name, tiles in given.items()
            }
            outputs = {name: self._room_for(name, out or {}) for name in self.program.outputs}
            _check_apart(given, outputs)
        try:
            executor = Executor(self._schedule, self.comm, self._lines, given, outputs)
            with np.errstate(all="ignore"):
                executor.run()
        except BaseException as error:
            abort(self.comm, error)
        self.bytes_sent = executor.bytes_sent
        return outputs

    def close(self) -> None:
        for comm in (*self._lines, self.comm):
            comm.Free()

    def __enter__(self) -> Job:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _shapes(self, name: str) -> dict[Index, tuple[int, int]]:
        tiles = self.tiles(name).items()
        return {at: as_matrix(cut.stop - cut.start for cut in slices) for at, slices in tiles}

    def _checked(self, name: str, tensors: Tiles) -> dict[Index, np.ndarray]:
        tiles = {}
        for index, shape in self._shapes(name).items():
            tile = tensors.get(name, {}).get(index)
            if (
                not isinstance(tile, np.ndarray)
                or tile.shape != shape
                or tile.dtype.kind not in "fiub"
            ):
                found = f"{tile.dtype} {tile.shape}" if isinstance(tile, np.ndarray) else "no array"
                raise ProgramError(
                    f"Rank {self.comm.rank} has {found} as tile {index} of {name}. "
                    f"Give a matrix of real numbers of shape {tuple(shape)}."
                )
            tiles[index] = tile
        return tiles

    def _room_for(self, name: str, out: Tiles) -> dict[Index, np.ndarray]:
        dtype = np.dtype(self.program.dtype)
        if name not in out:
            return self.zeros(name)
        tiles = self._checked(name, out)
        for index, tile in tiles.items():
            if tile.dtype != dtype or not (tile.flags.c_contiguous and tile.flags.writeable):
                raise ProgramError(
                    f"Rank {self.comm.rank} cannot write into tile {index} of {name}. "
                    f"Give a writable, C-contiguous array of {dtype}."
                )
        return tiles


def _check_grid(program: Program, grid: Sequence[int], ranks: int) -> None:
    spelt = "x".join(map(str, grid))
    if len(grid) != len(program.space) or min(grid) < 1:
        raise ProgramError(
            f"The grid is {spelt}. Give the ranks along {' and '.join(program.space)}."
        )
    if math.prod(grid) != ranks:
        raise ProgramError(
            f"The grid is {spelt}, but the job has {ranks} ranks. "
            f"Start it with -n {math.prod(grid)}, or give another grid."
        )


def _check_apart(inputs: Tiles, outputs: Tiles) -> None:
    extents = sorted(
        (tile.ctypes.data, tile.nbytes, is_output)
        for is_output, tensors in enumerate((inputs, outputs))
        for tiles in tensors.values()
        for tile in tiles.values()
    )
    ends = [0, 0]
    for start, length, is_output in extents:
        if start < ends[True] or (is_output and start < ends[False]):
            raise ProgramError("A tile of `out` overlaps another tile. Give it its own memory.")
        ends[is_output] = max(ends[is_output], start + length)


@contextmanager
def together(comm: MPI.Intracomm) -> Iterator[None]:
    """If the block raises `ProgramError` on one rank, it does on all, so none is left waiting."""
    complaint = None
    try:
        yield
    except ProgramError as error:
        complaint = str(error)
    except BaseException as error:
        abort(comm, error)
    if complaints := list(filter(None, comm.allgather(complaint))):
        raise ProgramError(complaints[0])


def abort(comm: MPI.Intracomm, error: BaseException) -> NoReturn:
    """Ends every rank. The others may be waiting for this one's tiles."""
    trace = "".join(traceback.format_exception(error))
    sys.stderr.write(f"{trace}error: Rank {comm.rank} failed: {error!r}. The job ends.\n")
    sys.stderr.flush()
    comm.Abort(1)
    raise SystemExit(1)
