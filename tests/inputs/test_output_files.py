import shutil
from pathlib import Path

import numpy as np
import pytest

import cosmotron
from cosmotron import resources
from cosmotron.cli import main
from cosmotron.inputs.output_files import replacing


@pytest.fixture
def files(tmp_path, monkeypatch, tiny_design):
    """A folder of inputs to work in, and a function that gives all its contents."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny_design, "design")
    shutil.copy(resources.DESIGNS / "gemm.yaml", "s.yaml")
    shutil.copy(resources.CONSTRAINTS / "devices" / "kv260.yaml", "device")
    Path("m.yaml").write_text("bus: 64\n")
    Path("machine").write_text("link_latency: 1\n")
    Path("layers").write_text("fc,2,3,4\n")
    np.savez("in.npz", A=np.ones((1, 1)), B=np.ones((1, 1)))
    Path("soft").symlink_to("s.yaml")
    Path("hard").hardlink_to("s.yaml")
    Path("dangling").symlink_to("o")
    return lambda: {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


RUN, DESTROYS, SHARED = "run s.yaml --on chiplets --inputs in.npz", "destroy an input", "share a"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("verify s.yaml --junit s.yaml", DESTROYS),
        ("verify s.yaml --junit soft", DESTROYS),
        ("verify soft --junit hard", DESTROYS),
        ("verify s.yaml --junit absent/../s.yaml", DESTROYS),
        ("verify s.yaml --mapping m.yaml --set mapping.bus=32 --junit m.yaml", DESTROYS),
        ("verify s.yaml --set mapping.device=device --junit device", DESTROYS),
        ("verify s.yaml --input A=in.npz --junit in.npz", DESTROYS),
        ("verify design --junit design/report.json", DESTROYS),
        ("verify design --junit design/README.md", DESTROYS),
        ("verify s.yaml --junit o.vcd --waves", SHARED),
        ("run design --inputs in.npz --outputs design/rtl/gemm.v", DESTROYS),
        (f"{RUN} --outputs ./in.npz", DESTROYS),
        (f"{RUN} --machine machine --trace machine", DESTROYS),
        (f"{RUN} --outputs o --trace o", SHARED),
        (f"{RUN} --outputs o --trace dangling", SHARED),
        (f"{RUN} --outputs o --trace o/t.json", SHARED),
        ("tune s.yaml --multipliers 4 --workload layers -o layers", DESTROYS),
        ("tune s.yaml --device device -o device", DESTROYS),
        ("view s.yaml --svg hard", DESTROYS),
        ("view s.yaml -o o --svg ./o", SHARED),
        ("view s.yaml -o o.svg", "The name says .svg"),
        ("view s.yaml -o s.yaml/o", "Cannot write"),
        ("new gemm -o soft", "exists already"),
    ],
)
def test_no_command_writes_over_an_input_or_another_output(files, capsys, command, message):
    before = files()
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err
    assert files() == before


def test_not_even_force_replaces_the_spec(files):
    Path("s.yaml").replace("design/README.md")
    before = files()
    with pytest.raises(cosmotron.CosmotronError, match=DESTROYS):
        cosmotron.generate("design/README.md", "design", force=True, emit="mpi")
    assert files() == before


def test_a_loaded_spec_remembers_its_files(files):
    system = cosmotron.load("s.yaml", mapping="m.yaml")
    with pytest.raises(cosmotron.CosmotronError, match=DESTROYS):
        cosmotron.verify(system, waves="m.yaml")


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "o.npz"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
