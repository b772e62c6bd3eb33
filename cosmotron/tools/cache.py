"""A cache of build products, keyed by content, limited in size and shared between processes."""

import fcntl
import hashlib
import os
import shutil
import stat
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, get_args

import filelock
import platformdirs
from pydantic import ByteSize, TypeAdapter, ValidationError

from cosmotron.errors import CosmotronError, Position
from cosmotron.progress import announce

Kind = Literal[
    "mappings",
    "rtl",
    "simulators",
    "runtime",
    "hls",
    "icarus",
    "synthesis",
    "routing",
    "gateware",
    "firmware",
]

_DEFAULT_LIMIT = "5GB"
_KEY_DIGITS = 32
_CHECKSUM = ".checksum"

_held_locks = threading.local()
"""This thread's lock on the last entry of each kind that it got, which it may still be reading."""


def digest(*parts: str | bytes | Mapping[str, bytes]) -> str:
    """A hash of texts and of sets of named files."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, Mapping):
            part = digest(*(item for name in sorted(part) for item in (name, part[name])))
        total.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return total.hexdigest()[:_KEY_DIGITS]


def cache_folder() -> Path:
    chosen = os.environ.get("COSMOTRON_CACHE")
    return Path(chosen).absolute() if chosen else platformdirs.user_cache_path("cosmotron")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps other processes from working on `path`."""
    lock = _lock_of(path)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        announce("Waiting for another run that needs the same files")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def find_entry(kind: Kind, key: str) -> Path | None:
    """The entry's folder, if every file in it is as it was built.

    No other run deletes it until this thread ends, or gets another entry of this kind.
    """
    entry = cache_folder() / kind / key
    try:
        lock = _FolderLock(entry, fcntl.LOCK_SH)
        if not lock.is_on(entry) or (entry / _CHECKSUM).read_bytes() != _checksum(entry):
            return None
    except OSError:
        return None
    setattr(_held_locks, kind, lock)
    with suppress(OSError):  # A cache that is only readable still serves.
        os.utime(entry)
    return entry


def cached(kind: Kind, key: str, fill: Callable[[Path], object]) -> Path:
    """Gives the entry's folder, after `fill` has built it if it was absent or damaged."""
    limit, entry = _limit(), cache_folder() / kind / key
    if find_entry(kind, key):
        return entry
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CosmotronError(
            f"Cannot make the build cache {entry.parent}: {error.strerror}.",
            remedy="Set COSMOTRON_CACHE to a folder that you can write to.",
        ) from error
    with locked(entry):
        if not find_entry(kind, key):
            _build(entry, fill)
            setattr(_held_locks, kind, _FolderLock(entry, fcntl.LOCK_SH))
    _trim(limit)
    return entry


class _FolderLock:
    """A lock on a folder for as long as this object lives: shared to read, exclusive to delete."""

    _descriptor: int | None = None

    def __init__(self, folder: Path, mode: int) -> None:
        self._descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        fcntl.flock(self._descriptor, mode)
        self._folder = os.fstat(self._descriptor)

    def is_on(self, folder: Path) -> bool:
        """False if the folder was trimmed and built again while we waited."""
        return os.path.samestat(self._folder, folder.stat())

    def __del__(self, close: Callable[[int], None] = os.close) -> None:
        if self._descriptor is not None:
            close(self._descriptor)


def _lock_of(path: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(path.with_name(f"{path.name}.lock"))


def _build(entry: Path, fill: Callable[[Path], object]) -> None:
    partial = entry.with_suffix(".partial")
    _remove(partial)
    partial.mkdir()
    try:
        fill(partial)
        (partial / _CHECKSUM).write_bytes(_checksum(partial))
        _remove(entry)
        partial.rename(entry)
    finally:
        _remove(partial)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def _checksum(entry: Path) -> bytes:
    """Hashes the names, contents and execute bits of an entry's files."""
    hashes = {}
    for path in entry.rglob("*"):
        if path.is_file() and path.name != _CHECKSUM:
            with path.open("rb") as file:
                content = hashlib.file_digest(file, "sha256").digest()
            is_program = bytes([path.stat().st_mode & stat.S_IXUSR])
            hashes[ascii(path.relative_to(entry).as_posix())] = content + is_program
    return digest(hashes).encode()


def _limit() -> int:
    text = os.environ.get("COSMOTRON_CACHE_LIMIT") or _DEFAULT_LIMIT
    try:
        return TypeAdapter(ByteSize).validate_python(text)
    except ValidationError:
        raise CosmotronError(
            f"'{text}' is not a size.", Position("COSMOTRON_CACHE_LIMIT"), "Write it like 500MB."
        ) from None


def _trim(limit: int) -> None:
    """Deletes the least recently used entries that no run is building or reading.

    The folder may hold other things too, so only names that we would give are touched.
    """
    found = []
    for kind in get_args(Kind):
        for ending in ("", ".partial"):
            for entry in (cache_folder() / kind).glob("[0-9a-f]" * _KEY_DIGITS + ending):
                with suppress(OSError):  # Another run has just removed it.
                    size = sum(path.lstat().st_size for path in entry.rglob("*"))
                    found.append((entry.stat().st_mtime_ns, size, entry))
    total = sum(size for _, size, _ in found)
    for _, size, entry in sorted(found):
        if total <= limit:
            return
        with suppress(OSError), _lock_of(entry.with_suffix("")).acquire(blocking=False):
            if entry.exists():
                lock = _FolderLock(entry, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _remove(entry)
                del lock
            total -= size
