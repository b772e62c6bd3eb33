"""Area and the longest path on a library of standard cells."""

import json
from pathlib import Path

import pytest

import cosmotron
from cosmotron.cli import main
from cosmotron.synthesis import opensta
from cosmotron.synthesis.asic import synthesize_cells

VERILOG = """
module top_012abc_product(input clk, input [7:0] a, b, output reg [7:0] y = 3);
  always @(posedge clk) y <= {operation};
endmodule
module top_012abc_ram(input clk, e, input [8:0] r, w, input [7:0] d, output reg [7:0] q = 0);
  (* no_rw_check *) reg [7:0] words [0:511];
  always @(posedge clk) begin if (e) words[w] <= d; q <= words[r]; end
endmodule
module top(input clk, e, input [8:0] a, b, output [7:0] x);
  wire [7:0] y, q;
  top_012abc_product first(clk, a[7:0], b[7:0], y), second(clk, q, y, x);
  top_012abc_ram ram(clk, e, a, b, y, q);
endmodule
"""


@pytest.fixture
def liberty():
    path = Path("/usr/share/qflow/tech/osu018/osu018_stdcells.lib")
    return path if path.exists() else pytest.skip("needs the package qflow-tech-osu018")


def synthesized(operation, liberty):
    verilog = VERILOG.replace("{operation}", operation).encode()
    return synthesize_cells({"top.v": verilog}, "top", liberty, 100)


def test_area_is_that_of_the_cells_and_rams_are_counted_apart(liberty):
    result = synthesized("a", liberty)
    parts = {part.path: part.area for part in result.parts}
    assert result.primitives == {"DFFPOSX1": 16}
    assert (parts["top/product"].cell_area, parts["top/product"].flip_flops) == (16 * 96, 16)
    assert (parts["top/ram"].cell_area, result.area.ram_bits) == (0, 512 * 8)


def test_a_product_has_a_longer_path_than_one_gate(liberty):
    if not opensta.find_opensta():
        pytest.skip("needs the package opensta")
    gate, product = synthesized("a ^ b", liberty), synthesized("a * b", liberty)
    assert 0.2 < gate.longest_path_ns < product.longest_path_ns / 2 < 2
    assert product.fmax_mhz == pytest.approx(1000 / product.longest_path_ns, rel=0.001)
    assert product.critical_path[-1].signal.startswith("second.y")


def test_a_register_with_many_loads_is_buffered(liberty):
    verilog = b"""module top(input clk, e, input [199:0] a, output reg [199:0] y);
      reg wide; always @(posedge clk) begin wide <= e; y <= a & {200{wide}}; end
    endmodule"""
    cells = synthesize_cells({"top.v": verilog}, "top", liberty, 100, timed=False).primitives
    assert sum(count for cell, count in cells.items() if "BUF" in cell) >= 200 / 10


def test_without_opensta_there_is_area_and_the_command_that_installs_it(liberty, monkeypatch):
    monkeypatch.setattr(opensta, "find_opensta", lambda: None)
    result = synthesized("a", liberty)
    assert result.area.cell_area > 0 and result.longest_path_ns is None
    assert "apt-get install opensta" in result.warnings[0]


@pytest.mark.parametrize("text", ["", "module a; endmodule", "library (a) { cell (b) {"])
def test_a_file_that_is_no_library_is_named(text, tmp_path):
    (tmp_path / "wrong.lib").write_text(text)
    with pytest.raises(cosmotron.CosmotronError, match=r"wrong\.lib(.|\n)*standard cells"):
        synthesized("a", tmp_path / "wrong.lib")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "asic"}, "Add --liberty"),
        ({"target": "ecp5", "liberty": "a.lib"}, "takes no library"),
        ({"target": "asic", "liberty": "absent.lib"}, "no such file"),
    ],
)
def test_the_target_and_the_library_go_together(options, message):
    with pytest.raises(cosmotron.CosmotronError, match=message):
        cosmotron.synthesize("gemm", **options)


@pytest.mark.long
def test_a_whole_design_maps_to_cells(liberty, capsys):
    mapping = ["array=[1,1]", "tile={M: 1, N: 1, K: 1}", "bus=32", "format=int8"]
    command = ["synth", "gemm", *(f"--set=mapping.{key}" for key in mapping)]
    assert not main([*command, "--target", "asic", "--liberty", str(liberty), "--json"])
    figures = json.loads(capsys.readouterr().out)
    assert figures["cell_area"] > 96 * figures["flip_flops"] > 0 < figures["ram_bits"]
    assert (figures["longest_path_ns"] is None) == (opensta.find_opensta() is None)
