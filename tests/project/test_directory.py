import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cosmotron import CosmotronError
from cosmotron.project.design import Generated, file_hash
from cosmotron.project.directory import read_design, write_design


def design(**texts):
    files = {f"rtl/{name}.v": text.encode() for name, text in texts.items()}
    return Generated({"files": {name: file_hash(text) for name, text in files.items()}}, files)


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_unedited_files_are_replaced_or_removed_and_other_files_stay(tmp_path):
    write_design(design(a="1", b="1"), tmp_path)
    (tmp_path / "rtl/mine.v").write_text("mine")
    write_design(design(a="2", c="2"), tmp_path)
    assert contents(tmp_path / "rtl") == {"a.v": b"2", "c.v": b"2", "mine.v": b"mine"}


@pytest.mark.parametrize(
    "name", ["rtl/a.v", "rtl/b.v", "rtl/c.v"], ids=["kept", "stale", "foreign"]
)
def test_a_persons_file_stops_everything_unless_forced(tmp_path, name):
    write_design(design(a="1", b="1"), tmp_path)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(CosmotronError, match=rf"{name}(.|\n)*--force"):
        write_design(design(a="2", c="2"), tmp_path)
    assert contents(tmp_path) == before
    write_design(design(a="2", c="2"), tmp_path, force=True)
    assert contents(tmp_path / "rtl") == {"a.v": b"2", "c.v": b"2"}


def test_an_edited_report_is_kept_too(tmp_path):
    write_design(design(a="1"), tmp_path)
    report = tmp_path / "report.json"
    report.write_text(
        json.dumps({"note": "mine"} | json.loads(report.read_text()), indent=2) + "\n"
    )
    with pytest.raises(CosmotronError, match=r"report\.json.*edited"):
        write_design(design(a="2"), tmp_path)


def test_a_report_cannot_have_files_outside_the_design_removed(tmp_path):
    folder, outside = tmp_path / "out", tmp_path / "outside.v"
    outside.write_text("1")
    write_design(design(a="1"), folder)
    listed = {"files": {"rtl/../../outside.v": file_hash(b"1")}}
    (folder / "report.json").write_text(json.dumps(listed))
    write_design(design(a="2"), folder, force=True)
    assert outside.exists()


@pytest.mark.parametrize("failing_move", range(6))
def test_a_failure_part_way_leaves_the_earlier_design(tmp_path, monkeypatch, failing_move):
    write_design(design(a="1", b="1"), tmp_path)
    before, moves, replace = contents(tmp_path), iter(range(99)), Path.replace

    def failing(path, target):
        if next(moves) == failing_move:
            raise OSError(28, "No space left on device")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(CosmotronError, match="No space"):
        write_design(design(a="2", c="2"), tmp_path)
    assert contents(tmp_path) == before


def test_after_a_kill_at_any_move_the_next_run_works_and_spares_edits(tmp_path, monkeypatch):
    folder, killed, replace = tmp_path / "design", [], Path.replace

    def snapshot(path, target):
        replace(path, target)
        killed.append(shutil.copytree(folder, tmp_path / str(len(killed))))

    write_design(design(a="1", b="1"), folder)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", snapshot)
        write_design(design(a="2", c="2"), folder)
    write_design(design(a="3", d="3"), folder)
    assert len(killed) == 6
    for left in killed[:-1]:
        with pytest.raises(CosmotronError, match="gen was stopped"):
            read_design(left)
    for left in killed:
        edited = shutil.copytree(left, left.with_suffix(".edited"))
        write_design(design(a="3", d="3"), left)
        assert contents(left) == contents(folder)
        (edited / "rtl/a.v").write_text("mine")
        with pytest.raises(CosmotronError, match="was edited"):
            write_design(design(a="3", d="3"), edited)


def test_a_foreign_report_is_refused(tmp_path):
    (tmp_path / "report.json").write_text("[1]")
    with pytest.raises(CosmotronError, match="not a report that gen wrote"):
        read_design(tmp_path)


def test_the_same_spec_gives_the_same_bytes_with_no_tools(tiny_design, tmp_path):
    spec = json.loads((tiny_design / "report.json").read_text())["spec"]
    mapping = [f"--set=mapping.{key}={spec['mapping'][key]}" for key in ("array", "tile", "bus")]
    nowhere = {
        name: str(tmp_path / name) for name in ("COSMOTRON_CACHE", "COSMOTRON_TOOLS", "PATH")
    }
    command = [sys.executable, "-m", "cosmotron", "gen", "gemm", *mapping, "-o", tmp_path / "out"]
    subprocess.run(command, env=os.environ | nowhere | {"PYTHONHASHSEED": "7"}, check=True)
    assert contents(tmp_path / "out") == contents(tiny_design)
