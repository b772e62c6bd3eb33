"""`Network` to Amaranth and Verilog."""
