"""The targets of `run`, one record each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cosmotron import evaluate
from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.evaluate.rounds import Arrays, Round, run_rounds
from cosmotron.ir.system import System
from cosmotron.plan.machine import Machine
from cosmotron.progress import announce
from cosmotron.project.design import Design, Generated, build_design
from cosmotron.running.binding import check_fits
from cosmotron.running.board import find_pyserial, run_board
from cosmotron.running.chiplets import run_chiplets
from cosmotron.running.hardware import run_hls_job, run_rtl_job
from cosmotron.running.image import Job, dense_image
from cosmotron.running.list_image import ListImage
from cosmotron.running.mpi import run_mpi
from cosmotron.running.soc import find_simulation_tools, run_soc
from cosmotron.tools.programs import find_compiler, find_verilator

OutputsAndFigures = tuple[dict[str, Any], dict[str, Any]]
"""The outputs as they lie in memory, and the fields of a `RunResult` that the target measures."""

MemoryAndFigures = tuple[np.ndarray, dict[str, Any]]

_ADDED_UP = ("cycles", "bytes_read", "bytes_written", "bytes_sent", "macs")
_ROUNDS_SIMULATED = (
    "Cycles and memory traffic are sums over the rounds, without the time to read tables. "
    "The other figures are those of the last round."
)


@dataclass(frozen=True)
class RunRequest:
    """What a user asks to have run."""

    system: System
    """Resized to fit the tensors."""
    design: Design | None
    """The design read from a generated folder. Without one, a target builds what it needs."""
    inputs: Arrays | None
    """As numbers, with their axes as they lie in memory. None for a run of timing only."""
    strided: Mapping[str, Any]
    """The user's own arrays, whose strides the hardware is given."""
    machine: Machine
    board: str | Path | None = None
    port: str | None = None


class Bench(NamedTuple):
    """What surrounds the hardware."""

    machine: Machine
    board: str | Path | None = None
    port: str | None = None


@dataclass(frozen=True)
class Hardware:
    """Emitted code that runs all rounds by itself, on an image of memory."""

    back_end: str
    find_tools: Callable[[], object]
    simulate: Callable[[Generated, Job, Bench], MemoryAndFigures]

    def run(self, request: RunRequest) -> OutputsAndFigures:
        self.find_tools()  # A missing tool should show before the time is spent on generating.
        design = request.design or build_design(request.system, [self.back_end])
        check_fits(design, request.system)
        image = dense_image(request.system, request.inputs or {}, request.strided)
        bench = Bench(request.machine, request.board, request.port)
        if (whole := design.accelerator) and self.back_end == "rtl":
            job = ListImage(whole.list_format, [image], image.memory)
            memory, figures = self.simulate(whole, job, bench)
            figures.pop("commands", None)
        else:
            memory, figures = self.simulate(design, image, bench)
        return image.outputs(memory), {
            key: design.report[key] for key in ("multipliers", "pes")
        } | figures


RoundRunner = Callable[[RunRequest, System, Arrays], OutputsAndFigures]
"""Runs one round of a request, given that round's system and its tensors."""


@dataclass(frozen=True)
class Target:
    runner: Hardware | RoundRunner
    exact: bool = False
    """It computes in floats, and rounds nothing to the design's formats."""
    takes_machine: bool = False
    takes_board: bool = False
    takes_port: bool = False
    times_alone: bool = False
    """It can run without tensors, and can write a trace."""
    runs_lists: bool = True
    runs_programs: bool = False
    """It takes a folder that holds an MPI program."""

    def run(self, request: RunRequest, rounds: Sequence[Round]) -> OutputsAndFigures:
        if isinstance(runner := self.runner, Hardware):
            return runner.run(request)
        totals: dict[str, Any] = {}

        def run_round(system: System, inputs: Arrays) -> Arrays:
            outputs, figures = runner(request, system, inputs)
            for key, value in figures.items():
                totals[key] = totals.get(key, 0) + value if key in _ADDED_UP else value
            return outputs

        inputs = request.inputs or {}
        return run_rounds(request.system, list(rounds), inputs, run_round, self.exact), totals


def _on_reference(request: RunRequest, system: System, inputs: Arrays) -> OutputsAndFigures:
    announce("Evaluating the reference")
    return evaluate.reference(system, inputs), {}


def _on_model(request: RunRequest, system: System, inputs: Arrays) -> OutputsAndFigures:
    announce("Evaluating the model")
    return evaluate.model(system, inputs), {}


def _on_rtl(design: Generated, job: Job, bench: Bench) -> MemoryAndFigures:
    return run_rtl_job(design, job, bench.machine)


def _on_hls(design: Generated, job: Job, bench: Bench) -> MemoryAndFigures:
    return run_hls_job(design, job, bench.machine)


def _on_soc(design: Generated, job: Job, bench: Bench) -> MemoryAndFigures:
    return run_soc(design, job, bench.board)


def _on_board(design: Generated, job: Job, bench: Bench) -> MemoryAndFigures:
    return run_board(design, job, bench.board, bench.port)


def _on_chiplets(request: RunRequest, system: System, inputs: Arrays) -> OutputsAndFigures:
    built = (request.design or request).system
    given = None if request.inputs is None else inputs
    outputs, figures = run_chiplets(system, built, given, request.machine)
    figures |= {"modelled": True}
    return outputs, figures | {"warnings": (_ROUNDS_SIMULATED,) if request.system.rounds else ()}


def _on_mpi(request: RunRequest, system: System, inputs: Arrays) -> OutputsAndFigures:
    return run_mpi(system, inputs, None if request.system.rounds else request.design)


TARGETS = {
    "reference": Target(_on_reference, exact=True),
    "model": Target(_on_model),
    "rtl": Target(Hardware("rtl", find_verilator, _on_rtl), takes_machine=True),
    "hls": Target(Hardware("hls", find_compiler, _on_hls), takes_machine=True, runs_lists=False),
    "soc": Target(Hardware("rtl", find_simulation_tools, _on_soc), takes_board=True),
    "board": Target(Hardware("rtl", find_pyserial, _on_board), takes_board=True, takes_port=True),
    "chiplets": Target(_on_chiplets, takes_machine=True, times_alone=True),
    "mpi": Target(_on_mpi, exact=True, runs_lists=False, runs_programs=True),
}


def target_named(name: str) -> Target:
    if name not in TARGETS:
        raise CosmotronError(f"Unknown target '{name}'.", Position("--on"), suggest(name, TARGETS))
    return TARGETS[name]


def require(name: str, trait: str, lack: str, option: str = "--on") -> None:
    """Refuses a target that lacks one of `Target`'s flags, and names those that have it."""
    if not getattr(target_named(name), trait):
        able = " or ".join(other for other, target in TARGETS.items() if getattr(target, trait))
        raise CosmotronError(f"'{name}' {lack}.", Position(option), f"Run on {able}.")
