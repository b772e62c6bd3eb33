"""Each RAM is a module of its own, which anything that keeps its header's promises can replace."""

import re
import shutil

import numpy as np
import pytest

import cosmotron
from cosmotron.rtl.verilog.datasheet import module_kinds
from cosmotron.rtl.verilog.rams import FEWEST_MACRO_WORDS

ARRAY = r"reg (?:\[\d+:0\] )?(\w+) \[0:(\d+)\];"

MACRO = """
  reg [{width} - 1:0] cells [0:{words} - 1];
  reg [{width} - 1:0] q;
  assign read_data = q;
  wire [{lanes} - 1:0] enables = write_enable;
  always @(posedge clk) begin
    for (integer n = 0; n < {width}; n++)
      if (enables[n / ({width} / {lanes})]) cells[write_address][n] <= write_data[n +: 1];
    if (read_enable)
      q <= |enables && read_address == write_address ? {collision} : cells[read_address];
    {idle}
  end
endmodule
"""


def ram_files(design):
    paths = sorted((design / "rtl").iterdir())
    return [p for p in paths if "ram" in dict(module_kinds(p.read_bytes())).values()]


def test_other_modules_keep_only_shallow_arrays_that_are_read_without_a_clock(tiny_design):
    rams = ram_files(tiny_design)
    assert rams and all(len(re.findall(ARRAY, path.read_text())) == 1 for path in rams)
    for path in set((tiny_design / "rtl").iterdir()) - set(rams):
        for name, last in re.findall(ARRAY, text := path.read_text()):
            assert int(last) + 1 < FEWEST_MACRO_WORDS
            assert not re.search(rf"<=\s+{name}\[[^]]*\];", text), (path.name, name)


def with_macros(design, folder, idle=""):
    """They start at random, and give wrong data where the header lets them."""
    replaced = 0
    for path in ram_files(shutil.copytree(design, folder)):
        shape = re.search(r"_ram_(\d+)x(\d+)(?:_(\d+)lanes)?(_read_first)?\.v", path.name)
        if shape and int(shape[1]) > 1:
            words, width, lanes, read_first = shape.groups()
            collision = f"{'' if read_first else '~'}cells[read_address]"
            body = MACRO.format(
                words=words, width=width, lanes=lanes or 1, collision=collision, idle=idle
            )
            head = path.read_text().partition("\n);\n")[0]
            head = head.replace(" wire write_data", " wire [0:0] write_data")
            path.write_text(f"/* verilator lint_off WIDTH */\n{head}\n);{body}")
            replaced += 1
    assert replaced > 1
    return folder


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "mapping"),
    [
        ("gemm", ["array=[1,2]", "tile={M: 4, N: 4, K: 4}", "multipliers=4"]),
        ("cholesky", ["array=[1,2]", "tile={N: 4}", "limits={N: 12}"]),
    ],
)
def test_macros_can_replace_them(name, mapping, tmp_path):
    overrides = [f"mapping.{key}" for key in [*mapping, "bus=64"]]
    design = cosmotron.generate(name, tmp_path / "design", overrides=overrides).directory
    sizes = [{"N": 11} if name == "cholesky" else {"M": 13, "N": 18, "K": 21}]
    assert cosmotron.verify(with_macros(design, tmp_path / "macros"), runs=2, sizes=sizes).passed


@pytest.mark.long
def test_a_macro_that_does_not_hold_its_data_would_show(tiny_design, tmp_path):
    broken = with_macros(tiny_design, tmp_path / "macros", idle="else q <= ~q;")
    rng = np.random.default_rng(0)
    inputs = {"A": rng.normal(size=(9, 40)), "B": rng.normal(size=(40, 9))}
    assert not cosmotron.verify(broken, runs=0, faults=False, inputs=[inputs]).passed
