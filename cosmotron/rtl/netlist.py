"""Counts what a design's RTLIL holds, through its hierarchy."""

from __future__ import annotations

import re
from collections import Counter
from functools import cache

_MODULE = re.compile(r"^module \\(\S+)\n(.*?)^end$", re.MULTILINE | re.DOTALL)
_MEMORY = re.compile(r"^  memory width (\d+) size (\d+)", re.MULTILINE)
_REGISTER = re.compile(r"^  cell \$dff .*\n +parameter \\WIDTH (\d+)", re.MULTILINE)
_CELL = re.compile(r"^  cell \\?(\S+) ", re.MULTILINE)


def census(rtlil: str, top: str) -> Counter[str]:
    """The `bits` in memories and registers, and the `multipliers`."""
    modules = dict(_MODULE.findall(rtlil))

    @cache
    def count(name: str) -> Counter[str]:
        body = modules[name]
        cells = Counter(_CELL.findall(body))
        bits = sum(int(width) * int(size) for width, size in _MEMORY.findall(body))
        total = Counter(
            bits=bits + sum(map(int, _REGISTER.findall(body))), multipliers=cells["$mul"]
        )
        for kind, copies in cells.items():
            if kind in modules:
                total.update({what: each * copies for what, each in count(kind).items()})
        return total

    return count(top)
