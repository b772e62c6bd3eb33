"""Fits a system to a user's tensors, and refuses tensors that do not fit."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from cosmotron.errors import CosmotronError, suggest
from cosmotron.flow.design import Design
from cosmotron.formats.packing import round_to
from cosmotron.lang.load import resized
from cosmotron.lang.system import System, Tensor


def input_arrays(system: System, given: Mapping[str, ArrayLike]) -> dict[str, np.ndarray]:
    """The system's inputs as floating-point arrays of the right rank. Others are ignored."""
    unused = [name for name in given if name not in {tensor.name for tensor in system.inputs}]
    arrays = {}
    for tensor in system.inputs:
        if tensor.name not in given:
            hint = suggest(tensor.name, unused)
            found = f"Given were: {', '.join(given) or 'none'}."
            raise CosmotronError(
                f"The input tensor '{tensor.name}' is missing. {found}",
                tensor.position,
                f"{hint if hint.startswith('Did') else ''} Store it under the name "
                f"'{tensor.name}', or give --input {tensor.name}=FILE.".strip(),
            )
        arrays[tensor.name] = _as_numbers(tensor, np.asarray(given[tensor.name]))
    return arrays


def _as_numbers(tensor: Tensor, array: np.ndarray) -> np.ndarray:
    wanted = f"[{', '.join(tensor.shape)}]"
    if not np.can_cast(array.dtype, np.float64, "same_kind"):
        cause = f"holds {array.dtype}, not real numbers"
        remedy = "Convert it with `.astype(numpy.float32)` before you save it."
    elif array.ndim != len(tensor.shape):
        cause = f"has shape {array.shape}, of rank {array.ndim}, but is declared as {wanted}"
        remedy = f"Reshape it to rank {len(tensor.shape)}; an axis of length 1 is fine."
    elif array.size == 0:
        cause = f"has shape {array.shape}, with no elements"
        remedy = f"Every size in {wanted} must be at least 1."
    else:
        return array if array.dtype in (np.float32, np.float64) else array.astype(np.float64)
    raise CosmotronError(f"The tensor '{tensor.name}' {cause}.", tensor.position, remedy)


def sized_for(system: System, arrays: Mapping[str, np.ndarray]) -> System:
    """The system with the sizes that the tensors have."""
    measured: dict[str, int] = {}
    witness: dict[str, str] = {}
    for name, array in arrays.items():
        tensor = system.tensors[name]
        for axis, (size, length) in enumerate(zip(tensor.shape, array.shape, strict=True)):
            place = f"axis {axis} of '{name}' {array.shape}"
            if measured.setdefault(size, length) != length:
                raise CosmotronError(
                    f"The shapes do not match: size {size} is {measured[size]} on "
                    f"{witness[size]}, but {length} on {place}.",
                    tensor.position,
                    f"'{name}' is declared as [{', '.join(tensor.shape)}]. "
                    "Is a tensor transposed, or are two swapped?",
                )
            witness.setdefault(size, place)
    return resized(system, measured)


def check_fits(design: Design, system: System) -> None:
    """Refuses sizes that the design's hardware cannot run."""
    for name, size in system.sizes.items():
        built = design.system.sizes[name]
        if built.fixed and size.value != built.value:
            cause = f"this design fixes it at {built.value}"
        elif size.value > design.limits.get(name, size.value):
            cause = f"this design's limit is {design.limits[name]}"
        else:
            continue
        key = f"mapping.limits.{name}" if name in system.mapping.limits else f"sizes.{name}"
        raise CosmotronError(
            f"Size {name} is {size.value}, but {cause}.",
            built.position,
            f"Generate the design with --set {key}={size.value}.",
        )


def check_range(system: System, arrays: Mapping[str, np.ndarray]) -> None:
    """Refuses finite values that their tensor's format would turn into infinities."""
    for tensor in system.inputs:
        values = arrays[tensor.name]
        if tensor.format.bits > 32:
            continue
        lost = np.isinf(round_to(values, tensor.format)) & np.isfinite(values)
        if lost.any():
            first = first_index(lost)
            largest = (2 - 2.0**-tensor.format.fraction_bits) * 2.0**tensor.format.bias
            wider = ", or use --format bf16 or fp32" if tensor.format.exponent_bits < 8 else ""
            raise CosmotronError(
                f"The tensor '{tensor.name}' overflows {tensor.format}, whose largest value is "
                f"{largest:g}: {element_name(tensor.name, first)} is {values[first]:g} "
                f"({lost.sum()} of {lost.size} elements overflow).",
                tensor.position,
                f"Scale the tensor down{wider}.",
            )


def first_index(mask: np.ndarray) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(np.argmax(mask), mask.shape)))


def element_name(tensor: str, index: tuple[int, ...]) -> str:
    return f"{tensor}[{','.join(map(str, index))}]"
