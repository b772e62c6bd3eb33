"""Writes a design to a folder without harming what people keep there, and reads it back."""

import json
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from cosmotron.errors import CosmotronError, Position
from cosmotron.formats.format import INT8
from cosmotron.inputs.output_files import check_not_inputs
from cosmotron.ir.system import System
from cosmotron.lang.load import system_from_document
from cosmotron.plan.kernel_set import KernelSet
from cosmotron.plan.registers import RegisterMap
from cosmotron.project.design import AcceleratorDesign, Design, Generated, file_hash, write_files
from cosmotron.project.report import REPORT_FORMAT
from cosmotron.tools.cache import cache_folder, digest, locked

REPORT = "report.json"
_SWAP = ".gen-"
"""The prefix of the scratch folder that holds the `new` and the `old` files while they swap."""

_CODE_FOLDERS = ("rtl", "hls", "sim", "host", "mpi")
_FOLDERS = (*_CODE_FOLDERS, "constraints", "vivado", "model")
_NEEDED_KEYS = ("spec", "sizes", "pes")
_HARDWARE_KEYS = ("device", "top", "module_prefix", "channels", "multipliers", "step_cycles")


def default_directory(system: System | KernelSet) -> Path:
    if isinstance(system, KernelSet):
        return Path("build", system.name)
    name = f"{system.name}-{system.mapping.style or 'default'}-{system.mapping.format}"
    return Path("build", re.sub(r"[^A-Za-z0-9_-]", "_", name))


def report_bytes(report: Mapping[str, Any]) -> bytes:
    """The text of report.json, with a hash of its own content so that an edit to it shows."""
    content = {key: value for key, value in report.items() if key != "hash"}
    sealed = content | {"hash": file_hash(json.dumps(content).encode())}
    return (json.dumps(sealed, indent=2) + "\n").encode()


def write_design(
    design: Generated, directory: Path, force: bool = False, inputs: Iterable[Path] = ()
) -> None:
    """Replaces the design in `directory`: wholly, or not at all. `inputs` are never replaced."""
    files = {**design.files, REPORT: report_bytes(design.report)}
    try:
        with locked(cache_folder() / "directories" / digest(str(directory.resolve()))):
            _replace(directory, files, check_directory(design, directory, force, inputs))
    except OSError as error:
        raise CosmotronError(
            f"Cannot write {error.filename or directory}: {error.strerror}.",
            remedy="Give -o a folder that you can write to.",
        ) from error


def check_directory(
    design: Generated, directory: Path, force: bool, inputs: Iterable[Path]
) -> list[str]:
    """Refuses a folder that `write_design` would harm. Gives the files that it would remove."""
    files = {**design.files, REPORT: report_bytes(design.report)}
    written = _written_earlier(directory)
    stale = [name for name in written if name not in files]
    check_not_inputs((directory / name for name in [*files, *stale]), inputs)
    for name in [*files, *stale]:
        _check_replaceable(directory / name, files.get(name), written.get(name), force)
    return stale


def _swap_folders(directory: Path) -> list[Path]:
    """The scratch folders that killed runs left behind."""
    found = (path for path in directory.glob(f"{_SWAP}*") if path.is_dir())
    return [path for path in found if {part.name for part in path.iterdir()} <= {"new", "old"}]


def _written_earlier(directory: Path) -> dict[str, set[str]]:
    """Each file's hashes in earlier reports. After a killed run, there is an old and a new one."""
    folders = [
        directory,
        *(swap / age for swap in _swap_folders(directory) for age in ("old", "new")),
    ]
    written: dict[str, set[str]] = {}
    for folder in folders:
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            report = json.loads((folder / REPORT).read_bytes())
            hashes = {
                name: known for name, known in report["files"].items() if _is_generated_path(name)
            }
            for name, known in (hashes | {REPORT: file_hash(report_bytes(report))}).items():
                written.setdefault(name, set()).add(known)
    return written


def _is_generated_path(name: str) -> bool:
    parts = PurePosixPath(name).parts
    if len(parts) == 1:
        return name == "README.md" or name.endswith(".core")
    return bool(parts) and parts[0] in _FOLDERS and ".." not in parts


