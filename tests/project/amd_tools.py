"""Runs a design's scripts under the stand-ins for Vivado and for Vitis's linker."""

import configparser
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from cosmotron.tools.programs import YOSYS, find

MOCKS = Path(__file__).parent / "mocks"


def tclsh(arguments, folder, **variables):
    environment = find(YOSYS).environment() | variables
    shell = shutil.which("tclsh", path=environment["PATH"]) or pytest.skip("needs tclsh")
    return subprocess.run(
        [shell, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )


def vivado(script, folder, **variables):
    """What the script printed, once it has ended well."""
    finished = tclsh([MOCKS / "vivado.tcl", script], folder, **variables)
    if finished.returncode:
        raise RuntimeError(finished.stderr)
    return finished.stdout


def link(design, folder):
    """Writes an .xclbin for the stand-in for XRT, and gives it with the bank of each master."""
    vivado(design / "vivado" / "package.tcl", folder)
    (packaged,) = folder.glob("*.xo")
    kernel, text = json.loads(packaged.read_text()), (design / "vivado" / "link.cfg").read_text()
    settings = configparser.ConfigParser(strict=False)
    settings.read_string(f"[top]\n{text}")
    name, _, unit = settings["connectivity"]["nk"].split(":")
    assert name == packaged.stem and settings["clock"]["freqHz"].endswith(f":{unit}.ap_clk")
    banks = dict(re.findall(rf"^sp={unit}\.(\w+):DDR\[(\d)\]$", text, re.M))
    assert banks.keys() == {bus for bus in kernel["bus"] if bus.startswith("m_axi")}
    masters = [kernel["master"].get(argument, {}).get("value") for argument in kernel["register"]]
    binary = packaged.with_suffix(".xclbin")
    binary.write_text(" ".join([name, *(banks.get(master, "-1") for master in masters[4:])]))
    return binary, banks
