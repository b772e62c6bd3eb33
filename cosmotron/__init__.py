"""Cosmotron compiles recurrences over tiles into systolic accelerators."""

from cosmotron.api import SpecOptions, check, generate, load, run, verify
from cosmotron.errors import CosmotronError, Position
from cosmotron.results import (
    CaseResult,
    CheckResult,
    GenerateResult,
    RunResult,
    SimulationError,
    VerifyResult,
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
    "check",
    "generate",
    "load",
    "run",
    "verify",
]
