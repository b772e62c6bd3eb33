import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import cosmotron
from cosmotron import api
from cosmotron.cli import main


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs the command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        code = main([str(word) for word in words])
        out, err = capsys.readouterr()
        return SimpleNamespace(
            code=code, out=out, err=err, json=json.loads(out) if "--json" in words else None
        )

    return run


@pytest.fixture
def operands(tmp_path):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-4, 5, shape).astype(np.float32) for shape in ((5, 7), (7, 3)))
    np.savez(tmp_path / "in.npz", A=a, B=b)
    return a, b


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, cosmotron; print({'numpy', 'amaranth', 'islpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
    assert all(hasattr(cosmotron, name) for name in cosmotron.__all__)


def test_the_package_runs_as_a_module_and_passes_on_the_exit_code():
    done = subprocess.run([sys.executable, "-m", "cosmotron", "check", "gem"], capture_output=True)
    assert done.returncode == 2
    assert b"Did you mean 'gemm'?" in done.stderr
    assert b"Traceback" not in done.stderr


def test_check_says_where_each_mapping_value_came_from(command, tmp_path):
    (tmp_path / "map.yaml").write_text("array: [2, 3]\n")
    result = command("check", "gemm", "--mapping", "map.yaml", "--format", "bf16", "--json")
    origins = {key: setting["origin"] for key, setting in result.json["mapping"].items()}
    assert result.json["pes"] == 6
    assert origins["array"].startswith("map.yaml:1:")
    assert origins["format"].startswith("--format")
    assert "gemm.yaml" in origins["space"]
    assert origins["buffers"] == "default"


def test_check_prints_brackets_as_they_are(command):
    assert "[i, j]" in command("check", "gemm").out
    assert "[bold]x[/red]" in command("check", "[bold]x[/red]").err


@pytest.mark.parametrize(
    ("words", "fragment"),
    [
        (["check", "gemm", "--style", "weight-stationery"], "weight-stationary"),
        (["check", "gemm", "--stile", "x"], "--style"),
        (["check"], "SPEC"),
        (["run", "gemm", "--on", "rlt"], "Did you mean 'rtl'?"),
        (["run", "gemm", "--inputs", "absent.npz"], "absent.npz:1:1"),
        (["run", "gemm", "--input", "A"], "NAME=FILE"),
        (["verify", "gemm", "--sizes", "M=x"], "M=5,N=9"),
        (["new", "gem"], "Did you mean 'gemm'?"),
        (["new", "../up", "--from", "gemm"], "cannot name a design"),
    ],
)
def test_bad_input_exits_with_2_and_is_json_on_request(command, words, fragment):
    plain = command(*words)
    assert (plain.code, plain.out) == (2, "")
    assert fragment in plain.err
    assert fragment in command(*words, "--json").json["error"]["message"]


def test_a_fault_of_ours_has_its_own_exit_code(command, monkeypatch):
    monkeypatch.delenv("COSMOTRON_DEBUG", raising=False)
    monkeypatch.setattr(api, "check", lambda *args, **options: 1 // 0)
    result = command("check", "gemm")
    assert result.code == 3
    assert "ZeroDivisionError" in result.err


def test_every_listed_design_can_be_copied_but_never_over_a_file(command, tmp_path):
    for name in command("list", "--json").json["designs"]:
        assert command("new", name).code == 0
    (tmp_path / "gemm.yaml").write_text("mine")
    assert command("new", "gemm").code == 2
    assert (tmp_path / "gemm.yaml").read_text() == "mine"
    assert command("new", "mine", "--from", "summa").code == 0
    assert cosmotron.load("mine.yaml").name == "mine"


@pytest.mark.parametrize("target", ["reference", "model", "rtl", "hls"])
def test_run_multiplies_on_every_target(command, tiny_design, operands, target):
    files = ["--inputs", "in.npz", "--outputs", "out.npz"]
    result = command("run", tiny_design, "--on", target, *files, "--json")
    assert result.code == 0, result.err
    np.testing.assert_array_equal(np.load("out.npz")["C"], operands[0] @ operands[1])
    figures = SimpleNamespace(**result.json)
    assert figures.macs == 5 * 7 * 3
    if target == "rtl":
        assert figures.pes == 2
        assert figures.cycles > 64  # the memory's latency
        assert figures.utilization == figures.macs / (figures.cycles * figures.multipliers)


def test_a_failed_run_leaves_the_earlier_output(command, operands, tmp_path):
    (tmp_path / "out.npz").write_text("earlier")
    np.save("b.npy", operands[1].T)
    result = command(
        "run", "gemm", "--inputs", "in.npz", "--input", "B=b.npy", "--outputs", "out.npz"
    )
    assert result.code == 2
    assert (tmp_path / "out.npz").read_text() == "earlier"


def test_run_will_not_write_over_its_input(command, operands):
    assert command("run", "gemm", "--inputs", "in.npz", "--outputs", "in.npz").code == 2
    assert set(np.load("in.npz")) == {"A", "B"}


def test_gen_takes_another_name_for_the_top(command, tmp_path):
    small = ["--set", "mapping.array=[1,1]", "--set", "mapping.tile={M: 1, N: 1, K: 1}"]
    assert command("gen", "gemm", "--name", "left", *small, "-o", "out").code == 0
    assert "module left (" in (tmp_path / "out" / "rtl" / "left.v").read_text()
    assert command("gen", "gemm", "--name", "right", *small, "-o", "out").code == 0
    assert [*(tmp_path / "out").rglob("left*")] == []
    refused = command("gen", "gemm", "--name", "a b", "--json")
    assert (refused.code, refused.json["error"]["file"]) == (2, "--set name")


def test_gen_names_its_folder_after_the_design(command, tmp_path):
    small = ["--set", "mapping.array=[1,1]", "--set", "mapping.tile={M: 1, N: 1, K: 1}"]
    result = command("gen", "gemm", "--style", "input-stationary", *small, "--json")
    assert result.json["directory"] == "build/gemm-input-stationary-fp16"
    made = {path.name for path in (tmp_path / result.json["directory"]).iterdir()}
    assert made == {
        "rtl",
        "hls",
        "sim",
        "constraints",
        "host",
        "vivado",
        "report.json",
        "README.md",
        "gemm.core",
    }


def test_verify_exits_with_1_on_a_failure(command, tiny_design):
    quick = [
        tiny_design,
        "--runs",
        "0",
        "--sizes",
        "M=6,N=6,K=9",
        "--no-faults",
        "--junit",
        "r.xml",
    ]
    good, bad = command("verify", *quick), command("verify", *quick, "--tolerance", "0")
    assert (good.code, bad.code) == (0, 1)
    assert "Tolerance" in good.out
    assert "above the tolerance" in bad.out


def code_block(page, language):
    text = (Path(__file__).parents[2] / page).read_text()
    return text.split(f"```{language}\n")[1].split("```")[0]


def test_the_readmes_spec_is_valid(command, tmp_path):
    (tmp_path / "spec.yaml").write_text(code_block("README.md", "yaml"))
    assert command("check", "spec.yaml").code == 0


def test_the_manuals_python_example_runs():
    exec(code_block("docs/python.md", "python"), {})
