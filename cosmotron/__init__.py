"""Cosmotron compiles recurrences over tiles into systolic accelerators."""

from typing import TYPE_CHECKING, Any

from cosmotron.api import (
    build,
    check,
    component,
    generate,
    load,
    run,
    synthesize,
    tune,
    verify,
    visualize,
)
from cosmotron.commands import CommandList
from cosmotron.errors import CosmotronError, Position, SimulationError
from cosmotron.opening import SpecOptions
from cosmotron.results import (
    BuildResult,
    CaseResult,
    CheckResult,
    CommandResult,
    GenerateResult,
    LayerResult,
    RunResult,
    SynthesisResult,
    VerifyResult,
    ViewResult,
)
from cosmotron.session import Session

if TYPE_CHECKING:
    from cosmotron.formats.mx import Quantized, dequantize, quantize
    from cosmotron.kernel import Kernel

__all__ = [
    "BuildResult",
    "CaseResult",
    "CheckResult",
    "CommandList",
    "CommandResult",
    "CosmotronError",
    "GenerateResult",
    "Kernel",
    "LayerResult",
    "Position",
    "Quantized",
    "RunResult",
    "Session",
    "SimulationError",
    "SpecOptions",
    "SynthesisResult",
    "VerifyResult",
    "ViewResult",
    "build",
    "check",
    "component",
    "dequantize",
    "generate",
    "load",
    "quantize",
    "run",
    "synthesize",
    "tune",
    "verify",
    "visualize",
]


def __getattr__(name: str) -> Any:
    """These need numpy, which the command line should not have to wait for."""
    if name in ("Quantized", "dequantize", "quantize"):
        from cosmotron.formats import mx

        return getattr(mx, name)
    if name == "Kernel":
        from cosmotron.kernel import Kernel

        return Kernel
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
