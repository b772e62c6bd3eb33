"""The command line of a generated program. Each rank reads and writes its own tiles."""

from __future__ import annotations

import argparse
import json
import resource
import sys
import time
from collections.abc import Mapping
from contextlib import redirect_stderr, redirect_stdout, suppress
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
from mpi4py import MPI

from .description import Program, ProgramError
from .executor import Tiles
from .files import TensorFile, explained
from .job import Job, abort, together


def main(program: Program) -> None:
    """Exits with 2 on bad input, and with 1 if a rank fails."""
    world = MPI.COMM_WORLD
    speaks = world.rank == 0
    with redirect_stdout(sys.stdout if speaks else StringIO()):
        with redirect_stderr(sys.stderr if speaks else StringIO()):
            options = _parser(program).parse_args()
    try:
        figures = _run(program, options)
    except ProgramError as error:
        if speaks:
            print(f"error: {error}", file=sys.stderr)
        raise SystemExit(2) from None
    except BaseException as error:
        abort(world, error)
    if speaks and options.json:
        print(json.dumps(figures))
    elif speaks:
        for name in figures["not_finite"]:
            print(f"warning: {name} holds NaN or infinity.", file=sys.stderr)
        print(
            f"Wrote {', '.join(program.outputs)} to {options.outputs}. "
            f"{world.size} ranks computed in {np.dtype(program.dtype)} "
            f"for {figures['seconds']:.3f} s and sent {figures['bytes_sent']:,} bytes."
        )


def _parser(program: Program) -> argparse.ArgumentParser:
    def assignment(text: str) -> tuple[str, str]:
        name, value = text.split("=", 1)
        return name, value

    def setting(text: str) -> tuple[str, float]:
        name, value = assignment(text)
        return name, float(value)

    def grid(text: str) -> list[int]:
        return [int(ranks) for ranks in text.split("x")]

    parser = argparse.ArgumentParser(description=f"Runs {program.name} under mpiexec or srun.")
    add, repeated = parser.add_argument, dict[str, Any](action="append", default=[])
    add("--inputs", type=Path, default=Path(), metavar="DIR", help="has NAME.npy for each input")
    add("--input", type=assignment, metavar="NAME=FILE", help="one input's file", **repeated)
    add("--outputs", type=Path, default=Path(), metavar="DIR", help="gets NAME.npy for each output")
    add("--set", type=setting, metavar="NAME=VALUE", help="a parameter or a size", **repeated)
    add("--grid", type=grid, metavar="PxQ", help=f"ranks along {' and '.join(program.space)}")
    add("--json", action="store_true", help="print the figures as JSON")
    return parser


def _run(program: Program, options: argparse.Namespace) -> dict[str, Any]:
    world = MPI.COMM_WORLD
    targets = {name: options.outputs / f"{name}.npy" for name in program.outputs}
    with together(world):
        files = _input_files(program, options)
        params = {name: value for name, value in options.set if name in program.params}
        sizes = _measured(program, files, {n: v for n, v in options.set if n not in params})
        _check_targets(targets, files)
    with Job(program, sizes, params, world, options.grid) as job:
        with together(world):
            inputs = {name: job.zeros(name) for name in files}
            for name, file in files.items():
                file.read(job.tiles(name), inputs[name])
        start = time.perf_counter()
        outputs = job.run(inputs)
        seconds = time.perf_counter() - start
        _write(job, targets, outputs)
    not_finite = [
        name
        for name, tiles in outputs.items()
        if not all(np.isfinite(tile).all() for tile in tiles.values())
    ]
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    gathered = world.allgather((seconds, job.bytes_sent, peak, not_finite))
    times, sent, peaks, names = zip(*gathered, strict=True)
    return {
        "ranks": world.size,
        "seconds": max(times),
        "bytes_sent": sum(sent),
        "peak_bytes": max(peaks),
        "not_finite": sorted(set().union(*names)),
    }


def _input_files(program: Program, options: argparse.Namespace) -> dict[str, TensorFile]:
    paths = {name: options.inputs / f"{name}.npy" for name in program.inputs}
    for name, path in options.input:
        if name not in paths:
            raise ProgramError(f"There is no input '{name}'. The program has: {', '.join(paths)}.")
        if [given for given, _ in options.input].count(name) > 1:
            raise ProgramError(f"--input gives {name} twice. Keep one.")
        paths[name] = Path(path)
    return {name: TensorFile(path) for name, path in paths.items()}


def _measured(
    program: Program, files: Mapping[str, TensorFile], given: Mapping[str, Any]
) -> dict[str, int]:
    sizes, witness = dict(given), dict.fromkeys(given, "--set")
    for name, file in files.items():
        declared = program.inputs[name].shape
        if len(file.shape) != len(declared):
            raise ProgramError(
                f"{file.path} has shape {file.shape}, but {name} is [{', '.join(declared)}]."
            )
        for size, length in zip(declared, file.shape, strict=True):
            if sizes.setdefault(size, length) != length:
                raise ProgramError(
                    f"Size {size} is {sizes[size]:.0f} in {witness[size]}, but {length} in "
                    f"{file.path}. Is a tensor transposed?"
                )
            witness.setdefault(size, str(file.path))
    return sizes


def _check_targets(targets: Mapping[str, Path], files: Mapping[str, TensorFile]) -> None:
    for path in targets.values():
        with explained("write", path):
            path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.is_file():
            raise ProgramError(
                f"{path} is not a regular file. Give another folder for the outputs."
            )
        if path.exists() and any(path.samefile(file.path) for file in files.values()):
            raise ProgramError(f"Writing {path} would destroy an input. Give another folder.")


def _write(job: Job, targets: Mapping[str, Path], outputs: Tiles) -> None:
    """The files get their names only once every rank has written all its tiles."""
    scratch = {name: path.with_name(f".{path.name}.partial") for name, path in targets.items()}
    led = scratch if job.comm.rank == 0 else {}
    try:
        with together(job.comm):
            for name, path in led.items():
                TensorFile.create(path, job.shape(name), job.program.dtype)
        with together(job.comm):
            for name, path in scratch.items():
                TensorFile(path).write(job.tiles(name), outputs[name])
        with together(job.comm):
            for name, path in led.items():
                with explained("write", targets[name]):
                    path.replace(targets[name])
    finally:
        for path in led.values():
            with suppress(OSError):
                path.unlink()
