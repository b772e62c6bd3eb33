"""Area from Yosys, and the clock rate from nextpnr."""

from cosmotron.synthesis.measure import synthesize_design, synthesize_verilog

__all__ = ["synthesize_design", "synthesize_verilog"]
