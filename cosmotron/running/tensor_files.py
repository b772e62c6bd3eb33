"""Reads and writes users' tensors. Only those that are asked for are read, and none unpickled."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZipFile

import ml_dtypes
import numpy as np
import safetensors.numpy

from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.formats.mx import Quantized
from cosmotron.inputs.matrix_market import read_matrix_market
from cosmotron.inputs.output_files import replacing
from cosmotron.ir.system import System
from cosmotron.ops.scales import elements_name, scales_name

_Contents = dict[str, Callable[[], np.ndarray]]
"""For each tensor of a file, a function that reads it."""

_SAFETENSORS_TYPES: dict[str, Any] = {
    **{f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "IU" for size in (1, 2, 4, 8)},
    **{"BOOL": "?", "F16": "<f2", "F32": "<f4", "F64": "<f8", "BF16": ml_dtypes.bfloat16},
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E5M2": ml_dtypes.float8_e5m2,
    "F8_E8M0": ml_dtypes.float8_e8m0fnu,
    "F8_E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "F8_E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
}


def read_inputs(system: System, archive: Path | None, files: Mapping[str, Path]) -> dict[str, Any]:
    return read_named(input_names(system), archive, files)


def input_names(system: System) -> set[str]:
    needed = set()
    for tensor in system.memory_inputs:
        parts = _mx_names(tensor.name) if tensor.format.is_scaled else ()
        needed |= {tensor.name, *parts}
    return needed


def read_named(
    needed: Collection[str], archive: Path | None, files: Mapping[str, Path]
) -> dict[str, Any]:
    """A tensor's own file takes precedence over the archive.

    The archive's other tensors are listed as None, for the message about a missing tensor.
    """
    tensors: dict[str, Any] = {}
    if archive:
        replaced = {*files, *(part for name in files for part in _mx_names(name))}
        contents = _contents(archive)
        for name in (name for name in contents if name not in replaced):
            tensors[name] = _read(archive, contents, name) if name in needed else None
    return tensors | {name: read_tensor(path, name) for name, path in files.items()}


def read_tensor(path: Path, name: str) -> np.ndarray:
    """The tensor called `name`, or else the file's only one.

    The elements and scales that `run` writes beside an MX output do not count as further tensors.
    """
    contents = _contents(path)
    wholes = contents.keys() - {part for whole in contents for part in _mx_names(whole)}
    if name not in contents and len(wholes) != 1:
        cause = f"This file has no tensor '{name}'."
        raise CosmotronError(cause, Position(str(path)), suggest(name, contents))
    return _read(path, contents, name if name in contents else wholes.pop())


def check_holds(path: Path, names: Collection[str]) -> None:
    """Refuses a file name whose format cannot be written, or cannot hold all these tensors."""
    suffix = path.suffix.lower()
    if suffix not in _WRITERS:
        cause = f"Tensors cannot be written as a {path.suffix} file."
    elif suffix == ".npy" and len(names) > 1:
        cause = f"An .npy file holds one tensor, but the outputs are {', '.join(names)}."
    else:
        return
    remedy = "End the name with .npz or .safetensors, or for a single output with .npy."
    raise CosmotronError(cause, Position(str(path)), remedy)


def write_tensors(
    path: Path, tensors: Mapping[str, np.ndarray], quantized: Mapping[str, Quantized]
) -> None:
    """Writes the format of the name's suffix. An archive also gets MX elements and scales."""
    check_holds(path, tensors)
    arrays = dict(tensors)
    for name, tensor in quantized.items():
        arrays |= zip(_mx_names(name), (tensor.elements, tensor.scales), strict=True)
    with replacing(path) as scratch, scratch.open("wb") as file:
        _WRITERS[path.suffix.lower()](file, arrays)


def _mx_names(name: str) -> tuple[str, str]:
    return elements_name(name), scales_name(name)


