"""Area from Yosys. Place and route is too slow for every run."""

import json

import pytest

import cosmotron
from cosmotron.cli import main
from cosmotron.plan.devices import usual_device
from cosmotron.synthesis import synthesize_verilog
from cosmotron.synthesis.area import area_of
from cosmotron.synthesis.nextpnr import routing_failure
from cosmotron.tools.process import Finished

VERILOG = """
module top_012abc_product(input clk, input [15:0] a, b, output reg [31:0] y);
  always @(posedge clk) y <= a * b;
endmodule
module top_012abc_ram_1(input clk, input [8:0] r, w, input [31:0] d, output reg [31:0] q);
  reg [31:0] words [0:511];
  always @(posedge clk) begin words[w] <= d; q <= words[r]; end
endmodule
module top(input clk, input [15:0] a, b, c, output [31:0] x, q);
  wire [31:0] y;
  top_012abc_product first(clk, a, b, x), second(clk, a, c, y);
  top_012abc_ram_1 ram(clk, b[8:0], c[8:0], y, q);
endmodule
"""


def test_multipliers_map_to_dsps_and_buffers_to_ram_by_part():
    small = usual_device("ecp5").model_copy(update={"dsps": 1})
    result = synthesize_verilog({"top.v": VERILOG}, "top", small)
    parts = {p.path: (p.copies, p.area.dsps, p.area.block_rams) for p in result.parts}
    assert parts == {"top": (1, 2, 1), "top/product": (2, 2, 0), "top/ram": (1, 0, 1)}
    assert (result.fits, result.excess, result.fmax_mhz) == (False, {"dsps": 1}, None)
    assert "SYNTH_" in result.logs[0].read_text()


def test_shift_registers_and_small_rams_count_as_luts():
    area = area_of({"LUT6": 5, "SRL16E": 2, "RAM32M16": 1, "RAMB36E2": 1, "FDRE": 3, "CARRY8": 9})
    assert (area.luts, area.flip_flops, area.block_rams) == (15, 3, 2)


def test_an_overflow_in_packing_says_by_how_much():
    log = [
        "Info: \t  DP16KD:       8/    208     3%",
        "Info: \t TRELLIS_COMB:   84000/  83640   100%",
    ]
    error = routing_failure(Finished(1, [*log, "ERROR: no room"]), usual_device("ecp5"))
    assert error.cause.endswith(": 360 TRELLIS_COMB cells too many (84,000 of 83,640).")


def test_an_unknown_target_is_refused_before_any_work():
    with pytest.raises(cosmotron.CosmotronError, match=r"--target(.|\n)*xilinx"):
        cosmotron.synthesize("gemm", target="xilinks")


@pytest.mark.long
def test_a_design_that_does_not_fit_says_by_how_much(tmp_path, capsys):
    (tmp_path / "small.yaml").write_text("{part: small, luts: 100, dsps: 99, ram_bytes: 1}")
    mapping = ["array=[1,1]", "tile={M: 1, N: 1, K: 1}", "bus=32", f"device={tmp_path}/small.yaml"]
    command = ["synth", "gemm", *(f"--set=mapping.{key}" for key in mapping)]
    assert main([*command, "--json"]) == 1
    figures = json.loads(capsys.readouterr().out)
    assert (figures["multipliers"], figures["fmax_mhz"]) == (1, None)
    assert figures["excess"] == {"luts": figures["luts"] - 100}
    assert next(p for p in figures["parts"] if p["path"].endswith("/pe"))["area"]["dsps"] == 1
    assert main(command) == 1
    assert f"{figures['luts'] - 100:,} LUTs too many" in capsys.readouterr().out


@pytest.mark.long
def test_place_and_route_gives_a_rate_and_the_path_that_sets_it():
    result = synthesize_verilog({"top.v": VERILOG}, "top", "ecp5")
    assert result.critical_path[-1].ns == pytest.approx(1000 / result.fmax_mhz, rel=0.05)
    assert [log.name for log in result.logs] == ["yosys.log", "nextpnr.log", "timing.json"]
