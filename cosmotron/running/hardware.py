"""Runs one job on the RTL under the C++ harness, or on the HLS code under its test bench."""

import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cosmotron.errors import CosmotronError, Position, SimulationError
from cosmotron.plan.machine import REFERENCE, Machine
from cosmotron.plan.registers import Status
from cosmotron.progress import announce
from cosmotron.project.design import Generated, write_files
from cosmotron.running.image import Image, Job
from cosmotron.running.verilator import build_simulators
from cosmotron.tools.cache import cached, digest
from cosmotron.tools.process import Finished, build_step, execute
from cosmotron.tools.programs import compiler_settings, find_compiler

_HLS_OPTIONS = ("-std=c++17", "-O1", "-Ihls/include", "-Ihls/csim")
_HLS_BENCH = "hls/bench.cpp"
_HLS_SHARED = ("hls/bench.", "hls/job.h", "hls/csim/")
_CPP_ENDINGS = (".cpp", ".h", ".hpp")
_NAMED_CHANNELS = 12
_FIGURES = ("cycles", "bytes_read", "bytes_written", "read_bursts", "write_bursts")


def stall_limit(design: Generated) -> int:
    """How many cycles may pass without a beat on any channel before a design counts as stuck."""
    return 10_000 + 4 * int(design.report["step_cycles"])


def patience(design: Generated) -> int:
    """The same for a user's job, where a false alarm costs more than a late one."""
    return 10 * stall_limit(design)


def stall_message(design: Generated, blocked: Iterable[int], starved: Iterable[int]) -> str:
    """Names the full and the empty channels of a stuck design, given their numbers."""
    channels = design.report["channels"]

    def names(numbers: Iterable[int]) -> str:
        found = [channels[number] for number in numbers if number < len(channels)]
        more = f" and {len(found) - _NAMED_CHANNELS} more" if len(found) > _NAMED_CHANNELS else ""
        return (", ".join(found[:_NAMED_CHANNELS]) or "none") + more

    return (
        "The design stopped making progress."
        f"\n  Full channels whose sender waits: {names(blocked)}."
        f"\n  Empty channels whose receiver waits: {names(starved)}."
    )


def status_text(code: int) -> str:
    names = {status.value: status.name.lower().replace("_", " ") for status in Status}
    return f"{code} ({names.get(code, 'unknown')})"


def run_rtl(
    design: Generated, image: Image, machine: Machine = REFERENCE
) -> tuple[dict[str, np.ndarray], dict[str, int]]:
    """The outputs, and the cycles and the traffic from start to done on the machine's memory."""
    memory, figures = run_rtl_job(design, image, machine)
    return image.outputs(memory), figures


def run_rtl_job(
    design: Generated, job: Job, machine: Machine = REFERENCE
) -> tuple[np.ndarray, dict[str, Any]]:
    """Likewise, but gives the memory. A list's figures have its `commands`, as the harness says."""
    settings = {"patience": patience(design), **_memory_settings(design, machine)}
    harness = build_simulators(design) / "harness"
    announce("Simulating the RTL")
    finished, memory = _run_job(harness, design, job, settings)
    ends = [line.split()[1:] for line in finished.lines if line.startswith("command ")]
    try:
        figures: dict[str, Any] = checked_figures("RTL", design, finished)
    except SimulationError as error:
        place = Position(f"command {len(ends)}") if "kernels" in design.report else None
        raise SimulationError(error.cause, place) from None
    return memory, figures | ({"commands": [list(map(int, end)) for end in ends]} if ends else {})


def checked_figures(target: str, design: Generated, finished: Finished) -> dict[str, int]:
    """What a simulation measured. A hang or an error status is raised."""
    reported = _reported(finished)
    if "blocked" in reported:
        raise SimulationError(stall_message(design, reported["blocked"], reported["starved"]))
    _check_ended_well(target, finished)
    return {key: reported[key][0] for key in _FIGURES if key in reported}


