"""Affine expressions, and the sets and maps of isl."""
