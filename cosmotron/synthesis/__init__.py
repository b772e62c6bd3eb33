"""Area from Yosys, and the clock rate from nextpnr or OpenSTA."""

from cosmotron.synthesis.measure import check_target, synthesize_design, synthesize_verilog

__all__ = ["check_target", "synthesize_design", "synthesize_verilog"]