def _memory_settings(design: Generated, machine: Machine, bench: str = "sim") -> dict[str, float]:
    if f"{bench}/memory_timing.h" in design.files:
        return {f"memory {key}": value for key, value in machine.memory.items()}
    if machine.memory != REFERENCE.memory:
        raise CosmotronError(
            "This folder is from an earlier version, whose harness has only the reference memory.",
            Position("--machine"),
            "Run `cosmotron gen` again, or name the spec in place of the folder.",
        )
    return {}


def run_hls(
    design: Generated, image: Image, machine: Machine = REFERENCE
) -> tuple[dict[str, np.ndarray], dict[str, int]]:
    """The outputs, and the figures of the timed C simulation, which an earlier folder lacks."""
    memory, figures = run_hls_job(design, image, machine)
    return image.outputs(memory), figures


def run_hls_job(design: Generated, job: Job, machine: Machine) -> tuple[np.ndarray, dict[str, int]]:
    settings = _memory_settings(design, machine, "hls/csim")
    program = _build_hls(design)
    announce("Running the HLS code")
    finished, memory = _run_job(program, design, job, settings)
    figures = checked_figures("HLS", design, finished)
    return memory, figures | {"modelled": "cycles" in figures}


def _build_hls(design: Generated) -> Path:
    sources = {n: text for n, text in design.under("hls/").items() if n.endswith(_CPP_ENDINGS)}
    units = sorted(name for name in sources if name.endswith(".cpp") and name.count("/") == 1)
    if _HLS_BENCH in units:
        units[units.index(_HLS_BENCH)] = str(compiled_bench(sources))
    return _compiled(sources, units, "testbench")


def compiled_bench(sources: Mapping[str, bytes]) -> Path:
    """The object file of the simulator and the bench, which all designs share."""
    shared = {n: text for n, text in sources.items() if n.startswith(_HLS_SHARED)}
    return _compiled(shared, ["-c", _HLS_BENCH], "bench.o")


def _compiled(sources: Mapping[str, bytes], arguments: list[str], result: str) -> Path:
    compiler = find_compiler()
    command = [str(compiler.path), *_HLS_OPTIONS, *arguments, "-o", result]

    def fill(entry: Path) -> None:
        announce("Compiling the HLS code (once for each design)")
        write_files(sources, entry)
        build_step("Compiling the HLS code", command, entry, compiler.environment())

    key = digest(sources, compiler.version, compiler_settings(), *command)
    return cached("hls", key, fill) / result


def _run_job(
    program: Path, design: Generated, image: Job, settings: Mapping[str, float]
) -> tuple[Finished, np.ndarray]:
    def on_line(line: str) -> None:
        if line.startswith("reached "):
            announce(f"Simulating the RTL: cycle {int(line.split()[1]):,}")

    writes = image.register_writes(design.registers)
    lines = [f"register {offset} {word}\n" for offset, word in writes]
    lines += [f"{name} {value}\n" for name, value in settings.items()]
    with tempfile.TemporaryDirectory(prefix="cosmotron-") as scratch:
        folder = Path(scratch)
        (folder / "job.txt").write_text("".join(lines))
        image.memory.tofile(folder / "memory.bin")
        finished = execute([program, "job.txt", "memory.bin"], folder, on_line=on_line)
        return finished, np.fromfile(folder / "memory.bin", np.uint8)


def _reported(finished: Finished) -> dict[str, list[int]]:
    """Parses the output lines of the form `key 1 2 3`, in which a bench reports its results."""
    rows = [line.split() for line in finished.lines if line.strip()]
    return {row[0]: list(map(int, row[1:])) for row in rows if all(map(str.isdigit, row[1:]))}


def _check_ended_well(target: str, finished: Finished) -> None:
    status = _reported(finished).get("status")
    if status and status[0] != Status.OK:
        raise SimulationError(f"The {target} run ended with status {status_text(status[0])}.")
    if finished.code or not status:
        raise SimulationError(
            f"The {target} simulation failed with exit code {finished.code}:\n  {finished.tail()}"
        )
