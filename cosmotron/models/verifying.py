"""Compares a model's layers with ONNX Runtime, and the RTL with the bit-accurate model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.formats.format import FORMATS
from cosmotron.models.deployment import Deployment
from cosmotron.models.inputs import named_arrays, random_arrays, typed_arrays
from cosmotron.models.linking import Checkpoint
from cosmotron.models.running import ModelMemory
from cosmotron.models.stored_tensor import StoredTensor
from cosmotron.progress import announce
from cosmotron.results import CaseResult, VerifyResult
from cosmotron.running.lists import run_commands
from cosmotron.tools.programs import find_verilator
from cosmotron.verification.regression import write_junit

REFERENCE = "ONNX Runtime"
SIMULATORS = ("verilator", "none")

_UNITS_IN_THE_LAST_PLACE = 10
_LEAST_TOLERANCE = 1e-4
_QUANTIZED_TOLERANCE = 0.15
"""One value that rounds the other way changes those after it, so two sound runs drift apart."""


def verify_model(
    deployment: Deployment,
    problems: Sequence[Mapping[str, Any]],
    seed: int,
    tolerance: float | None,
    junit: Path | None,
    simulator: str,
) -> VerifyResult:
    """Without `problems`, it draws one set of inputs."""
    if simulator not in SIMULATORS:
        cause = f"A model cannot be verified under '{simulator}'."
        raise CosmotronError(cause, Position("--sim"), suggest(simulator, SIMULATORS))
    if in_rtl := simulator != "none":
        find_verilator()
    problems = problems or [random_arrays(deployment.source, deployment.linked(), seed)]
    checks = [_Check(deployment, given, tolerance) for given in problems]
    for check in checks:
        check.against_reference()
        if in_rtl:
            check.in_rtl()
    result = VerifyResult(
        name=deployment.name,
        seed=seed,
        tolerance=checks[0].tolerance,
        cases=tuple(case for check in checks for case in check.cases),
        junit=junit,
        waves=None,
        warnings=tuple(dict.fromkeys(text for check in checks for text in check.warnings)),
        reference=REFERENCE,
        departing_layer=next((c.departing_layer for c in checks if c.departing_layer), None),
    )
    if junit:
        write_junit(result, junit)
    return result


class _Check:
    """One set of inputs."""

    def __init__(
        self, deployment: Deployment, given: Mapping[str, Any], tolerance: float | None
    ) -> None:
        self._deployment, self._given = deployment, given
        self._model = ModelMemory(deployment)
        self._linked = self._model.load(given)
        self._start = self._model.bytes.copy()
        self.tolerance = _usual_tolerance(deployment) if tolerance is None else tolerance
        self.cases: list[CaseResult] = []
        self.warnings = list(self._linked.manifest.warnings)
        self.departing_layer: str | None = None

    def against_reference(self) -> None:
        """The outputs decide. A layer may be off where its values are small, and do no harm."""
        source, manifest = self._deployment.source, self._linked.manifest
        announce(f"Running {REFERENCE}")
        arrays = typed_arrays(
            self._linked, named_arrays(self._deployment, self._given, ()), source.position
        )
        expected = source.reference(arrays, {point.name for point in manifest.checkpoints})
        errors: dict[str, float] = {}

        def compare(point: Checkpoint, values: np.ndarray) -> None:
            if point.name in expected:
                error = _error(values, expected[point.name], point.tensor)
                errors[point.layer] = max(error, errors.get(point.layer, 0.0))

        self._model.launch(self._linked, "model", watcher=compare)
        self.cases += [CaseResult(f"layer {n}", {}, None, error=e) for n, e in errors.items()]
        first = next((name for name, error in errors.items() if error > self.tolerance), None)
        where = "No layer before it departs."
        if first:
            where = f"The first layer that departs is '{first}', by {errors[first]:.1e}."
        for name, values in self._model.outputs(self._linked).items():
            error, failure = _error(values, expected[name], manifest.outputs[name]), None
            if error > self.tolerance:
                failure = f"It differs from {REFERENCE}'s by {error:.1e}. {where}"
                self.departing_layer = first
            self.cases.append(CaseResult(f"output {name}", {}, failure, error=error))
        if first and not self.departing_layer:
            self.warnings.append(f"{where} The outputs are within the tolerance.")

    def in_rtl(self) -> None:
        """The whole memory must end as the model left it."""
        memory, failure = self._start.copy(), None
        cycles = self._run(memory, slice(None), "rtl")
        if wrong := np.count_nonzero(memory != self._model.bytes):
            layer = self._first_wrong_layer()
            where = "Each layer is right when it runs alone."
            if layer:
                where = f"The first layer that departs is '{layer}'."
            failure = f"{wrong:,} bytes of memory differ from the model's. {where}"
            self.departing_layer = self.departing_layer or layer
        self.cases.append(CaseResult("rtl", {}, failure, cycles))

    def _first_wrong_layer(self) -> str | None:
        expected = self._start.copy()
        for layer, span in self._linked.manifest.spans():
            found = expected.copy()
            self._run(found, span, "rtl")
            self._run(expected, span, "model")
            if not np.array_equal(found, expected):
                return layer.name
        return None

    def _run(self, memory: np.ndarray, span: slice, on: str) -> int | None:
        kernel_set, design = self._deployment.kernel_set, self._deployment.design
        return run_commands(kernel_set, design, memory, self._linked.commands[span], on).cycles


def _usual_tolerance(deployment: Deployment) -> float:
    kernels = deployment.kernel_set.kernels.values()
    stored = {tensor.format for system in kernels for tensor in system.memory_outputs}
    if any(format.is_integer and format.bits <= 8 for format in stored):
        return _QUANTIZED_TOLERANCE
    return max(_UNITS_IN_THE_LAST_PLACE / 2**deployment.format.fraction_bits, _LEAST_TOLERANCE)


def _error(found: np.ndarray, expected: np.ndarray, tensor: StoredTensor) -> float:
    """The relative Frobenius norm. A mask's huge constant counts as the format's largest number."""
    if found.shape != expected.shape:
        return np.inf
    found, expected = found.astype(np.float64), expected.astype(np.float64)
    format = FORMATS[tensor.format or "fp64"]
    same = (found == expected) | (np.isnan(found) & np.isnan(expected))
    same |= (found == format.lowest) & (expected < format.lowest)
    counted = np.isfinite(expected) & ~(same & (expected < format.lowest))
    difference = np.linalg.norm(found[~same] - expected[~same])
    if not np.isfinite(difference):
        return np.inf
    return float(difference / (np.linalg.norm(expected[counted]) or 1.0))
