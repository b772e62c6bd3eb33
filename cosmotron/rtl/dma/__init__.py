"""Moves tiles between memory and beat streams, over one AXI4 master."""
