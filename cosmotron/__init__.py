"""Cosmotron compiles recurrences over tiles into systolic accelerators."""

from cosmotron.api import SpecOptions, check, generate, load, run, verify, visualize
from cosmotron.errors import CosmotronError, Position
from cosmotron.results import (
    CaseResult,
    CheckResult,
    GenerateResult,
    RunResult,
    SimulationError,
    VerifyResult,
    ViewResult,
)

__all__ = [
    "CaseResult",
    "CheckResult",
    "CosmotronError",
    "GenerateResult",
    "Position",
    "RunResult",
    "SimulationError",
    "SpecOptions",
    "VerifyResult",
    "ViewResult",
    "check",
    "generate",
    "load",
    "run",
    "verify",
    "visualize",
]
