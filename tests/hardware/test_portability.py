"""The Verilog under other tools than the simulator that it is usually run on."""

import json
import re
import shutil
import subprocess

import pytest

import cosmotron
from cosmotron.lang.bundled import summaries
from cosmotron.tools.programs import YOSYS, find, find_verilator


def lint(folder):
    top, verilator = json.loads((folder / "report.json").read_text())["top"], find_verilator()
    command = [verilator.path, "--lint-only", "-Wall", "--top-module", top, "sim/lint.vlt"]
    command += sorted((folder / "rtl").iterdir())
    linted = subprocess.run(
        command, cwd=folder, env=verilator.environment(), capture_output=True, text=True
    )
    return linted.returncode, linted.stderr


def slang_complaints(folder):
    """The errors and warnings of slang, a second front end that keeps strictly to the standard."""
    pyslang = pytest.importorskip("pyslang")
    compilation = pyslang.ast.Compilation()
    for path in sorted((folder / "rtl").iterdir()):
        compilation.addSyntaxTree(pyslang.syntax.SyntaxTree.fromFile(str(path)))
    found = compilation.getAllDiagnostics()
    return pyslang.DiagnosticEngine.reportAll(compilation.sourceManager, found)


def edited(folder, copy, old, new):
    top = shutil.copytree(folder, copy) / "rtl" / "gemm.v"
    text, count = re.subn(old, new, top.read_text())
    assert count == 1
    top.write_text(text)
    return copy


def test_lint_passes_and_the_waivers_hide_no_real_fault(tiny_design, tmp_path):
    assert lint(tiny_design) == (0, "")
    narrow = edited(tiny_design, tmp_path / "copy", "endmodule", "wire w = 2'd3;\nendmodule")
    assert "WIDTHTRUNC" in lint(narrow)[1]


def test_slang_accepts_the_verilog(tiny_design, tmp_path):
    assert slang_complaints(tiny_design) == ""
    early = edited(tiny_design, tmp_path / "copy", "endmodule", "wire v = w;\nwire w;\nendmodule")
    assert "before its declaration" in slang_complaints(early)


@pytest.mark.long
@pytest.mark.parametrize("name", summaries())
def test_every_bundled_design_passes_lint(name, tmp_path):
    folder = cosmotron.generate(name, tmp_path).directory
    assert lint(folder) == (0, "")
    assert slang_complaints(folder) == ""


def test_no_ram_has_a_transparent_read_port(tiny_design, tmp_path):
    """Yosys makes one of a RAM whose read address is a register, unless it is told the style."""
    yosys, netlist = find(YOSYS), tmp_path / "netlist.json"
    texts = [path.read_text() for path in (tiny_design / "rtl").iterdir()]
    (tmp_path / "all.v").write_text("\n".join(["`undef YOSYS", *texts]))
    script = "read_verilog all.v; proc; opt; memory -nomap; write_json netlist.json"
    subprocess.run([yosys.path, "-q", "-p", script], cwd=tmp_path, check=True)
    modules = json.loads(netlist.read_text())["modules"].values()
    rams = [c for module in modules for c in module["cells"].values() if c["type"] == "$mem_v2"]
    free = [ram for ram in rams if ram["attributes"].get("ram_style") != "distributed"]
    assert free and len(free) < len(rams)
    assert not any("1" in ram["parameters"]["RD_TRANSPARENCY_MASK"] for ram in free)


def test_under_icarus_no_signal_is_unknown_after_reset(tiny_design, tmp_path):
    waves = tmp_path / "waves.vcd"
    options = {"runs": 0, "faults": False, "sizes": [{"M": 3, "N": 5, "K": 3}]}
    result = cosmotron.verify(tiny_design, sim="icarus", waves=waves, **options)
    assert result.passed and result.cases[0].cycles > 0
    header, _, changes = waves.read_text().partition("$enddefinitions")
    names = dict(re.findall(r"\$var \w+ \d+ (\S+) (\S+)", header))
    reset = next(code for code, name in names.items() if name == "ap_rst_n")
    before, released, after = changes.partition(f"\n1{reset}\n")
    assert released and len(names) > 500
    change = re.compile(r"^(b[01xz]+ |[01xz])(\S+)$", re.M)
    at_release = {code: value for value, code in change.findall(before)}
    values = [*at_release.items(), *((code, value) for value, code in change.findall(after))]
    assert {names[code] for code, value in values if set(value) & set("xz")} == set()


def test_icarus_names_an_output_that_is_unknown(tiny_design, tmp_path):
    port = "assign m_axi_gmem_awqos = "
    copy = edited(tiny_design, tmp_path / "copy", f"{port}.*;", f"{port}4'bx;")
    result = cosmotron.verify(copy, sim="icarus", runs=1, faults=False)
    assert "m_axi_gmem_awqos is unknown" in result.cases[0].failure


def test_an_unknown_simulator_is_refused(tiny_design):
    with pytest.raises(cosmotron.CosmotronError, match=r"--sim(.|\n)*icarus"):
        cosmotron.verify(tiny_design, sim="icarus12")
