"""Every kernel of PolyBench in RTL at a small size, against plain numpy, and the speed of some."""

from collections.abc import Iterator

from benchmarks import common
from benchmarks.common import Figure
from benchmarks.polybench import kernels, speed

MOST_ERROR = 1e-4
"""`exp2` is good to 1.1e-6, and deriche's coefficients are differences of exponentials."""


def figures() -> Iterator[Figure]:
    right = 0
    for kernel in kernels.SPECS:
        error = kernels.largest_error(kernels.small(kernel), "rtl")
        right += error <= MOST_ERROR
        yield common.at_most(f"PolyBench {kernel} in RTL: error", error, MOST_ERROR)
    yield Figure("PolyBench: kernels that are right in RTL", f"{right} of 30", "30", right == 30)
    yield from speed.figures()
