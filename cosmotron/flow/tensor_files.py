"""Reads and writes users' tensors. Nothing here unpickles."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.formats.mx import Quantized
from cosmotron.ops.scales import elements_name, scales_name

MAX_DENSE_ELEMENTS = 1 << 28
"""A sparse matrix is made dense, so a small file could otherwise ask for any amount of memory."""


def _read_numpy(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as file:
        if file.read(2) not in (b"PK", b"\x93N"):
            raise ValueError("numpy.save or numpy.savez did not write it")
        file.seek(0)
        content = np.load(file, allow_pickle=False)
        return {path.stem: content} if isinstance(content, np.ndarray) else dict(content)


def _read_safetensors(path: Path) -> dict[str, np.ndarray]:
    import ml_dtypes  # noqa: F401 (teaches numpy bfloat16)
    from safetensors.numpy import load_file

    return load_file(path)


def _read_matrix_market(path: Path) -> dict[str, np.ndarray]:
    from scipy.io import mminfo, mmread

    rows, cols, *_ = mminfo(path)
    if rows * cols > MAX_DENSE_ELEMENTS:
        raise ValueError(f"a {rows} x {cols} matrix is too large to hold densely")
    matrix = mmread(path, spmatrix=False)
    return {path.stem: matrix if isinstance(matrix, np.ndarray) else matrix.toarray()}


_READERS: dict[str, Callable[[Path], dict[str, np.ndarray]]] = {
    ".npz": _read_numpy,
    ".npy": _read_numpy,
    ".safetensors": _read_safetensors,
    ".mtx": _read_matrix_market,
    ".mtx.gz": _read_matrix_market,
}


def read_tensors(path: Path) -> dict[str, np.ndarray]:
    """Every tensor of a file. One that has no name of its own takes the file's."""
    position = Position(str(path))
    if not path.is_file():
        raise CosmotronError("There is no such file.", position, "Check the path.")
    kinds = ", ".join(_READERS)
    reader = next((r for end, r in _READERS.items() if path.name.lower().endswith(end)), None)
    if reader is None:
        raise CosmotronError("Unknown kind of tensor file.", position, f"Use one of: {kinds}.")
    try:
        return reader(path)
    except Exception as error:  # Each library has errors of its own for a damaged file.
        raise CosmotronError(
            f"Cannot read this file: {str(error).rstrip('.')}.",
            position,
            f"Save arrays of plain numbers, not of Python objects, as one of: {kinds}.",
        ) from error


def read_tensor(path: Path, name: str) -> np.ndarray:
    """The file's only tensor, or else the one called `name`.

    The elements and scales that `run` writes beside an MX output do not count as tensors.
    """
    tensors = read_tensors(path)
    parts = {part(whole) for whole in tensors for part in (elements_name, scales_name)}
    if len(wholes := tensors.keys() - parts) == 1:
        return tensors[wholes.pop()]
    if name not in tensors:
        raise CosmotronError(
            f"This file has no tensor '{name}'.", Position(str(path)), suggest(name, tensors)
        )
    return tensors[name]


def check_writable(path: Path, inputs: Collection[Path] = ()) -> None:
    """Refuses a hopeless output path before the work that would fill it."""
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        cause = "Cannot write a file here."
    elif path.exists() and not path.is_file():
        cause = "This is not a regular file."
    elif path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        cause = "Writing here would destroy an input."
    else:
        return
    raise CosmotronError(cause, Position(str(path)), "Name another file, in a folder of yours.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path, which takes the place of `path` only if all goes well."""
    check_writable(path)
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def quantized_parts(tensors: Mapping[str, Quantized]) -> dict[str, np.ndarray]:
    """Elements and scales, under the names by which `run` takes them."""
    elements = {elements_name(name): tensor.elements for name, tensor in tensors.items()}
    return elements | {scales_name(name): tensor.scales for name, tensor in tensors.items()}


def write_tensors(path: Path, tensors: Mapping[str, np.ndarray]) -> None:
    """Writes an .npz file. `numpy.savez` would take a tensor called `file` for its argument."""
    with replacing(path) as scratch, ZipFile(scratch, "w") as archive:
        for name, tensor in tensors.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, tensor, allow_pickle=False)
