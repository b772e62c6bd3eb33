"""Decides whether a run of the bench gave what it should."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from cosmotron import evaluate
from cosmotron.evaluate.overflow import OverflowWatch
from cosmotron.evaluate.rounds import rounds_of, run_rounds, written_by
from cosmotron.formats.format import MX_BLOCK, Format
from cosmotron.formats.packing import pack_rows, to_bits
from cosmotron.ir.system import System
from cosmotron.ops.operation import Elementwise
from cosmotron.plan.registers import Status
from cosmotron.running.binding import element_name, first_index
from cosmotron.running.hardware import status_text
from cosmotron.verification.bench import JobResult
from cosmotron.verification.cases import VerifyCase

ROUNDINGS = 16
NARROW_ROUNDINGS = 2
"""The default tolerance, in rounding errors of the narrowest format."""

FP32_TOLERANCE = 1e-4
"""The least default tolerance, which leaves room for long sums and for exp2's approximation."""

FEW_ELEMENTS = 32
"""An output with fewer may be near zero by chance, where a relative error means nothing."""


def default_tolerance(system: System) -> float:
    formats = [system.mapping.format, *(tensor.format for tensor in system.tensors.values())]
    floats = [format for format in formats if format.stored_bits > 8 and not format.is_integer]
    # Inputs of up to 8 bits are exact, and 16 roundings of so few bits would let anything pass.
    made = system.expressions()
    quantized = [
        part.type.format
        for part in made
        if isinstance(part.operation, Elementwise)
        and part.type.format.stored_bits <= 8
        and not part.operands[0].type.format.is_integer
    ]
    return max(
        [FP32_TOLERANCE]
        + [ROUNDINGS * _unit_roundoff(format) for format in floats]
        + [NARROW_ROUNDINGS * _unit_roundoff(format) for format in quantized]
    )


def _unit_roundoff(format: Format) -> float:
    return 2.0 ** -(format.fraction_bits + 1)


@dataclass(frozen=True)
class Expected:
    """A case's outputs bit for bit and in float64, and masks of the elements that it writes."""

    model: Mapping[str, np.ndarray]
    reference: Mapping[str, np.ndarray]
    written: Mapping[str, np.ndarray]

    @staticmethod
    def of(case: VerifyCase, watch: OverflowWatch) -> "Expected":
        problem = case.system, rounds_of(case.system, case.inputs), case.inputs
        model = run_rounds(*problem, evaluate.model)
        reference = run_rounds(*problem, evaluate.reference, exact=True)
        run_rounds(*problem, watch, exact=True)
        return Expected(model, reference, written_by(*problem))


def typical_magnitudes(expectations: list[Expected]) -> dict[str, float]:
    """The root mean square of each output's finite elements, over all cases."""
    magnitudes = {}
    for name in expectations[0].reference:
        values = np.concatenate([e.reference[name].ravel() for e in expectations])
        finite = values[np.isfinite(values)]
        magnitudes[name] = float(np.linalg.norm(finite) / np.sqrt(max(finite.size, 1)))
    return magnitudes


@dataclass(frozen=True)
class Judge:
    tolerance: float
    allow_nonfinite: bool
    magnitudes: Mapping[str, float]

    def failures(self, case: VerifyCase, expected: Expected, result: JobResult) -> Iterator[str]:
        """What is wrong with a run, the most telling first."""
        if result.failure:
            yield result.failure
            return
        if result.status != case.status:
            yield f"The status is {status_text(result.status)}, not {status_text(case.status)}."
        if case.status == Status.OK:
            yield from mismatches(case, expected, result)
        yield from _stray_writes(case, expected, result)
        if case.status == Status.OK:
            yield from self.inaccuracies(case, expected, result)

    def errors(self, case: VerifyCase, expected: Expected, result: JobResult) -> dict[str, float]:
        """Each output's relative Frobenius error, where the reference is finite."""
        errors = {}
        for name, values in case.image.outputs(result.memory).items():
            counted = expected.written[name] & np.isfinite(expected.reference[name])
            reference = expected.reference[name][counted]
            scale = float(np.linalg.norm(reference))
            if reference.size < FEW_ELEMENTS:
                scale = max(scale, self.magnitudes[name] * reference.size**0.5)
            with np.errstate(all="ignore"):
                difference = float(np.linalg.norm(np.asarray(values)[counted] - reference))
            errors[name] = difference / scale if scale else difference
        return errors

    def inaccuracies(
        self, case: VerifyCase, expected: Expected, result: JobResult
    ) -> Iterator[str]:
        for name, reference in expected.reference.items():
            nonfinite = ~np.isfinite(reference)
            unlike = nonfinite & ~np.isclose(expected.model[name], reference, equal_nan=True)
            if nonfinite.any() and not self.allow_nonfinite:
                at = first_index(nonfinite)
                yield (
                    f"The reference is not finite: {element_name(name, at)} is {reference[at]}, "
                    "so the run shows little. Choose inputs with the spec's `test` key, or add "
                    "--allow-nonfinite."
                )
            elif unlike.any():
                at = first_index(unlike)
                found = np.asarray(expected.model[name])[at]
                yield f"{element_name(name, at)} is {found}, but {reference[at]} in float64."
        for name, error in self.errors(case, expected, result).items():
            if not error <= self.tolerance:
                yield (
                    f"'{name}' equals the model, but its error against float64 is {error:.1e}, "
                    f"above the tolerance of {self.tolerance:.1e}."
                )


def mismatches(case: VerifyCase, expected: Expected, result: JobResult) -> Iterator[str]:
    image = case.image
    for tensor in case.system.memory_outputs:
        name, model = tensor.name, expected.model[tensor.name]
        found, wanted = image.bits(tensor, result.memory), to_bits(model, tensor.format)
        wrong = expected.written[name] & (found != wanted)
        if wrong.any():
            at = first_index(wrong)
            value = f"is {np.asarray(image.outputs(result.memory)[name])[at]!s} ({found[at]:#x})"
            if found[at] == image.bits(tensor, image.memory)[at]:
                value = "was not written"
            yield (
                f"{element_name(name, at)} {value}, but the model gives "
                f"{np.asarray(model)[at]!s} ({wanted[at]:#x}). "
                f"{wrong.sum()} of {wrong.size} elements differ."
            )


def _stray_writes(case: VerifyCase, expected: Expected, result: JobResult) -> Iterator[str]:
    image = case.image
    changed = result.memory ^ image.memory
    if not case.job.false_sizes:
        for name, written in expected.written.items():
            tensor = case.system.memory[name]
            image.placements[name].view(changed)[pack_rows(1 * written, tensor.format) > 0] = 0
            if tensor.format.is_scaled:
                image.scales(tensor, changed)[written[..., ::MX_BLOCK]] = 0
    if changed.any():
        address = int(np.flatnonzero(changed)[0])
        name, place = min(
            image.placements.items(),
            key=lambda item: max(item[1].address - address, address - item[1].end),
        )
        yield (
            f"{np.count_nonzero(changed)} bytes that must be left alone were written, the first "
            f"at {address:#x}, which is {address - place.address} bytes from the start of '{name}'."
        )
