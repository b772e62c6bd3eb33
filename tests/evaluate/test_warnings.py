import json
import re

import numpy as np
import pytest
from amaranth import Fragment

import cosmotron
from cosmotron.cli import main
from cosmotron.tools.programs import ICARUS, find

DECIMATE = """
name: decimate
sizes: {L: 7, N: (L + 1) // 2}
inputs: {X: [L]}
outputs: {Y: [N]}
pad: {X: 0}
indices: {i: N}
recurrences: |
  Y[i] = X[2*i]
mapping: {space: [i], array: [1], tile: {N: 2}, bus: 32}
"""
WARNING = "the values of Y change with the tile (N: 2)"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.yaml").write_text(DECIMATE)
    np.savez("in.npz", X=np.arange(7))


@pytest.mark.parametrize(
    "command",
    [
        "check s.yaml",
        "gen s.yaml",
        "gen s.yaml --emit mpi",
        "run s.yaml --inputs in.npz --on reference",
        "run s.yaml --on chiplets --timing-only",
        "run design --inputs in.npz",
        "verify design --sim icarus --runs 1 --no-faults",
        "tune s.yaml --multipliers 1",
        "view s.yaml",
        pytest.param("synth design", marks=pytest.mark.long),
    ],
)
def test_every_command_gives_the_tile_warning_once(capsys, command):
    if "design" in command:
        cosmotron.generate("s.yaml", "design")
    if "icarus" in command:
        find(ICARUS)
    assert main([*command.split(), "--json"]) == 0
    out, err = capsys.readouterr()
    assert [WARNING in warning for warning in json.loads(out)["warnings"]].count(True) == 1
    assert err.count(WARNING) == 1


def test_a_component_issues_it():
    with pytest.warns(UserWarning, match=re.escape(WARNING)):
        Fragment.get(cosmotron.component("s.yaml"), None)


def test_the_remedy_works():
    (warning,) = cosmotron.check("s.yaml").warnings
    overrides = re.findall(r"--set (\S+)", warning)
    result = cosmotron.run("s.yaml", {"X": np.arange(7)}, overrides=overrides)
    assert (result.outputs["Y"].tolist(), result.warnings) == ([0, 2, 4, 6], ())
