"""Cosmotron compiles recurrences over tiles into systolic accelerators."""
