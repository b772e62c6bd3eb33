"""Runs a list of jobs, one after another, in one simulation of the cocotb bench in sim/."""

import json
import math
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cocotb_tools.config
import find_libpython
import numpy as np

from cosmotron.errors import CosmotronError
from cosmotron.inputs.output_files import replacing
from cosmotron.ir.system import System
from cosmotron.progress import announce
from cosmotron.project.design import Generated, write_files
from cosmotron.running.hardware import stall_limit, stall_message
from cosmotron.running.icarus import icarus_command
from cosmotron.running.image import Image
from cosmotron.running.list_image import ListImage
from cosmotron.running.verilator import build_simulators
from cosmotron.tools.process import Finished, execute
from cosmotron.tools.programs import ICARUS, VERILATOR

AXI_CHANNELS = ("ar", "r", "aw", "w", "b")
SIMULATORS = {"verilator": VERILATOR, "icarus": ICARUS}


@dataclass(frozen=True)
class BenchJob:
    """One launch of the design: its memory, and the stalls and faults that the bench injects."""

    name: str
    image: Image | ListImage
    stalls: Mapping[str, float] = field(default_factory=dict)
    """For each of the `AXI_CHANNELS`, the share of cycles in which the memory stalls it."""
    false_sizes: Mapping[str, int] = field(default_factory=dict)
    """Illegal values to write to size registers, in place of the true sizes."""
    fault: str | None = None
    """`read` or `write` makes memory answer with errors. `reset` resets the design after half
    of the previous job's cycles, and then launches it again."""


@dataclass(frozen=True)
class JobResult:
    failure: str | None
    """Why the job did not reach done, in which case nothing else is known."""
    status: int = 0
    cycles: int = 0
    memory: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint8))
    progress: int = 0
    """The commands of a list that ended well."""


def run_jobs(
    design: Generated,
    jobs: Sequence[BenchJob],
    seed: int = 0,
    waves: Path | None = None,
    simulator: str = "verilator",
) -> list[JobResult]:
    """Simulates the jobs in order. The design is not reset after a job that reaches done."""
    if simulator == "icarus":
        command = icarus_command(design, waves is not None)
    else:
        bench = build_simulators(design, waves is not None) / "bench"
        random_start = ["+verilator+rand+reset+2", f"+verilator+seed+{seed % 2**30 + 1}"]
        command = [str(bench), *random_start, *(["--trace"] if waves else [])]

    def on_line(line: str) -> None:
        if line.startswith("job "):
            number = int(line.split()[1])
            announce(f"Run {number + 1} of {len(jobs)}: {jobs[number].name}")

    with tempfile.TemporaryDirectory(prefix="cosmotron-") as scratch:
        folder = Path(scratch)
        write_files(design.under("sim/"), folder)
        (folder / "report.json").write_text(json.dumps(design.report))
        described = [_describe(design, job) for job in jobs]
        settings = {"seed": seed, "patience": stall_limit(design), "jobs": described}
        (folder / "jobs.json").write_text(json.dumps(settings))
        for number, job in enumerate(jobs):
            job.image.memory.tofile(folder / f"{number}.bin")
        environment = _environment(design, folder)
        if simulator == "verilator":
            environment["COCOTB_TRUST_INERTIAL_WRITES"] = "1"
        finished = execute(command, folder, environment, on_line)
        if waves and (folder / "dump.vcd").exists():
            with replacing(waves) as target:
                shutil.move(folder / "dump.vcd", target)
        return [_read_result(design, folder, number, finished) for number in range(len(jobs))]


def _describe(design: Generated, job: BenchJob) -> dict[str, Any]:
    image, registers = job.image, design.registers
    if isinstance(image, ListImage):
        writes, commands = image.register_writes(registers), image.images
    else:
        writes, commands = image.register_writes(registers, job.false_sizes), [image]
    return {
        "writes": writes,
        "stalls": job.stalls,
        "fault": job.fault,
        "budget": sum(_cycle_budget(design, each.system, job) for each in commands),
    }


def _cycle_budget(design: Generated, system: System, job: BenchJob) -> int:
    """Far more cycles than the job needs, to end a broken design that moves beats for ever."""
    values = system.symbol_values()
    points = math.prod(system.sizes[s].tiles.evaluate(values) for s in system.indices.values())
    tiles = [part.type for equation in system.equations for part in equation.value.walk()]
    point_cycles = design.report["step_cycles"] + sum(50 + t.rows * t.cols for t in tiles)
    return int(
        2 * stall_limit(design) + points * point_cycles / (1 - max([0, *job.stalls.values()]))
    )


def _environment(design: Generated, folder: Path) -> dict[str, str]:
    libpython = os.environ.get("LIBPYTHON_LOC") or find_libpython.find_libpython()
    if not libpython:
        raise CosmotronError(
            "cocotb needs Python's shared library, and this Python has none.",
            remedy="Install it (libpython3 on Debian and Ubuntu), or set LIBPYTHON_LOC to it.",
        )
    return {key: value for key, value in os.environ.items() if not key.startswith("COCOTB_")} | {
        "GPI_USERS": f"{libpython};{cocotb_tools.config.pygpi_entry_point()}",
        "PYGPI_PYTHON_BIN": sys.executable,
        "PYTHONPATH": os.pathsep.join([str(folder / "sim"), *sys.path]),
        "COCOTB_TOPLEVEL": design.report["top"],
        "COCOTB_TEST_MODULES": "bench",
        "COCOTB_LOG_LEVEL": "WARNING",
        "GPI_LOG_LEVEL": "WARNING",
        "COCOTB_ANSI_OUTPUT": "0",
        "COCOTB_REWRITE_ASSERTION_FILES": "",
        "TOPLEVEL_LANG": "verilog",
    }


def _read_result(design: Generated, folder: Path, number: int, finished: Finished) -> JobResult:
    answer = folder / f"{number}.json"
    if not answer.exists():
        if number and not (folder / f"{number - 1}.json").exists():
            return JobResult("Not run, since the simulation ended earlier.")
        if fatal := [line for line in finished.lines if line.startswith("FATAL: ")]:
            return JobResult(fatal[0].split(": ", 2)[-1])
        return JobResult(f"The simulation ended early:\n  {finished.tail(25)}")
    facts = json.loads(answer.read_text())
    if "blocked" in facts:
        return JobResult(stall_message(design, facts["blocked"], facts["starved"]))
    if "failure" in facts:
        return JobResult(facts["failure"])
    memory = np.fromfile(folder / f"{number}.bin", np.uint8)
    return JobResult(None, facts["status"], facts["cycles"], memory, facts.get("progress", 0))
