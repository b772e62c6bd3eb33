"""Runs a design on a user's tensors."""
