"""The regression of an accelerator: each command of each list must give the model's bits."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from cosmotron.evaluate.overflow import OverflowWatch
from cosmotron.plan.registers import Status
from cosmotron.progress import announce
from cosmotron.project.design import AcceleratorDesign
from cosmotron.results import CaseResult, VerifyResult
from cosmotron.running.hardware import status_text
from cosmotron.running.lists import inputs_of
from cosmotron.verification.bench import BenchJob, JobResult, run_jobs
from cosmotron.verification.cases import VerifyCase, VerifyOptions
from cosmotron.verification.drawn_lists import ListCase, draw_lists
from cosmotron.verification.judge import (
    Expected,
    Judge,
    default_tolerance,
    mismatches,
    typical_magnitudes,
)
from cosmotron.verification.regression import with_seed, write_junit

_Command = tuple[VerifyCase, Expected]


def verify_accelerator(
    design: AcceleratorDesign,
    options: VerifyOptions,
    tolerance: float | None,
    allow_nonfinite: bool,
    junit: Path | None,
    waves: Path | None,
    simulator: str,
) -> VerifyResult:
    cases = draw_lists(design, options)
    announce("Evaluating the model and the reference")
    expectations = [_expected(case) for case in cases]
    simulated = run_jobs(design, [case.job for case in cases], options.seed, waves, simulator)

    judges = {}
    for name, system in design.kernel_set.kernels.items():
        own = [e for commands, _ in expectations for c, e in commands if c.system.name == name]
        judges[name] = Judge(
            default_tolerance(system) if tolerance is None else tolerance,
            allow_nonfinite or any(tensor.test == "nonfinite" for tensor in system.inputs),
            typical_magnitudes(own) if own else {},
        )
    results = []
    for case, (commands, memory), result in zip(cases, expectations, simulated, strict=True):
        failure = next(_failures(case, commands, memory, result, judges), None)
        errors = [
            error
            for number, (command, expected) in enumerate(() if result.failure else commands)
            if number not in case.chained
            for error in judges[command.system.name].errors(command, expected, result).values()
        ]
        results.append(
            CaseResult(
                name=case.job.name,
                sizes={"commands": len(case.image.images)},
                failure=failure and with_seed(failure, options.seed),
                cycles=None if result.failure else result.cycles,
                error=float(np.max(errors)) if errors else None,
            )
        )
    loosest = max(judge.tolerance for judge in judges.values())
    verdict = VerifyResult(
        design.kernel_set.name, options.seed, loosest, tuple(results), junit, waves
    )
    if junit:
        write_junit(verdict, junit)
    return verdict


def _expected(case: ListCase) -> tuple[list[_Command], np.ndarray]:
    """Each command that must complete, with the inputs that it finds, and the memory at the end."""
    memory, commands = case.image.memory.copy(), []
    for image in case.image.images[: case.completed]:
        so_far = replace(image, memory=memory)
        command = VerifyCase(BenchJob(image.system.name, image), inputs_of(so_far))
        expected = Expected.of(command, OverflowWatch())
        for tensor in image.system.memory_outputs:
            so_far.store(tensor, expected.model[tensor.name], expected.written[tensor.name])
        commands.append((command, expected))
    return commands, memory


def _failures(
    case: ListCase,
    commands: list[_Command],
    memory: np.ndarray,
    result: JobResult,
    judges: dict[str, Judge],
) -> Iterator[str]:
    """What is wrong with a run, the most telling first."""
    if result.failure:
        yield result.failure
        return
    if (result.status, result.progress) != (case.status, case.completed):
        yield (
            f"It ended at command {result.progress} with status {status_text(result.status)}, "
            f"not at {case.completed} with {status_text(case.status)}."
        )
    for number, (command, expected) in enumerate(commands):
        name = command.system.name
        found = list(mismatches(command, expected, result))
        if number not in case.chained:
            found += judges[name].inaccuracies(command, expected, result)
        yield from (f"Command {number}, {name}: {failure}" for failure in found)
    changed = result.memory ^ memory
    if case.status in (Status.WRITE_ERROR, Status.INDEX_OUT_OF_RANGE):
        failed = case.image.images[case.completed]
        for array in failed.spans(written=True):
            failed.placements[array].view(changed)[...] = 0
    if changed.any():
        yield (
            f"{np.count_nonzero(changed)} bytes that must be left alone were written, the first "
            f"at {int(np.flatnonzero(changed)[0]):#x}."
        )
