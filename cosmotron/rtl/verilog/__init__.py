"""From Amaranth components to Verilog text."""
