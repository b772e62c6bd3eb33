"""The files around a design's Verilog: benches, constraints, host code and vendors' projects."""

from cosmotron.packaging.files import project_files, simulation_files

__all__ = ["project_files", "simulation_files"]
