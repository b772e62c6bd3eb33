"""A cache of build products, keyed by content and safe to share between processes."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import filelock
import platformdirs

from cosmotron.errors import CosmotronError
from cosmotron.flow.progress import announce


def digest(*parts: str | bytes | Mapping[str, bytes]) -> str:
    """A hash of texts and of sets of named files."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, Mapping):
            part = digest(*(item for name in sorted(part) for item in (name, part[name])))
        total.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return total.hexdigest()[:32]


def cache_folder() -> Path:
    chosen = os.environ.get("COSMOTRON_CACHE")
    return Path(chosen).absolute() if chosen else platformdirs.user_cache_path("cosmotron")


def entry_path(kind: str, key: str) -> Path:
    return cache_folder() / kind / key


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps other processes from working on `path`."""
    lock = filelock.FileLock(path.with_name(f"{path.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        announce("Waiting for another run that needs the same files")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def cached(kind: str, key: str, fill: Callable[[Path], object]) -> Path:
    """The entry's folder, which `fill` fills if it is absent. An entry is whole or absent."""
    entry = entry_path(kind, key)
    if entry.is_dir():
        return entry
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CosmotronError(
            f"Cannot make the build cache {entry.parent}: {error.strerror}.",
            remedy="Set COSMOTRON_CACHE to a folder that you can write to.",
        ) from error
    with locked(entry):
        if not entry.is_dir():
            partial = entry.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                fill(partial)
                partial.rename(entry)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return entry
