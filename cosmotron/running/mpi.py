"""Generates a system's MPI program, and runs it on this machine."""

import copy
import json
import math
import os
import re
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from cosmotron.errors import CosmotronError, Position, SimulationError
from cosmotron.evaluate.demand import check_demand, useful_macs
from cosmotron.evaluate.tiling import tile_warnings
from cosmotron.formats.format import FP32, FP64
from cosmotron.ir.system import System
from cosmotron.lang.load import system_from_document
from cosmotron.mpi.emit import dtype_of, emit_mpi, program_file
from cosmotron.progress import announce
from cosmotron.project.design import Design, file_hash, write_files
from cosmotron.project.directory import default_directory, write_design
from cosmotron.project.report import report_header
from cosmotron.results import GenerateResult
from cosmotron.tools.process import Finished, execute, usable_cores

MOST_LOCAL_RANKS = 64
"""Each rank is a Python process with numpy and scipy. A machine with more cores runs one a core."""

MOST_POINTS = 1 << 19
"""A point costs tens of microseconds besides its arithmetic, so `run` enlarges tiles past this."""

_TILES_A_SIZE = 16


def generate_mpi(
    system: System, directory: Path | None, force: bool, inputs: list[Path]
) -> GenerateResult:
    if system.rounds:
        raise CosmotronError(
            "An MPI program has no loop over rounds, which a spec with `views` needs.",
            system.position,
            "Use `cosmotron run --on mpi`, which starts one job a round.",
        )
    check_demand(system)
    design = _design(system)
    folder = directory or Path(f"{default_directory(system)}-mpi")
    write_design(design, folder, force, inputs)
    return GenerateResult(folder, design.report, tuple(_format_warnings(system)))


def run_mpi(
    system: System, inputs: Mapping[str, np.ndarray], design: Design | None = None
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Runs the MPI program of `design`, or else a new one. Gives the outputs and the figures."""
    launcher, ranks = find_mpiexec(), math.prod(system.mapping.array)
    if ranks > max(MOST_LOCAL_RANKS, usable_cores()):
        raise CosmotronError(
            f"An array of {ranks} PEs takes as many ranks, too many for this machine.",
            system.mapping.origins.get("array", system.position),
            "Set a smaller mapping.array, or start the program of `gen --emit mpi` on a cluster.",
        )
    warnings = list(_format_warnings(system))
    if design is None or design.report.get("emit") != "mpi":
        if coarse := _with_larger_tiles(system):
            tiles = ", ".join(f"{name}: {size.tile}" for name, size in coarse.sizes.items())
            warnings.append(f"The tiles are too small for MPI at these sizes. It used {{{tiles}}}.")
            system = coarse
        design = _design(system)
    settings = [f"--set={size.name}={size.value}" for size in system.sizes.values()]
    settings += [f"--set={param.name}={param.value}" for param in system.params.values()]

    announce(f"Running {ranks} MPI ranks")
    with tempfile.TemporaryDirectory(prefix="cosmotron-mpi-") as scratch:
        folder = Path(scratch)
        write_files(design.under("mpi/"), folder)
        for tensor in system.inputs:
            np.save(folder / f"{tensor.name}.npy", np.asarray(inputs[tensor.name]))
        command = [launcher, "-n", str(ranks), sys.executable, f"mpi/{program_file(system)}"]
        finished = execute([*command, "--json", *settings], folder, rank_environment(ranks))
        reports = [line for line in finished.lines if line.startswith('{"ranks"')]
        if finished.code or not reports:
            raise _failure(finished, system)
        outputs = {tensor.name: np.load(folder / f"{tensor.name}.npy") for tensor in system.outputs}
    sent = json.loads(reports[-1])["bytes_sent"]
    figures = {"pes": ranks, "bytes_sent": sent, "macs": useful_macs(system), "warnings": warnings}
    return outputs, figures


def find_mpiexec() -> str:
    """The launcher that was installed with this Python's packages, or else the one on the path."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
    launcher = shutil.which("mpiexec", path=path)
    if launcher is None or find_spec("mpi4py") is None:
        raise CosmotronError(
            "Running on MPI needs mpi4py and mpiexec.",
            Position("--on"),
            "Install them with: pip install 'cosmotron[mpi]'",
        )
    return launcher


def rank_environment(ranks: int) -> dict[str, str]:
    """Shares the cores among the ranks' BLAS threads, unless the user has chosen otherwise."""
    defaults = {"OMP_NUM_THREADS": str(max(usable_cores() // ranks, 1))}
    if ranks > usable_cores():
        defaults["MPIR_CVAR_ENABLE_HEAVY_YIELD"] = "1"  # or MPICH spins while it waits
    return defaults | dict(os.environ)


def _design(system: System) -> Design:
    files = {f"mpi/{name}": text.encode() for name, text in emit_mpi(system).items()}
    ranks, program = math.prod(system.mapping.array), f"mpi/{program_file(system)}"
    sizes = {
        name: {"kind": "fixed" if size.fixed else "free", "value": size.value, "tile": size.tile}
        for name, size in system.sizes.items()
    }
    report = {
        **report_header(),
        "emit": "mpi",
        "name": system.name,
        "spec": system.document,
        "sizes": sizes,
        "array": list(system.mapping.array),
        "pes": ranks,
        "dtype": dtype_of(system),
        "program": program,
        "command": f"mpiexec -n {ranks} python {program} --inputs DIR --outputs DIR",
        "files": {name: file_hash(content) for name, content in files.items()},
    }
    return Design(report, files, system)


def _format_warnings(system: System) -> Iterator[str]:
    wide = FP64 if system.mapping.format == FP64 else FP32
    formats = {system.mapping.format, *(tensor.format for tensor in system.tensors.values())}
    if others := sorted(format.name for format in formats - {wide} if not format.is_integer):
        yield (
            f"MPI computes and stores in {wide.name.upper()}: "
            f"nothing is rounded to {' or '.join(others)}."
        )
    if wide == FP32 and any(format.is_integer for format in formats):
        yield "MPI holds integers in FP32: they are exact up to 2^24, and do not wrap round."


def _with_larger_tiles(system: System) -> System | None:
    """The system with larger tiles, or None if it has few points or its result would change."""
    along = [system.sizes[size] for size in system.indices.values()]
    if math.prod(-(-size.value // size.tile) for size in along) <= MOST_POINTS:
        return None
    leading = {size for tensor in system.tensors.values() for size in tensor.shape[:-2]}
    tiles = {name: size.tile for name, size in system.sizes.items()}
    for size in along:
        if size.name not in leading and not size.fixed:
            tiles[size.name] = max(size.tile, min(size.value // _TILES_A_SIZE, 1024))
    document = copy.deepcopy(dict(system.document))
    document["mapping"] |= {"tile": tiles, "style": None, "styles": None}
    with suppress(CosmotronError):
        coarse = system_from_document(document, system.position.file)
        if coarse.sizes != system.sizes and not tile_warnings(coarse):
            return coarse
    return None


def _failure(finished: Finished, system: System) -> CosmotronError:
    causes = [line.removeprefix("error: ") for line in finished.lines if line.startswith("error: ")]
    if causes and finished.code == 2:
        return CosmotronError(causes[0], system.position)
    signals = re.findall(r"\w[\w ]* \(signal \d+\)", "\n".join(finished.lines))
    if causes or not signals:
        cause = causes[0] if causes else f"The MPI job ended with status {finished.code}."
        return SimulationError(f"{cause}\n  {finished.tail()}", remedy="No output was written.")
    return SimulationError(
        f"An MPI rank was ended, and with it the job: {signals[0]}.",
        remedy="No output was written. The system kills a process when memory runs out.",
    )
