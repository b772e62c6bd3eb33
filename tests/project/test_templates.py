"""The constraints, the Vivado script and the FuseSoC core, read by the tools that are at hand."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from cosmotron.tools.programs import find_verilator
from tests.project.amd_tools import tclsh

# Every command that Tcl lacks is printed, a word a line, and gives its first argument.
RECORDER = r"""
proc unknown args { puts "[join $args \n]\n"; return [lindex $args 1] }
source $::env(SCRIPT)
"""


def tcl_calls(script, folder):
    (folder / "record.tcl").write_text(RECORDER)
    finished = tclsh(["record.tcl"], folder, SCRIPT=str(script))
    finished.check_returncode()
    return [call.splitlines() for call in finished.stdout.split("\n\n") if call.strip()]


def test_constraints_follow_the_clock_and_the_device(generate, tmp_path):
    folder = generate("kria", "mapping.device=kv260")
    assert "xck26" in (folder / "vivado" / "package.tcl").read_text()
    assert "-period 5.000" in (folder / "constraints" / "clock.xdc").read_text()
    faster = generate("faster", "mapping.device=ecp5-85f", "mapping.clock=125")
    for name in ("clock.xdc", "clock.sdc"):
        clock = tcl_calls(faster / "constraints" / name, tmp_path)[-1]
        assert clock == ["create_clock", "-name", "ap_clk", "-period", "8.000", "ap_clk"]
    assert 'FREQUENCY PORT "ap_clk" 125 MHZ;' in (faster / "constraints" / "clock.lpf").read_text()
    assert (faster / "rtl" / "a.v").read_text() == (folder / "rtl" / "a.v").read_text()


def test_a_devices_text_stays_text(generate, tmp_path):
    part = 'x"y [exit 3] $z {\\'
    device = {"part": part, "luts": 1, "dsps": 1, "ram_bytes": 1}
    (tmp_path / "odd.yaml").write_text(json.dumps(device))
    folder = generate("odd", f"mapping.device={tmp_path / 'odd.yaml'}")
    assert tcl_calls(folder / "vivado" / "package.tcl", tmp_path)[0][3] == part
    assert tcl_calls(folder / "constraints" / "clock.xdc", tmp_path)[-1][0] == "create_clock"


@pytest.mark.parametrize("target", ["lint", "vivado", "ecp5"])
def test_fusesoc_sets_up_each_target(tiny_design, tmp_path, target):
    fusesoc = [Path(sys.executable).with_name("fusesoc"), "--cores-root", tiny_design]
    command = [*fusesoc, "run", "--setup", "--target", target, "cosmotron:designs:gemm"]
    subprocess.run(command, cwd=tmp_path, check=True)
    (project,) = (path.parent for path in tmp_path.rglob("Makefile"))
    scripts = "".join(p.read_text() for p in project.iterdir() if p.suffix in (".tcl", ".vc"))
    assert all(path.name in scripts for path in (tiny_design / "rtl").iterdir())
    assert {"lint": "lint.vlt", "vivado": "xcu250", "ecp5": "synth_ecp5"}[target] in scripts


def test_designs_share_a_project_without_a_clash(generate, tmp_path):
    def modules(folder):
        texts = (path.read_text() for path in (folder / "rtl").iterdir())
        return {name for text in texts for name in re.findall(r"^module (\w+)", text, re.M)}

    first = generate("first")
    assert modules(first) & modules(generate("other format", "mapping.format=bf16")) == {"a"}
    second = generate("second", "name=a_pe")
    assert not modules(first) & modules(second)
    files = [p for f in (first, second) for p in (f / "sim" / "lint.vlt", *(f / "rtl").iterdir())]
    verilator = find_verilator()
    command = [verilator.path, "--lint-only", "-Wall", "-Wno-MULTITOP", *files]
    subprocess.run(command, env=verilator.environment(), check=True)


def test_the_readme_has_every_register_and_array(awkward_design):
    readme = (awkward_design / "README.md").read_text()
    for register in json.loads((awkward_design / "report.json").read_text())["registers"]:
        assert f"| 0x{register['offset']:02X} | {register['bits']} |" in readme
    assert "| `A.scales` | input | `[ceil(int / 32), t]` | `E8M0` | 1 |" in readme
    assert "The host sets it to int // 2" in readme
