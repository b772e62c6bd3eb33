"""Runs a system on a user's tensors, on any target."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from cosmotron.errors import SimulationError
from cosmotron.evaluate.demand import check_demand, useful_macs
from cosmotron.evaluate.overflow import OverflowWatch
from cosmotron.evaluate.rounds import OutOfRange, Round, rounds_of, run_rounds, written_by
from cosmotron.formats.mx import Quantized
from cosmotron.ir.system import System
from cosmotron.ops.operation import Potrf
from cosmotron.performance.vector_work import vector_lanes, vector_operations
from cosmotron.plan.machine import Machine, read_machine
from cosmotron.project.design import Design
from cosmotron.results import RunResult
from cosmotron.running import binding
from cosmotron.running.targets import Hardware, RunRequest, require, target_named
from cosmotron.schedule import build_network


def run_system(
    system: System,
    design: Design | None,
    inputs: Mapping[str, ArrayLike] | None,
    on: str,
    machine: str | Path | None,
    out: Mapping[str, np.ndarray],
    board: str | Path | None = None,
    port: str | None = None,
) -> RunResult:
    """Runs `design` or, if it is None, one that is built for the sizes of the tensors."""
    target = target_named(on)
    timing = timing_of(on, machine, board, port)
    if inputs is None:
        require(on, "times_alone", "needs inputs")
    if inputs is None and system.rounds:
        note = "Without tables to read, this is one round with every size at its largest."
        system = replace(system.one_round, warnings=(*system.warnings, note))
    arrays = {} if inputs is None else binding.input_arrays(system, inputs)
    destinations = binding.output_arrays(system, out)
    if arrays or destinations:
        system = binding.sized_for(system, arrays | destinations)
    if design:
        binding.check_fits(design, system)
    if inputs is not None:
        binding.check_range(system, arrays, tables_only=target.exact)

    strided = binding.as_in_memory(system, inputs or {}) | destinations
    given = None if inputs is None else arrays
    request = RunRequest(system, design, given, strided, timing, board, port)
    try:
        rounds = rounds_of(system, arrays)
    except OutOfRange as error:
        if isinstance(target.runner, Hardware):
            _add_status(error, target.runner, request)
        raise
    for sized in {id(round.system): round.system for round in rounds if not round.blank}.values():
        check_demand(sized)
        if design:
            binding.check_fits(design, sized)

    outputs, figures = target.run(request, rounds)
    if figures.get("cycles") and figures.get("multipliers") == 0:
        figures |= _vector_work((design or request).system, rounds)
    warnings = (*system.warnings, *figures.pop("warnings", ()))
    if inputs is not None and not target.exact:
        run_rounds(system, rounds, arrays, watch := OverflowWatch(), exact=True)
        warnings += watch.warnings
    written = written_by(system, rounds, arrays) if destinations else {}
    for name, array in destinations.items():
        np.copyto(array, np.asarray(outputs[name]), "unsafe", written[name])
    outputs = binding.as_in_memory(system, outputs)
    values = {name: np.asarray(tensor) for name, tensor in outputs.items()}
    return RunResult(
        outputs=values | dict(out),
        quantized={name: parts for name, parts in outputs.items() if isinstance(parts, Quantized)},
        target=on,
        sizes={n: size.value for n, size in system.sizes.items() if n not in system.round_sizes},
        macs=figures.pop("macs", None) or sum(useful_macs(r.system) for r in rounds if not r.blank),
        warnings=(*warnings, *output_warnings(system, values)),
        **figures,
    )


def timing_of(
    on: str, machine: str | Path | None, board: str | Path | None, port: str | None
) -> Machine:
    """The machine of a run. Refuses each option that the target does not take."""
    if machine:
        require(on, "takes_machine", "takes no machine")
    timing = read_machine(machine or None, in_rtl=isinstance(target_named(on).runner, Hardware))
    if board:
        require(on, "takes_board", "takes no board", "--board")
    if port:
        require(on, "takes_port", "takes no port", "--port")
    return timing


def _vector_work(built: System, rounds: Sequence[Round]) -> dict[str, int]:
    network = build_network(built)
    systems = (round.system for round in rounds if not round.blank)
    shapes = Counter(tuple((n, size.value) for n, size in s.sizes.items()) for s in systems)
    operations = sum(count * vector_operations(network, dict(s)) for s, count in shapes.items())
    return {"vector_lanes": vector_lanes(network), "vector_operations": operations}


def _add_status(error: OutOfRange, hardware: Hardware, request: RunRequest) -> None:
    """Runs the hardware on a bad table too, and adds its status code to the error."""
    try:
        hardware.run(request)
    except SimulationError as ended:
        raise OutOfRange(f"{error.cause}. {ended}", error.position, error.remedy) from None


def output_warnings(system: System, outputs: Mapping[str, np.ndarray]) -> Iterator[str]:
    parts = list(system.expressions())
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
