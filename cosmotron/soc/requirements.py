"""Finds the optional parts that an SoC is built with."""

import shutil
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from cosmotron.errors import CosmotronError
from cosmotron.tools.programs import Tool, probe

_PACKAGES = ("litex", "litedram", "migen", "pythondata-cpu-vexriscv")
_BOARD_PACKAGES = ("litex-boards",)
INSTALL_PACKAGES = "Run `pip install '.[soc]'` in Cosmotron's checkout."
_COMPILERS = (
    *("riscv64-unknown-elf-gcc", "riscv32-unknown-elf-gcc"),
    *("riscv64-elf-gcc", "riscv-none-elf-gcc"),
)


class MissingSocPart(CosmotronError):
    pass


@dataclass(frozen=True)
class SocTools:
    package_versions: str
    compiler: Tool
    objcopy: Path


def find_soc_tools(for_board: bool = False) -> SocTools:
    """Names everything that is missing in one error, so that one visit installs it all."""
    packages = _PACKAGES + _BOARD_PACKAGES if for_board else _PACKAGES
    versions = {name: _version(name) for name in packages}
    toolchain = _find_toolchain()
    missing: dict[str, str] = {}
    if absent := [name for name, version in versions.items() if version is None]:
        missing[f"Python packages ({', '.join(absent)})"] = INSTALL_PACKAGES
    if toolchain is None:
        missing["a RISC-V C compiler"] = (
            "Run `sudo apt-get install gcc-riscv64-unknown-elf`, "
            f"or put one of these on the PATH with its objcopy: {', '.join(_COMPILERS)}."
        )
    if absent or toolchain is None:
        cause = f"The SoC needs parts that are not installed: {' and '.join(missing)}."
        raise MissingSocPart(cause, remedy="\n  ".join(missing.values()))
    return SocTools(repr(versions), *toolchain)


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _find_toolchain() -> tuple[Tool, Path] | None:
    for name in _COMPILERS:
        gcc, objcopy = shutil.which(name), shutil.which(name.replace("gcc", "objcopy"))
        if gcc and objcopy and (compiler := probe(Path(gcc).absolute())):
            return compiler, Path(objcopy).absolute()
    return None