def _check_replaceable(path: Path, new: bytes | None, old: set[str] | None, force: bool) -> None:
    if path.is_dir():
        raise CosmotronError(f"{path} is a folder.", remedy="Move it, or give -o another folder.")
    if force or not path.exists():
        return
    content = path.read_bytes()
    if content != new and file_hash(content) not in (old or ()):
        history = "was edited after gen wrote it" if old else "was not written by gen"
        raise CosmotronError(
            f"This file {history}, so nothing was replaced.",
            Position(str(path)),
            "Give -o another folder, or add --force to overwrite it.",
        )


def _replace(directory: Path, files: Mapping[str, bytes], stale: list[str]) -> None:
    """Swaps the files, the report out first and in last, so a folder with a report is whole."""
    directory.mkdir(parents=True, exist_ok=True)
    swap = Path(tempfile.mkdtemp(prefix=_SWAP, dir=directory))
    new, old = swap / "new", swap / "old"
    names = [name for name in files if name != REPORT]
    moves = [(directory / name, old / name) for name in dict.fromkeys([REPORT, *stale, *names])]
    moves = [(source, target) for source, target in moves if source.exists()]
    moves += [(new / name, directory / name) for name in [*names, REPORT]]
    begun = []
    try:
        write_files(files, new)
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            begun.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                target.replace(source)
        shutil.rmtree(swap)
        raise
    for finished in _swap_folders(directory):
        shutil.rmtree(finished)


def is_design_directory(path: Path) -> bool:
    return path.is_dir() and ((path / REPORT).is_file() or bool(_swap_folders(path)))


def design_files(directory: Path) -> list[Path]:
    """The files that gen wrote into a folder, and any code that was added to them."""
    return [*(directory / name for name in _written_earlier(directory)), *_code_files(directory)]


def _code_files(directory: Path) -> list[Path]:
    paths = sorted(path for folder in _CODE_FOLDERS for path in (directory / folder).rglob("*"))
    return [path for path in paths if path.is_file()]


def read_design(directory: Path) -> Design | AcceleratorDesign:
    """The design as it lies in the folder now, edits included."""
    position = Position(str(directory / REPORT))
    remedy = "Run `cosmotron gen` again, with --force if need be."
    if not (directory / REPORT).exists():
        cause = "gen was stopped while it wrote this folder."
        raise CosmotronError(cause, Position(str(directory)), "Run `cosmotron gen` again.")
    try:
        report = json.loads((directory / REPORT).read_bytes())
        if report["report_format"] != REPORT_FORMAT:
            raise CosmotronError("Another version of Cosmotron wrote this.", position, remedy)
        kernels = dict(report.get("kernels", {}))
        absent = [k for each in kernels.values() or [report] for k in _NEEDED_KEYS if k not in each]
        if report.get("emit") != "mpi":
            RegisterMap.from_json(report["registers"])
            absent += [key for key in _HARDWARE_KEYS if key not in report]
        code = [name for name in report["files"] if name.partition("/")[0] in _CODE_FOLDERS]
        absent += [name for name in code if not (directory / name).is_file()]
    except (ValueError, KeyError, TypeError) as error:
        raise CosmotronError("This is not a report that gen wrote.", position, remedy) from error
    if absent:
        raise CosmotronError(f"The design lacks {absent[0]}.", position, remedy)
    files = {p.relative_to(directory).as_posix(): p.read_bytes() for p in _code_files(directory)}
    if kernels:
        systems = {
            n: system_from_document(each["spec"], position.file) for n, each in kernels.items()
        }
        return AcceleratorDesign(report, files, KernelSet(report["top"], systems))
    system = system_from_document(report["spec"], position.file)
    if "products" not in report and report.get("emit") != "mpi":
        system = _with_first_release_warnings(system)
    return Design(report, files, system)


def _with_first_release_warnings(system: System) -> System:
    """That release wrote no `products`, and had no integer multiplier of more than 8 bits."""
    integers = (format for f in system.factors if f.is_integer for format in (f.a, f.b))
    if all(map(INT8.holds, integers)):
        return system
    warning = (
        f"{system.position}: an earlier Cosmotron generated this hardware. It saturates the "
        "operands of `@` to int8, where the model is exact. Run `cosmotron gen` again."
    )
    return replace(system, warnings=(*system.warnings, warning))
