"""The seeds of a property test."""

import pytest


def seeds(usual, long):
    """`usual` is a count or a list. The other seeds below `long` run only with `-m long`."""
    usual = range(usual) if isinstance(usual, int) else usual
    return [s if s in usual else pytest.param(s, marks=pytest.mark.long) for s in range(long)]
