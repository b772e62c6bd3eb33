"""Kernels with no mapping: how busy the chosen one keeps a budget of multipliers.

`python -m benchmarks.any_kernel WORD ...` measures only the rows whose names have one of the words.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from benchmarks import common
from benchmarks.choices import Work, measured, named
from benchmarks.common import Figure

IN_RTL = ("exclusive_products", "gated_mlp", "mode_product", "weight_gradient")
KERNELS = [
    *(
        Work(path.stem, path, on=("chiplets", "rtl")[: 1 + (path.stem in IN_RTL)])
        for path in sorted((Path(__file__).parent / "kernels").glob("*.yaml"))
    ),
    Work(
        "attention, D = 128 and Dv = 32",
        "flashattn_cross",
        ["mapping=null", "sizes.D=128", "sizes.Dv=32"],
    ),
]
ODD_HEADS = [
    Work(f"attention, D = {size}", "flashattn", ["mapping=null", f"sizes.D={size}"], on=on)
    for size, on in ((72, ["rtl"]), (80, ["chiplets"]), (104, ["chiplets"]))
]
ONE_ROW = Work("gemm, M = 1", "gemm", ["mapping=null", "sizes={M: 1, N: 768, K: 768}"])


def figures(words: Sequence[str] = ("",)) -> Iterator[Figure]:
    utilizations: list[float] = []
    for work in named(KERNELS, words):
        yield from measured(work, 0.75, utilizations)
    if len(utilizations) == len(KERNELS):
        yield common.at_least(
            f"{len(KERNELS)} kernels: median utilization", median(utilizations), 0.95
        )
    for works, least in ((ODD_HEADS, 0.93), ([ONE_ROW], 0.75)):
        for work in named(works, words):
            yield from measured(work, least, [])


if __name__ == "__main__":
    sys.exit(0 if common.report(figures(sys.argv[1:] or [""])) else 1)
