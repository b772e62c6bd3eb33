"""Runs a system on a user's tensors, on any target."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cosmotron import evaluate
from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.evaluate.demand import check_demand, useful_macs
from cosmotron.flow import binding
from cosmotron.flow.design import Design, build_design
from cosmotron.flow.image import dense_image
from cosmotron.flow.progress import announce
from cosmotron.flow.simulate import run_hls, run_rtl
from cosmotron.flow.tools import find_compiler, find_verilator
from cosmotron.formats.mx import Quantized
from cosmotron.lang.system import System
from cosmotron.ops.operation import Potrf
from cosmotron.results import RunResult

TARGETS = ("reference", "model", "rtl", "hls", "chiplets", "mpi")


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
    arrays = {} if inputs is None else binding.input_arrays(system, inputs)
    system = binding.sized_for(system, arrays)
    if design:
        binding.check_fits(design, system)
    if target not in ("reference", "mpi") and inputs is not None:
        binding.check_range(system, arrays)
    check_demand(system)

    figures: dict[str, Any] = {}
    if target in ("reference", "model"):
        announce(f"Evaluating the {target}")
        outputs = (evaluate.reference if target == "reference" else evaluate.model)(system, arrays)
    elif target == "chiplets":
        from cosmotron.flow.chiplets import run_chiplets

        outputs, figures = run_chiplets(system, design, None if inputs is None else arrays, machine)
    elif target == "mpi":
        from cosmotron.flow.cluster import run_mpi

        outputs, figures = run_mpi(system, arrays)
    else:
        # A missing tool should show before the time is spent on generating.
        (find_verilator if target == "rtl" else find_compiler)()
        design = design or build_design(system, [target])
        binding.check_fits(design, system)
        figures = {key: design.report[key] for key in ("multipliers", "pes")}
        if target == "rtl":
            outputs, measured = run_rtl(design, dense_image(system, arrays))
            figures |= measured
        else:
            outputs = run_hls(design, dense_image(system, arrays))
    quantized: dict[str, Any] = {
        name: parts for name, parts in outputs.items() if isinstance(parts, Quantized)
    }
    outputs = {name: np.asarray(values) for name, values in outputs.items()}
    return RunResult(
        outputs=outputs,
        quantized=quantized,
        target=target,
        sizes={name: size.value for name, size in system.sizes.items()},
        macs=useful_macs(system),
        warnings=(
            *system.warnings,
            *figures.pop("warnings", ()),
            *_output_warnings(system, outputs),
        ),
        **figures,
    )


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
