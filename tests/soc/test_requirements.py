"""The messages for an SoC's missing parts. These tests need none of the parts."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import cosmotron
from cosmotron.soc import requirements

INPUTS = {"A": np.ones((2, 2)), "B": np.ones((2, 2))}


def refusal():
    with pytest.raises(requirements.MissingSocPart) as caught:
        cosmotron.run("gemm", INPUTS, on="soc")
    return str(caught.value)


def test_every_missing_part_is_named_with_its_command(monkeypatch, tmp_path):
    monkeypatch.setattr(requirements, "_PACKAGES", ("numpy", "absent-package"))
    monkeypatch.setenv("PATH", str(tmp_path))
    message = refusal()
    assert "(absent-package)" in message and "pip install '.[soc]'" in message
    assert "apt-get install gcc-riscv64-unknown-elf" in message


def test_what_is_installed_is_not_asked_for(monkeypatch, tmp_path):
    monkeypatch.setattr(requirements, "_PACKAGES", ("numpy",))
    monkeypatch.setenv("PATH", str(tmp_path))
    message = refusal()
    assert "RISC-V" in message and "pip" not in message


def test_the_extra_installs_the_packages_that_are_looked_for():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    extra = {re.split("[=>]=", pin)[0] for pin in project["optional-dependencies"]["soc"]}
    assert extra == {*requirements._PACKAGES, *requirements._BOARD_PACKAGES, "pyserial"}


def test_the_other_targets_import_nothing_of_litex():
    check = "import sys, cosmotron.running.targets; sys.exit('migen' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
