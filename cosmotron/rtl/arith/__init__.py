"""Stall-free arithmetic pipelines, equal bit for bit to `formats.arithmetic`."""
