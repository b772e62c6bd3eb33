"""Guards the paths that a command writes, and writes each wholly or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cosmotron.errors import CosmotronError, Position

_REMEDY = "Name another file, in a folder of yours."
_FORMAT_ENDINGS = (
    *(".html", ".htm", ".svg", ".png", ".jpg", ".pdf", ".json", ".xml", ".yaml", ".yml", ".csv"),
    *(".npy", ".npz", ".safetensors", ".vcd", ".fst", ".gz", ".zip"),
)


def check_outputs(
    outputs: Iterable[str | Path | None], inputs: Iterable[str | Path | None]
) -> None:
    """Refuses, before any work, a path that is not writable, an input, or another of the outputs.

    Files are compared, not their names, so links and other spellings make no difference.
    """
    paths = [Path(path) for path in outputs if path is not None]
    check_not_inputs(paths, inputs)
    for number, path in enumerate(paths):
        _check_writable(path)
        for other in paths[:number]:
            first, second = _real(other), _real(path)
            nested = first.is_relative_to(second) or second.is_relative_to(first)
            if nested or (_inode(path) and _inode(path) == _inode(other)):
                cause = f"Two outputs cannot share a file, and the other goes to {other}."
                raise CosmotronError(cause, Position(str(path)), "Name two files.")


def check_not_inputs(outputs: Iterable[Path], inputs: Iterable[str | Path | None]) -> None:
    read = {inode: path for path in inputs if path and (inode := _inode(Path(path)))}
    for path in outputs:
        if (inode := _inode(_real(path))) in read:
            cause = f"Writing here would destroy an input, {read[inode]}."
            raise CosmotronError(cause, Position(str(path)), _REMEDY)


def check_ending(path: str | Path | None, *endings: str) -> None:
    """Refuses a name with the suffix of another known format. Any other suffix is fine."""
    ending = Path(path or "").suffix.lower()
    if ending in _FORMAT_ENDINGS and ending not in endings:
        cause = f"The name says {ending}, but what is written here is {endings[0]}."
        raise CosmotronError(cause, Position(str(path)), f"End the name with {endings[0]}.")


def _check_writable(path: Path) -> None:
    real = _real(path)
    folder = next((parent for parent in real.parents if os.path.lexists(parent)), real)
    if _inode(path) and not path.is_file() and not path.is_dir():
        cause = "This is not a regular file."
    elif real.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        cause = "Cannot write a file here."
    elif real.exists() and not os.access(real, os.W_OK):
        cause = "This file is read-only."
    else:
        return
    raise CosmotronError(cause, Position(str(path)), _REMEDY)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a scratch path to write, and moves it to `path` unless an exception is raised."""
    _check_writable(path)
    path = _real(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield scratch
        with suppress(FileNotFoundError):
            shutil.copymode(path, scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _inode(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino
