"""The tensors that a model is run on: the user's, once they are checked, or random ones."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.formats.format import FORMATS
from cosmotron.formats.packing import passes_range
from cosmotron.models.deployment import Deployment
from cosmotron.models.linking import LinkedModel
from cosmotron.models.source import SourceModel, run_onnx
from cosmotron.models.stored_tensor import StoredTensor
from cosmotron.running.binding import element_name, first_index

Arrays = dict[str, np.ndarray]

_SHAPE = Position("--shape", 0)


def named_arrays(deployment: Deployment, given: Mapping[str, Any], kept: Collection[str]) -> Arrays:
    """The model's inputs among the given tensors. Those that are `kept` may be absent."""
    names = deployment.input_names
    for name in names:
        if name not in given and name not in kept:
            hint = suggest(name, [other for other in given if other not in names])
            raise CosmotronError(
                f"The input '{name}' is missing. Given were: {', '.join(given) or 'none'}.",
                deployment.source.position,
                f"{hint if hint.startswith('Did') else ''} Store it under that name, or give "
                f"--input {name}=FILE.".strip(),
            )
    arrays = {name: np.asarray(given[name]) for name in names if name in given}
    for name, shape in deployment.shapes.items():
        if name not in names:
            raise CosmotronError(f"The model has no input '{name}'.", _SHAPE, suggest(name, names))
        if name in arrays and arrays[name].shape != tuple(shape):
            cause = f"The tensor '{name}' has the shape {list(arrays[name].shape)}."
            raise CosmotronError(cause, _SHAPE, "Leave the option out: tensors give the shapes.")
    return arrays


def typed_arrays(linked: LinkedModel, arrays: Arrays, position: Position) -> Arrays:
    """In the graph's types. Values that these or the accelerator's formats lose are refused."""
    tensors = linked.manifest.inputs
    return {name: _typed(name, array, tensors[name], position) for name, array in arrays.items()}


def _typed(name: str, array: np.ndarray, tensor: StoredTensor, position: Position) -> np.ndarray:
    def refuse(bad: np.ndarray, fault: str, remedy: str) -> None:
        if bad.any():
            first = first_index(bad)
            cause = f"The input '{name}' {fault}: {element_name(name, first)} is {array[first]}."
            raise CosmotronError(cause, position, remedy)

    if not np.can_cast(array.dtype, np.float64, "same_kind"):
        cause = f"The input '{name}' holds {array.dtype}, not real numbers."
        raise CosmotronError(cause, position, f"Convert it to {tensor.dtype}.")
    with np.errstate(all="ignore"):
        typed = array.astype(tensor.dtype)
    lost = typed != array if typed.dtype.kind in "iub" else np.isinf(typed) & np.isfinite(array)
    refuse(lost, f"is not of the model's type, {tensor.dtype}", "Check that it is the right one.")
    if tensor.format:
        format, values = FORMATS[tensor.format], typed.astype(np.float64)
        if format.is_integer:
            beyond = (values < format.lowest) | (values > format.largest)
            refuse(beyond, f"overflows {format}", "Check that it is the right one.")
        else:
            remedy = "Scale it down, or use --format bf16 or fp32."
            refuse(passes_range(values, format), f"overflows {format}", remedy)
    return typed


def host_values(linked: LinkedModel, arrays: Arrays, position: Position) -> Arrays:
    return run_onnx(linked.host_model, arrays, position) if linked.host_model else {}


def random_arrays(source: SourceModel, linked: LinkedModel, seed: int) -> Arrays:
    """Normal floats, and any row of a table. Other whole numbers, such as masks, are ones."""
    rng = np.random.default_rng(seed)

    def drawn(name: str, tensor: StoredTensor) -> np.ndarray:
        dtype = np.dtype(tensor.dtype)
        if dtype.kind not in "iub":
            return rng.standard_normal(tensor.shape)
        if rows := source.rows_indexed_by(name):
            return rng.integers(rows, size=tensor.shape)
        if dtype.kind != "b" and dtype.itemsize == 1:
            return rng.integers(256, size=tensor.shape)
        return np.ones(tensor.shape)

    return {
        n: drawn(n, tensor).astype(tensor.dtype) for n, tensor in linked.manifest.inputs.items()
    }
