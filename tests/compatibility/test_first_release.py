"""Programs written against commit 1ee2703, and the files that it wrote, keep working.

`first_release/` is as `surface.py` recorded it at that commit. It is never recorded again.
"""

import json
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest

import cosmotron
from cosmotron.hls.emit import emit_hls
from cosmotron.schedule import build_network
from cosmotron.tools.programs import YOSYS, find
from tests.compatibility import surface
from tests.compatibility.surface import FIRST_RELEASE, SPEC
from tests.hls.bench import COMPILER, needs_compiler

PROMISED = json.loads((FIRST_RELEASE / "surface.json").read_text())


def broken(topic, facts):
    assert PROMISED[topic]
    return sorted(set(PROMISED[topic]) - set(facts))


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Works in a folder with `design/` and `program/` from `gen`, inputs and their outputs."""
    monkeypatch.chdir(tmp_path)
    with tarfile.open(FIRST_RELEASE / "generated.tar.xz") as archive:
        archive.extractall(filter="data")
    return dict(np.load("inputs.npz")), np.load("outputs.npz")["C"]


def test_python_names_and_arguments():
    assert not broken("python", surface.python_api())


def test_commands_and_flags():
    assert not broken("flags", surface.command_line())


@pytest.mark.parametrize("command", surface.COMMANDS)
def test_json_keys(command, stored):
    if command == "synth":
        try:
            find(YOSYS)
        except cosmotron.CosmotronError:
            pytest.skip("needs Yosys")
    assert not broken(command, surface.json_keys(command))


def test_ports_registers_and_driver(tmp_path):
    folder = cosmotron.generate(SPEC, tmp_path / "design").directory
    assert not broken("design", surface.design_interface(folder))


@pytest.mark.parametrize(
    ("source", "target"),
    [(SPEC, "model"), *(("design", on) for on in ("model", "rtl", "hls", "chiplets"))],
    ids=lambda value: Path(value).name,
)
def test_the_spec_and_the_folder_give_the_same_bits(stored, source, target):
    inputs, expected = stored
    assert cosmotron.run(source, inputs, on=target).outputs["C"].tobytes() == expected.tobytes()


def test_the_folder_has_only_the_reference_memory(stored):
    assert cosmotron.run("design", stored[0], on="rtl", machine="reference").read_bursts is None
    with pytest.raises(cosmotron.CosmotronError, match="has only the reference memory"):
        cosmotron.run("design", stored[0], on="rtl", machine="far")


def test_the_folder_verifies(stored):
    assert cosmotron.verify("design", runs=2, inputs=[stored[0]]).passed


def test_the_mpi_folder_runs(stored):
    inputs, expected = stored
    found = cosmotron.run("program", inputs, on="mpi").outputs["C"]
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


def test_gen_replaces_the_folder_without_force(stored):
    report = cosmotron.generate(SPEC, "design").report
    found = {str(path.relative_to("design")) for path in Path("design").rglob("*.v")}
    assert found == {name for name in report["files"] if name.endswith(".v")}


@needs_compiler
def test_a_caller_of_the_hls_top_function(stored):
    """The test bench of that release is one. It is built without the new folder's own."""
    shutil.copy("design/hls/testbench.cpp", "caller.cpp")
    cosmotron.generate(SPEC, "new")
    flags = ["-std=c++14", "-Inew/hls", "-Inew/hls/include", "-Inew/hls/csim", "-o", "caller"]
    subprocess.run([COMPILER, *flags, "caller.cpp", "new/hls/kernel.cpp"], check=True)
    subprocess.run(["./caller", "new/hls/job.txt", "new/hls/memory.bin"], check=True)
    assert Path("new/hls/memory.bin").read_bytes() == Path("new/hls/expected.bin").read_bytes()


def test_the_order_of_the_pointers_of_the_hls_top_function():
    network = build_network(cosmotron.load("paged_decode", format="mxfp8"))
    pointers = re.findall(r"uint(\d+)_t\* (\w+)_tensor,", emit_hls(network)["caller.h"])
    assert " ".join(f"{name}:{bits}" for bits, name in pointers) == (
        "lengths:32 pages:32 Q:8 Q_scales:8 K:8 K_scales:8 pages_1:32 "
        "V:8 V_scales:8 pages_2:32 O:32"
    )


def test_the_mapping_file_from_tune(stored):
    inputs, expected = stored
    result = cosmotron.run(SPEC, inputs, mapping=FIRST_RELEASE / "mapping.yaml")
    np.testing.assert_allclose(result.outputs["C"], expected, rtol=1e-5, atol=1e-6)
    assert cosmotron.check(SPEC, mapping=FIRST_RELEASE / "mapping.yaml").multipliers == 2


def test_the_machine_file():
    slow = cosmotron.run(SPEC, None, on="chiplets", machine=FIRST_RELEASE / "machine.yaml")
    assert slow.cycles > cosmotron.run(SPEC, None, on="chiplets").cycles


def test_the_device_file(stored):
    shutil.copy(FIRST_RELEASE / "device.yaml", "part.yaml")
    report = cosmotron.generate(SPEC, "other", overrides=["mapping.device=part.yaml"]).report
    assert (report["device"]["part"], report["device"]["clock"]) == ("xc7a35tcpg236-1", 100)
