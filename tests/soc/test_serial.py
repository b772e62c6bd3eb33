"""`run --on board`, through a pseudo-terminal that leads to the UART of the simulated SoC."""

import json
import os
import select
import shutil
import subprocess
import threading
import tty
from contextlib import contextmanager

import numpy as np
import pytest

import cosmotron
from cosmotron.cli import main
from cosmotron.progress import listening
from cosmotron.project.design import write_files
from cosmotron.project.directory import read_design
from cosmotron.running import board
from cosmotron.running.soc import build_simulator
from cosmotron.soc import protocol
from cosmotron.soc.boards import read_board
from cosmotron.soc.gateware import generate_gateware

pytestmark = pytest.mark.usefixtures("soc_tools")


@pytest.fixture(autouse=True)
def patient_host(monkeypatch):
    """The simulated SoC is hundreds of times slower than a board."""
    monkeypatch.setattr(board, "_ANSWER_SECONDS", 60)


@pytest.fixture
def terminal():
    """Our end of a pseudo-terminal, and the name of the host's."""
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    yield ours, os.ttyname(theirs)
    os.close(ours)
    os.close(theirs)


@pytest.fixture
def powered(terminal, tmp_path):
    """Starts a design's SoC, with a DRAM full of noise. `to_soc` and `to_host` may alter bytes."""

    @contextmanager
    def power(folder, to_soc=bytes, to_host=bytes):
        design, (cable, port), bench = read_design(folder), terminal, tmp_path / "bench"
        gateware = generate_gateware(design, read_board(None).board, "simulated")
        simulator, files = build_simulator(design, gateware)
        write_files(files | {"memory.bin": np.random.default_rng(0).bytes(1 << 16)}, bench)
        pipes = [bench / "to_soc.bin", bench / "from_soc.bin"]
        for pipe in pipes:
            os.mkfifo(pipe)
        receiver, sender = (os.open(pipe, os.O_RDWR) for pipe in pipes)
        ways = {cable: (receiver, to_soc), sender: (cable, to_host)}
        process = subprocess.Popen([simulator], cwd=bench, stdout=subprocess.DEVNULL)

        def relay():
            while process.poll() is None:
                for source in select.select(list(ways), [], [], 0.1)[0]:
                    sink, altered = ways[source]
                    os.write(sink, altered(os.read(source, 1 << 16)))

        (thread := threading.Thread(target=relay)).start()
        try:
            yield port
        finally:
            process.kill()
            thread.join()
            os.close(receiver)
            os.close(sender)

    return power


def operands(m, k, n):
    rng = np.random.default_rng(0)
    a, b = (rng.normal(size=shape).astype(np.float16) for shape in [(m, k), (k, n)])
    a[0, 0] = np.frombuffer(protocol.ESCAPE + protocol.END, np.float16)[0]
    return {"A": a, "B": b}


def agrees_with_model(spec, inputs, port):
    result = cosmotron.run(spec, inputs, on="board", port=port)
    for name, expected in cosmotron.run(spec, inputs).outputs.items():
        assert expected.any() and result.outputs[name].tobytes() == expected.tobytes()
    return result


def flipping(position):
    """Flips one bit of the byte at that position in a stream."""
    passed = 0

    def altered(data):
        nonlocal passed
        passed += len(data)
        return bytes(byte ^ (at == position) for at, byte in enumerate(data, passed - len(data)))

    return altered


def test_jobs_cross_the_line_one_after_another(tiny_design, powered, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(board, "MOST_DATA_BYTES", 32)
    monkeypatch.setattr(board, "_POLLS", 1)
    inputs, steps = operands(3, 5, 3), []
    np.savez(tmp_path / "in.npz", **operands(1, 2, 1))
    with powered(tiny_design) as port:
        with listening(steps.append):
            assert agrees_with_model(tiny_design, inputs, port).cycles > 30
        command = ["run", str(tiny_design), "--on", "board", "--port", port, "--json"]
        assert not main([*command, "--inputs", str(tmp_path / "in.npz")])
    assert json.loads(capsys.readouterr().out)["cycles"] > 0
    assert "Reading C: 89%" in steps and any(step.startswith("Running on") for step in steps)


def test_a_board_with_another_design_is_refused(tiny_design, powered, tmp_path):
    other = shutil.copytree(tiny_design, tmp_path / "other")
    with (other / "rtl" / "gemm.v").open("a") as verilog:
        verilog.write("// edited\n")
    with powered(tiny_design) as port, pytest.raises(cosmotron.CosmotronError, match="another des"):
        cosmotron.run(other, operands(1, 1, 1), on="board", port=port)


def test_a_silent_or_absent_port_is_named(tiny_design, terminal, tmp_path, monkeypatch):
    monkeypatch.setattr(board, "_ANSWER_SECONDS", 0)
    cases = {terminal[1]: "did not answer", str(tmp_path / "absent"): "No such", None: "--port"}
    for port, message in cases.items():
        with pytest.raises(cosmotron.CosmotronError, match=message):
            cosmotron.run(tiny_design, operands(1, 1, 1), on="board", port=port)


@pytest.mark.long
def test_a_damaged_request_and_a_damaged_answer_are_repeated(tiny_design, powered, monkeypatch):
    monkeypatch.setattr(board, "_ANSWER_SECONDS", 5)
    with powered(tiny_design, to_soc=flipping(70), to_host=flipping(20)) as port:
        agrees_with_model(tiny_design, operands(3, 4, 2), port)


@pytest.mark.long
def test_tensors_of_several_whole_frames(tiny_design, powered):
    with powered(tiny_design) as port:
        agrees_with_model(tiny_design, operands(37, 30, 29), port)


@pytest.mark.long
def test_tables_and_scales_cross_the_line(powered, tmp_path):
    mapping = "mapping={space: [i, j], array: [1, 1], multipliers: 2, bus: 64, ports: 2}"
    changes = [mapping, "mapping.tile={M: 2, N: 32, K: 32}", "mapping.output_format=mxfp8"]
    design = cosmotron.generate("grouped_gemm", tmp_path / "d", format="mxfp8", overrides=changes)
    rng = np.random.default_rng(0)
    inputs = {"X": rng.normal(size=(3, 33)), "W": rng.normal(size=(2, 33, 5)), "rows": [1, 2]}
    with powered(design.directory) as port:
        agrees_with_model(design.directory, inputs, port)
