"""Finds Verilator and a C++ compiler, and installs them for this user."""

import asyncio
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from cosmotron.errors import CosmotronError
from cosmotron.flow.cache import locked
from cosmotron.flow.progress import announce

PINNED_VERILATOR = "5.052"
OLDEST_VERILATOR = "5.036"
"""The first that cocotb 2.1 compiles with."""

_INSTALL = "Run `cosmotron tools install`"


@dataclass(frozen=True)
class Tool:
    path: Path
    version: str

    def environment(self) -> dict[str, str]:
        """Ours, with the tool's own folder first: its compiler, make and Perl may lie there."""
        inherited = {k: v for k, v in os.environ.items() if k not in ("MAKEFLAGS", "MFLAGS")}
        return inherited | {"PATH": os.pathsep.join([str(self.path.parent), *os.get_exec_path()])}


def tools_folder() -> Path:
    chosen = os.environ.get("COSMOTRON_TOOLS")
    root = Path(chosen).absolute() if chosen else platformdirs.user_cache_path("cosmotron-tools")
    return root / f"verilator-{PINNED_VERILATOR}"


def _installed_programs() -> Path | None:
    return tools_folder() / "bin" if (tools_folder() / ".complete").exists() else None


def _probe(path: Path) -> Tool | None:
    try:
        answer = subprocess.run(
            [path, "--version"], env=Tool(path, "").environment(), capture_output=True, text=True
        )
    except OSError:
        return None
    version = re.search(r"\d+\.\d+", answer.stdout)
    return Tool(path, version[0]) if version and answer.returncode == 0 else None


def find_verilator() -> Tool:
    """A recent enough Verilator on the PATH, or else the installed one."""
    problem = "Verilator is not installed."
    for folder in (os.pathsep.join(os.get_exec_path()), _installed_programs()):
        found = shutil.which("verilator", path=folder) if folder else None
        if not found:
            continue
        tool = _probe(Path(found).resolve())
        if tool is None:
            problem = f"{found} does not run."
        elif float(tool.version) < float(OLDEST_VERILATOR):
            problem = f"{found} is Verilator {tool.version}, which is too old."
        else:
            return tool
    raise CosmotronError(
        problem, remedy=f"{_INSTALL}, or put Verilator {OLDEST_VERILATOR} or later on the PATH."
    )


def find_compiler() -> Tool:
    """A C++ compiler: $CXX, one on the PATH, or the one that comes with the installed Verilator."""
    candidates = [shutil.which(name) for name in (os.environ.get("CXX", "g++"), "g++", "clang++")]
    if programs := _installed_programs():
        candidates += map(str, sorted(programs.glob("*-*++")))
    for candidate in candidates:
        if candidate and (tool := _probe(Path(candidate))):
            return tool
    raise CosmotronError(
        "No C++ compiler is installed.", remedy=f"{_INSTALL} --force, or put g++ on the PATH."
    )


def install_tools(force: bool = False) -> Tool:
    """Installs the pinned Verilator from conda-forge, unless a suitable one is there already."""
    if not force:
        try:
            return find_verilator()
        except CosmotronError:
            pass
    prefix = tools_folder()
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with locked(prefix):
        if force or not _installed_programs():
            announce(f"Installing Verilator {PINNED_VERILATOR} and its compiler in {prefix}")
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                asyncio.run(_install(prefix))
            except Exception as error:
                raise CosmotronError(
                    f"Could not install Verilator from conda-forge: {error}",
                    remedy="Check the network and the free disk space, or put Verilator "
                    f"{OLDEST_VERILATOR} or later on the PATH.",
                ) from error
            (prefix / ".complete").touch()
    return Tool(prefix / "bin" / "verilator", PINNED_VERILATOR)


async def _install(prefix: Path) -> None:
    from rattler import VirtualPackage, install, solve

    specs = [f"verilator =={PINNED_VERILATOR}"]
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)
