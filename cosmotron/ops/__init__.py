"""Tile operators: shape rule, meaning, cost and latency."""