def _contents(path: Path) -> _Contents:
    """Lists a file's tensors without reading them. A nameless tensor takes the file's name."""
    position, kinds = Position(str(path)), ", ".join(_READERS)
    if not path.is_file():
        raise CosmotronError("There is no such file.", position, "Check the path.")
    reader = next((r for end, r in _READERS.items() if path.name.lower().endswith(end)), None)
    if reader is None:
        raise CosmotronError("Unknown kind of tensor file.", position, f"Use one of: {kinds}.")
    with _explained(path, "this file"):
        return reader(path)


def _read(path: Path, contents: _Contents, name: str) -> np.ndarray:
    with _explained(path, f"the tensor '{name}'"):
        return contents[name]()


@contextmanager
def _explained(path: Path, what: str) -> Iterator[None]:
    try:
        yield
    except (CosmotronError, MemoryError):
        raise
    except Exception as error:  # Each library has errors of its own for a damaged file.
        remedy = "Check that the file is whole and of the format that its name says."
        if "pickle" in str(error):
            remedy = "Save arrays of plain numbers, not of Python objects."
        cause = f"Cannot read {what}: {str(error).rstrip('.')}."
        raise CosmotronError(cause, Position(str(path)), remedy) from error


def _numpy_contents(path: Path) -> _Contents:
    with path.open("rb") as file:
        start = file.read(2)
    if start == b"\x93N":
        return {path.stem: partial(np.load, path, allow_pickle=False)}
    if start != b"PK":
        raise ValueError("numpy.save or numpy.savez did not write it")

    def read(member: str) -> np.ndarray:
        with ZipFile(path) as archive, archive.open(member) as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    with ZipFile(path) as archive:
        return {name.removesuffix(".npy"): partial(read, name) for name in archive.namelist()}


def _safetensors_contents(path: Path) -> _Contents:
    """The library checks the file. It cannot give numpy an FP8 tensor, so we take the bytes."""
    with safetensors.safe_open(path, "numpy") as checked, path.open("rb") as file:
        names = checked.keys()
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data_start = file.tell()

    def read(entry: Mapping[str, Any]) -> np.ndarray:
        if entry["dtype"] not in _SAFETENSORS_TYPES:
            cause = f"A tensor that the spec needs is {entry['dtype']}, which cannot be read."
            raise CosmotronError(cause, Position(str(path)), "Convert it to F32.")
        start, stop = entry["data_offsets"]
        data = np.fromfile(path, np.uint8, stop - start, offset=data_start + start)
        return data.view(_SAFETENSORS_TYPES[entry["dtype"]]).reshape(entry["shape"])

    return {name: partial(read, header[name]) for name in names}


def _matrix_market_contents(path: Path) -> _Contents:
    return {path.name.rpartition(".mtx")[0] or path.stem: partial(read_matrix_market, path)}


def _write_npz(file: BinaryIO, arrays: Mapping[str, np.ndarray]) -> None:
    """`numpy.savez` would take a tensor called `file` for its argument."""
    with ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _write_npy(file: BinaryIO, arrays: Mapping[str, np.ndarray]) -> None:
    np.save(file, next(iter(arrays.values())), allow_pickle=False)


def _write_safetensors(file: BinaryIO, arrays: Mapping[str, np.ndarray]) -> None:
    """The library copies memory as it lies, whatever the strides."""
    file.write(safetensors.numpy.save({n: np.ascontiguousarray(a) for n, a in arrays.items()}))


_READERS: dict[str, Callable[[Path], _Contents]] = {
    ".npz": _numpy_contents,
    ".npy": _numpy_contents,
    ".safetensors": _safetensors_contents,
    ".mtx": _matrix_market_contents,
    ".mtx.gz": _matrix_market_contents,
}
_WRITERS = {
    "": _write_npz,
    ".npz": _write_npz,
    ".npy": _write_npy,
    ".safetensors": _write_safetensors,
}
