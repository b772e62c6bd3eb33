"""Runs a system on a user's tensors, on any target."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cosmotron import evaluate
from cosmotron.errors import CosmotronError, Position, SimulationError, suggest
from cosmotron.evaluate.demand import check_demand, useful_macs
from cosmotron.evaluate.overflow import OverflowWatch
from cosmotron.evaluate.rounds import OutOfRange, rounds_of, run_rounds, written_by
from cosmotron.formats.mx import Quantized
from cosmotron.ir.system import System
from cosmotron.ops.operation import Potrf
from cosmotron.progress import announce
from cosmotron.project.design import Design, build_design
from cosmotron.results import RunResult
from cosmotron.running import binding
from cosmotron.running.chiplets import run_chiplets
from cosmotron.running.hardware import run_hls, run_rtl
from cosmotron.running.image import Image, dense_image
from cosmotron.running.mpi import run_mpi
from cosmotron.tools.programs import find_compiler, find_verilator

TARGETS = ("reference", "model", "rtl", "hls", "chiplets", "mpi")
_HARDWARE = ("rtl", "hls")
_ADDED_UP = ("cycles", "bytes_read", "bytes_written", "bytes_sent", "macs")
_ROUNDS_SIMULATED = (
    "Cycles and memory traffic are sums over the rounds, without the time to read tables. "
    "The other figures are those of the last round."
)


def run_system(
    system: System,
    design: Design | None,
    inputs: Mapping[str, ArrayLike] | None,
    target: str,
    machine: str | Path | None,
    out: Mapping[str, np.ndarray],
) -> RunResult:
    """Runs on `design`, or without one on whatever the tensors need."""
    if target not in TARGETS:
        raise CosmotronError(
            f"Unknown target '{target}'.", Position("--on"), suggest(target, TARGETS)
        )
    if target != "chiplets" and (machine or inputs is None):
        cause = f"'{target}' takes no machine file, and needs inputs."
        raise CosmotronError(cause, Position("--on"), "Run on chiplets.")
    if inputs is None and system.rounds:
        note = "Without tables to read, this is one round with every size at its largest."
        system = replace(system.one_round, warnings=(*system.warnings, note))
    arrays = {} if inputs is None else binding.input_arrays(system, inputs)
    views = binding.output_arrays(system, out)
    if arrays or views:
        system = binding.sized_for(system, arrays | views)
    if design:
        binding.check_fits(design, system)
    if inputs is not None:
        binding.check_range(system, arrays, tables_only=target in ("reference", "mpi"))

    def on_hardware() -> tuple[dict[str, Any], dict[str, Any]]:
        given = binding.as_in_memory(system, inputs or {}) | views
        return _run_hardware(system, design, dense_image(system, arrays, given), target)

    try:
        rounds = rounds_of(system, arrays)
    except OutOfRange as error:
        if target in _HARDWARE:
            _add_status(error, on_hardware)
        raise
    for sized in {id(round.system): round.system for round in rounds if not round.blank}.values():
        check_demand(sized)
        if design:
            binding.check_fits(design, sized)

    if target in _HARDWARE:
        outputs, figures = on_hardware()
    else:
        run = _HostRun(system, design, target, machine, inputs is not None)
        outputs = run_rounds(system, rounds, arrays, run, target in ("reference", "mpi"))
        figures = run.figures
    warnings = (*system.warnings, *figures.pop("warnings", ()))
    if inputs is not None and target not in ("reference", "mpi"):
        run_rounds(system, rounds, arrays, watch := OverflowWatch(), exact=True)
        warnings += watch.warnings
    written = written_by(system, rounds, arrays) if views else {}
    for name, view in views.items():
        np.copyto(view, np.asarray(outputs[name]), "unsafe", written[name])
    outputs = binding.as_in_memory(system, outputs)
    values = {name: np.asarray(tensor) for name, tensor in outputs.items()}
    return RunResult(
        outputs=values | dict(out),
        quantized={name: parts for name, parts in outputs.items() if isinstance(parts, Quantized)},
        target=target,
        sizes={n: size.value for n, size in system.sizes.items() if n not in system.round_sizes},
        macs=figures.pop("macs", None) or sum(useful_macs(r.system) for r in rounds if not r.blank),
        warnings=(*warnings, *_output_warnings(system, values)),
        **figures,
    )


def _run_hardware(
    system: System, design: Design | None, image: Image, target: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    # A missing tool should show before the time is spent on generating.
    (find_verilator if target == "rtl" else find_compiler)()
    design = design or build_design(system, [target])
    binding.check_fits(design, system)
    figures = {key: design.report[key] for key in ("multipliers", "pes")}
    if target == "hls":
        return run_hls(design, image), figures
    outputs, measured = run_rtl(design, image)
    return outputs, figures | measured


def _add_status(error: OutOfRange, on_hardware: Callable[[], object]) -> None:
    """Lets the hardware meet a bad table too, and says what it made of it."""
    try:
        on_hardware()
    except SimulationError as ended:
        raise OutOfRange(f"{error.cause}. {ended}", error.position, error.remedy) from None


@dataclass
class _HostRun:
    """Runs rounds on a target that has no hardware, and adds up their figures."""

    system: System
    design: Design | None
    target: str
    machine: str | Path | None
    has_inputs: bool
    figures: dict[str, Any] = field(default_factory=dict)

    def __call__(self, round: System, inputs: Mapping[str, Any]) -> Mapping[str, Any]:
        if self.target in ("reference", "model"):
            announce(f"Evaluating the {self.target}")
            return getattr(evaluate, self.target)(round, inputs)
        if self.target == "mpi":
            outputs, figures = run_mpi(round, inputs, None if self.system.rounds else self.design)
        else:
            built = self.design.system if self.design else self.system
            given = inputs if self.has_inputs else None
            outputs, figures = run_chiplets(round, built, given, self.machine)
            if self.system.rounds:
                figures["warnings"] = (_ROUNDS_SIMULATED,)
        for key in _ADDED_UP:
            if figures.get(key) and self.figures.get(key):
                figures[key] += self.figures[key]
        self.figures = figures
        return outputs


def _output_warnings(system: System, outputs: Mapping[str, np.ndarray]) -> Iterator[str]:
    parts = [part for equation in system.equations for part in equation.value.walk()]
    if any(isinstance(part.operation, Potrf) for part in parts):
        nan_cause = "The matrix is not positive definite, or an input holds NaN."
    else:
        nan_cause = "An input holds NaN, or a step such as 0 / 0 or inf - inf has no value."
    infinity_cause = "An input is infinite, or a step overflowed or divided by zero."
    for name, values in outputs.items():
        for found, what, cause in (
            (np.isnan(values), "NaN", nan_cause),
            (np.isinf(values), "infinity", infinity_cause),
        ):
            if found.any():
                first = binding.element_name(name, binding.first_index(found))
                count = f"{found.sum()} of {found.size} elements"
                yield f"'{name}' holds {what} in {count}, first at {first}. {cause}"
