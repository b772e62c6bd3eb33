"""PolyBench's products at the MEDIUM sizes, with no mapping and 64 FP32 multipliers.

`python -m benchmarks.polybench.speed WORD ...` measures only the kernels with one of the words.
"""

import sys
from collections.abc import Iterator, Sequence

from benchmarks import common
from benchmarks.choices import Work, measured, named
from benchmarks.common import Figure
from benchmarks.polybench.kernels import SPECS

_DENSE = ("gemm", "2mm", "3mm", "atax", "bicg", "mvt", "gesummv", "symm")
_M, _N = 200, 240
_TRIANGULAR = {
    "syrk": _M * _N * (_N + 1) / 2,
    "syr2k": _M * _N * (_N + 1),
    "trmm": _N * _M * (_M - 1) / 2,
}
_IN_RTL = ("atax", "bicg", "gesummv", "trmm")

WORKS = [
    Work(
        name,
        SPECS[name],
        ["mapping.format=fp32"],
        64,
        macs,
        ("chiplets", "rtl")[: 1 + (name in _IN_RTL)],
    )
    for name, macs in (dict.fromkeys(_DENSE) | _TRIANGULAR).items()
]


def figures(words: Sequence[str] = ("",)) -> Iterator[Figure]:
    for work in named(WORKS, words):
        yield from measured(work, 0.85, [])


if __name__ == "__main__":
    sys.exit(0 if common.report(figures(sys.argv[1:] or [""])) else 1)
