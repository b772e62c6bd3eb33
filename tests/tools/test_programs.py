import pytest

from cosmotron import CosmotronError
from cosmotron.tools import programs


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("COSMOTRON_TOOLS", str(tmp_path / "tools"))
    monkeypatch.delenv("CXX", raising=False)


@pytest.fixture
def offline_installer(monkeypatch):
    async def install(package):
        program(package.folder / "bin" / package.program, package.pinned.replace("_", "."))
        program(package.folder / "bin" / "x86_64-conda-linux-gnu-g++", "g++ 15.1")

    monkeypatch.setattr(programs, "_install", install)


def program(path, version):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\necho {version}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("find", [programs.find_verilator, programs.find_compiler])
def test_a_missing_tool_has_a_remedy(find):
    with pytest.raises(CosmotronError, match="cosmotron tools install"):
        find()


def test_a_suitable_verilator_on_the_path_is_used(tmp_path, offline_installer):
    own = program(tmp_path / "verilator", "Verilator 5.036 2025-04-27")
    assert programs.install_tools(["verilator"])["verilator"].path == own
    assert not programs.VERILATOR.folder.exists()


def test_an_old_verilator_is_named_and_then_passed_over(tmp_path, offline_installer):
    program(tmp_path / "verilator", "Verilator 5.006 2023-01-22")
    with pytest.raises(CosmotronError, match=r"5\.006, which is too old(.|\n)*tools install"):
        programs.find_verilator()
    assert programs.install_tools()["verilator"] == programs.find_verilator()
    assert programs.find_compiler().path.is_relative_to(programs.VERILATOR.folder)


def test_a_failed_installation_does_not_count(monkeypatch):
    async def install(package):
        program(package.folder / "bin" / "verilator", "Verilator 5.052")
        raise RuntimeError("connection lost")

    monkeypatch.setattr(programs, "_install", install)
    with pytest.raises(CosmotronError, match="connection lost"):
        programs.install_tools()
    with pytest.raises(CosmotronError, match="not installed"):
        programs.find_verilator()


def test_only_the_named_tools_are_installed(offline_installer):
    assert programs.install_tools(["icarus"]) == {"icarus": programs.find(programs.ICARUS)}
    with pytest.raises(CosmotronError, match="Yosys is not installed"):
        programs.find(programs.YOSYS)
    with pytest.raises(CosmotronError, match=r"no tool 'yosis'(.|\n)*yosys"):
        programs.install_tools(["yosis"])
