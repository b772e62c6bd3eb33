import subprocess
import sys

import pytest

import bootstrap


def set_up_without(monkeypatch, *unavailable):
    """The commands that bootstrap.py runs where these cannot be installed."""
    commands = []

    def run(command, cwd):
        commands.append(command)
        return subprocess.CompletedProcess(command, 2 * (command[-1] in unavailable))

    monkeypatch.setattr(subprocess, "run", run)
    monkeypatch.setattr(sys, "argv", ["bootstrap.py"])
    bootstrap.main()
    return commands


def test_the_example_is_verified_without_the_optional_tools(monkeypatch, capsys):
    assert set_up_without(monkeypatch, "icarus", "yosys", "softfloatpy")[-1][1] == "verify"
    assert capsys.readouterr().out.count("Going on without it") == 3


def test_set_up_stops_without_verilator(monkeypatch):
    with pytest.raises(SystemExit, match="2"):
        set_up_without(monkeypatch, "verilator")
