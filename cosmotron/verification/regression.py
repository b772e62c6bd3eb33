"""Runs a regression: makes its cases, simulates and judges them, and writes the JUnit file."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.evaluate.demand import check_demand
from cosmotron.evaluate.overflow import OverflowWatch
from cosmotron.inputs.output_files import replacing
from cosmotron.ir.system import System
from cosmotron.plan.registers import Status
from cosmotron.progress import announce
from cosmotron.project.design import Design, build_design
from cosmotron.results import CaseResult, VerifyResult
from cosmotron.tools.programs import find
from cosmotron.verification.bench import SIMULATORS, JobResult, run_jobs
from cosmotron.verification.cases import VerifyCase, VerifyOptions, make_cases
from cosmotron.verification.judge import Expected, Judge, default_tolerance, typical_magnitudes


def verify_system(
    system: System,
    design: Design | None,
    options: VerifyOptions,
    tolerance: float | None,
    allow_nonfinite: bool,
    junit: Path | None,
    waves: Path | None,
    simulator: str,
) -> VerifyResult:
    check_demand(system)
    design = design or build_design(system, ["rtl"])
    cases = make_cases(system, design, options)
    announce("Evaluating the model and the reference")
    watch = OverflowWatch()
    expectations = [Expected.of(case, watch) for case in cases]
    simulated = run_jobs(design, [case.job for case in cases], options.seed, waves, simulator)

    tolerance = default_tolerance(system) if tolerance is None else tolerance
    allow_nonfinite |= any(tensor.test == "nonfinite" for tensor in system.inputs)
    judge = Judge(tolerance, allow_nonfinite, typical_magnitudes(expectations))
    runs = zip(cases, expectations, simulated, strict=True)
    results = tuple(_case_result(judge, options.seed, *run) for run in runs)
    result = VerifyResult(
        system.name, options.seed, tolerance, results, junit, waves, watch.warnings
    )
    if junit:
        write_junit(result, junit)
    return result


def find_simulator(name: str) -> None:
    if name not in SIMULATORS:
        cause = f"There is no simulator '{name}'."
        raise CosmotronError(cause, Position("--sim"), suggest(name, SIMULATORS))
    find(SIMULATORS[name])


def with_seed(failure: str, seed: int) -> str:
    return f"{failure}\n  To repeat it, use the same options and --seed {seed}."


def _case_result(
    judge: Judge, seed: int, case: VerifyCase, expected: Expected, result: JobResult
) -> CaseResult:
    sizes = {name: size.value for name, size in case.system.sizes.items()}
    failure = next(judge.failures(case, expected, result), None)
    error = None
    if not result.failure and case.status == Status.OK:
        error = float(np.max(list(judge.errors(case, expected, result).values())))
    return CaseResult(
        name=case.job.name,
        sizes=sizes | dict(case.job.false_sizes),
        failure=failure and with_seed(failure, seed),
        cycles=None if result.failure else result.cycles,
        error=error,
    )


def write_junit(result: VerifyResult, path: Path) -> None:
    failures = sum(case.failure is not None for case in result.cases)
    counts = {"tests": str(len(result.cases)), "failures": str(failures), "errors": "0"}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name=result.name)
    properties = ElementTree.SubElement(suite, "properties")
    for name, value in (("seed", result.seed), ("tolerance", result.tolerance)):
        ElementTree.SubElement(properties, "property", name=name, value=str(value))
    for case in result.cases:
        element = ElementTree.SubElement(suite, "testcase", classname=result.name, name=case.name)
        if case.failure:
            text = re.sub(r"[\x00-\x08\x0b-\x1f]", "", case.failure)  # XML cannot hold these
            ElementTree.SubElement(element, "failure", message=text.splitlines()[0]).text = text
        sizes = " ".join(f"{name}={value}" for name, value in case.sizes.items())
        ElementTree.SubElement(element, "system-out").text = sizes
    ElementTree.indent(root)
    with replacing(path) as scratch:
        ElementTree.ElementTree(root).write(scratch, encoding="utf-8", xml_declaration=True)
