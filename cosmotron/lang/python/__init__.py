"""Specs written in Python. They become the same document as a YAML file."""
