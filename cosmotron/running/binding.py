"""Fits a system to a user's tensors, and refuses tensors that do not fit."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.formats.mx import Quantized
from cosmotron.formats.packing import passes_range
from cosmotron.ir.system import System, Tensor
from cosmotron.lang.load import resized
from cosmotron.ops.scales import elements_name, scales_name
from cosmotron.project.design import Design

_OUT, _SIZES = Position("out"), Position("--sizes")


def input_arrays(system: System, given: Mapping[str, ArrayLike]) -> dict[str, Any]:
    """The system's inputs as floating-point arrays of the right rank. Others are ignored.

    An MX input that is given as elements and scales becomes `Quantized`, with those very codes.
    """
    given = as_in_memory(system, given)
    needed = {tensor.name for tensor in system.memory_inputs}
    arrays: dict[str, Any] = {}
    for tensor in system.memory_inputs:
        if (quantized := _as_quantized(tensor, given)) is not None:
            _as_numbers(tensor, quantized.elements)
            arrays[tensor.name] = quantized
            continue
        if tensor.name not in given:
            hint = suggest(tensor.name, [name for name in given if name not in needed])
            found = f"Given were: {', '.join(given) or 'none'}."
            raise CosmotronError(
                f"The input tensor '{tensor.name}' is missing. {found}",
                tensor.position,
                f"{hint if hint.startswith('Did') else ''} Store it under the name "
                f"'{tensor.name}', or give --input {tensor.name}=FILE.".strip(),
            )
        arrays[tensor.name] = _as_numbers(tensor, np.asarray(given[tensor.name]))
    return arrays


def as_in_memory(system: System, tensors: Mapping[str, Any]) -> dict[str, Any]:
    """Swaps the last two axes of each column-major tensor, without copying its elements."""
    column_major = [name for name, tensor in system.memory.items() if tensor.column_major]
    return {
        name: _transposed(value) if name.partition(".")[0] in column_major else value
        for name, value in tensors.items()
    }


def _transposed(values: Any) -> Any:
    if not isinstance(values, Quantized):
        return np.swapaxes(values, -1, -2) if np.ndim(values) > 1 else values
    rank = len(values.shape)
    axis = values.axis if values.axis < rank - 2 else 2 * rank - 3 - values.axis
    return Quantized(_transposed(values.elements), _transposed(values.scales), values.format, axis)


def output_arrays(system: System, given: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Checks the arrays given as `out`, and orders their axes as they lie in memory."""
    tensors = {tensor.name: tensor for tensor in system.memory_outputs}
    arrays = {}
    for name, array in given.items():
        if name not in tensors:
            raise CosmotronError(f"Unknown output '{name}'.", _OUT, suggest(name, tensors))
        tensor = tensors[name]
        kinds = ("if" if tensor.format.signed else "uif") if tensor.format.is_integer else "f"
        if not (isinstance(array, np.ndarray) and array.flags.writeable):
            cause = f"'{name}' is not a numpy array that can be written."
            raise CosmotronError(cause, _OUT, "Give one.")
        bits = tensor.format.bits + (array.dtype.kind == "i" and not tensor.format.signed)
        if array.dtype.kind not in kinds or 8 * array.itemsize < min(bits, 32):
            cause = f"'{name}' is {array.dtype}, which cannot hold the results in {tensor.format}."
            raise CosmotronError(cause, _OUT, "Give a wider array, or set output_format.")
        arrays[name] = _transposed(array) if tensor.column_major else array
        _as_numbers(tensor, arrays[name])
    return arrays


def _as_quantized(tensor: Tensor, given: Mapping[str, Any]) -> Quantized | None:
    if not tensor.format.is_scaled:
        return None
    name, format, rank = tensor.name, tensor.format.name, len(tensor.shape)
    axis = tensor.blocked_axis % rank
    if isinstance(whole := given.get(name), Quantized):
        if (whole.format, whole.axis) == (format, axis) or len(whole.shape) != rank:
            return whole
        raise CosmotronError(
            f"The tensor '{name}' is {whole.format} with blocks along axis {whole.axis}, but the "
            f"design reads {format} with blocks along axis {axis}.",
            tensor.position,
            f"Quantize it with format='{format}' and axis={axis}, or give its values.",
        )
    parts = elements_name(name), scales_name(name)
    if not any(part in given for part in parts):
        return None
    if missing := [part for part in parts if part not in given]:
        remedy = f"Give both {' and '.join(parts)}, or only the values of {name}."
        raise CosmotronError(f"'{missing[0]}' is missing.", tensor.position, remedy)
    try:
        return Quantized(given[parts[0]], given[parts[1]], format, axis)
    except CosmotronError as error:
        cause = f"In the tensor '{name}', {error.cause}."
        raise CosmotronError(cause, tensor.position, error.remedy) from None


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


