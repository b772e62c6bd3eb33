"""What requantizing adds to a bare INT8 product, in cycles and in Xilinx LUTs."""

from collections.abc import Iterator

import numpy as np

import cosmotron
from benchmarks import common
from benchmarks.common import Figure

SIZE = 512
PRODUCT = "sum(k, A[i,k] @ B[k,j])"
BARE = [f"recurrences=C[i,j] = {PRODUCT}", "mapping.formats.C=int32"]


def figures() -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    a, b = rng.integers(-128, 128, (2, SIZE, SIZE))
    bias, scale = rng.integers(-9999, 9999, SIZE), np.float32(rng.uniform(2e-4, 4e-4, SIZE))
    inputs = {"A": a, "B": b, "bias": bias, "scale": scale}
    requantized = np.rint(np.float32(a @ b + bias) * scale).clip(-128, 127)

    cycles, luts = [], []
    for overrides, expected in ((BARE, a @ b), ([], requantized)):
        with common.built("gemm_requant", overrides=overrides) as design:
            run = common.simulate(design, inputs)
            luts.append(cosmotron.synthesize(design.directory, target="xilinx").area.luts)
        assert run.cycles and np.array_equal(run.outputs["C"], expected)
        cycles.append(run.cycles)
    for what, (bare, whole), most in (("cycles", cycles, 0.01), ("LUTs", luts, 0.15)):
        measured = f"{whole / bare - 1:+.1%} ({whole:,} against {bare:,})"
        work = f"`gemm_requant` {SIZE}^3 against the bare product: {what}"
        yield Figure(work, measured, f"<= {most:+.0%}", whole <= bare * (1 + most))


if __name__ == "__main__":
    common.report(figures())