def check_free_sizes(system: System, names: Iterable[str]) -> None:
    """Refuses a size that the spec lacks, or that follows from others."""
    for name in names:
        if name not in system.sizes:
            raise CosmotronError(f"Unknown size '{name}'.", _SIZES, suggest(name, system.sizes))
        if expression := system.sizes[name].expression:
            remedy = "Give the sizes that it follows from."
            raise CosmotronError(f"Size {name} is {expression}.", _SIZES, remedy)


def sized_for(system: System, arrays: Mapping[str, np.ndarray]) -> System:
    """The system with the sizes that the tensors have."""
    measured: dict[str, int] = {}
    first_seen: dict[str, str] = {}
    for name, array in arrays.items():
        tensor = system.memory[name]
        for axis, (size, length) in enumerate(zip(tensor.shape, array.shape, strict=True)):
            place = f"axis {axis} of '{name}' {array.shape}"
            if measured.setdefault(size, length) != length:
                raise CosmotronError(
                    f"The shapes do not match: size {size} is {measured[size]} on "
                    f"{first_seen[size]}, but {length} on {place}.",
                    tensor.position,
                    f"'{name}' is declared as [{', '.join(tensor.shape)}]. "
                    "Is a tensor transposed, or are two swapped?",
                )
            first_seen.setdefault(size, place)
    return resized(system, measured)


def check_fits(design: Design, system: System) -> None:
    """Refuses sizes that the design's hardware cannot run."""
    check_sizes(design.system, design.limits, system)


def check_sizes(hardware: System, limits: Mapping[str, int], system: System) -> None:
    for name, size in system.sizes.items():
        built = hardware.sizes.get(name, size)
        if name in system.round_sizes:
            continue
        if built.fixed and size.value != built.value:
            cause = f"this design fixes it at {built.value}"
        elif size.value > limits.get(name, size.value):
            cause = f"this design's limit is {limits[name]}"
        else:
            continue
        by_limit = name in system.mapping.limits or name in hardware.round_sizes
        key = f"mapping.limits.{name}" if by_limit else f"sizes.{name}"
        raise CosmotronError(
            f"Size {name} is {size.value}, but {cause}.",
            built.position,
            f"Generate the design with --set {key}={size.value}.",
        )


def check_range(
    system: System, arrays: Mapping[str, np.ndarray], tables_only: bool = False
) -> None:
    """Refuses values that overflow their tensor's format, and fractions in an integer format."""
    tables = system.rounds.tables if system.rounds else []
    given = (tensor for tensor in system.memory_inputs if tensor.name in arrays)
    for tensor in (t for t in given if t.name in tables or not tables_only):
        values, format = arrays[tensor.name], tensor.format
        if format.bits > 32 or isinstance(values, Quantized):
            continue
        overflows = f"overflows {format}, whose largest value is {format.largest:.10g}"
        remedy = f"Scale the tensor down{_wider_format(system, tensor)}."
        if format.is_integer:
            fault = f"holds values that are not whole numbers, as {format} needs"
            unrounded = values != np.rint(values)
            advice = f"Scale and round it first{_wider_format(system, tensor)}."
            _refuse(tensor, values, unrounded, fault, advice)
            overflows = f"overflows {format}, which holds {format.lowest} to {format.largest}"
            lost = (values > np.float64(format.largest)) | (values < format.lowest)
        elif format.is_scaled:
            lost = np.abs(values) > np.float64(format.largest)
        else:
            lost = passes_range(values, format)
        _refuse(tensor, values, lost, overflows, remedy)


def _wider_format(system: System, tensor: Tensor) -> str:
    """How to give a tensor FP32's range, in memory and in front of `@`, if it lacks that."""
    is_table = system.rounds and tensor.name in system.rounds.tables
    if is_table or tensor.format.largest > 1e38:
        return ""
    if f"formats.{tensor.name}" not in system.mapping.origins:
        return ", or use --format bf16 or fp32"
    design = system.mapping.format
    narrows = not design.is_integer and design.largest < 1e38
    return f", or use --set mapping.formats.{tensor.name}=fp32" + " with --format bf16" * narrows


def _refuse(tensor: Tensor, values: np.ndarray, bad: np.ndarray, fault: str, remedy: str) -> None:
    if bad.any():
        first = first_index(bad)
        raise CosmotronError(
            f"The tensor '{tensor.name}' {fault}: {element_name(tensor.name, first)} is "
            f"{values[first]:.10g} ({bad.sum()} of {bad.size} elements do not fit).",
            tensor.position,
            remedy,
        )


def first_index(mask: np.ndarray) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(np.argmax(mask), mask.shape)))


def element_name(tensor: str, index: tuple[int, ...]) -> str:
    return f"{tensor}[{','.join(map(str, index))}]"
