"""Utilization and accuracy of the bundled GEMM, and of one dot-product unit."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import common
from benchmarks.common import Figure

STYLES = ("output-stationary", "weight-stationary", "input-stationary")


def figures() -> Iterator[Figure]:
    for style in STYLES:
        yield from _style(style)
    yield from _dot_unit()


def _style(style: str) -> Iterator[Figure]:
    with common.built("gemm", style) as design:
        yield common.storage(f"GEMM, {style}", design.report)
        for size, target in ((128, 0.90), (512, 0.99)):
            run = common.simulate(design, common.random_tensors(A=(size, size), B=(size, size)))
            yield common.utilization(f"GEMM {size}^3, {style}", run, size**3, target)
        long = common.random_tensors(A=(64, 4096), B=(4096, 64))
        yield _accuracy(f"GEMM 64 x 64 x 4096 on the same build, {style}", design, long)
        if path := common.data_file("gpt2_gemm.npz"):
            yield _accuracy(f"GEMM on gpt2_gemm.npz, {style}", design, dict(np.load(path)))


def _accuracy(work: str, design: common.Design, inputs: dict[str, np.ndarray]) -> Figure:
    exact = inputs["A"].astype(np.float64) @ inputs["B"].astype(np.float64)
    result = common.simulate(design, inputs).outputs["C"]
    return common.at_most(f"{work}: error", common.error(result, exact), 5e-7)


def _dot_unit() -> Iterator[Figure]:
    if not (path := common.data_file("h100_dot_fp16.npz")):
        return
    rows = np.load(path)
    a, b, c = rows["a"], rows["b"], rows["c"].reshape(-1)
    exact = (a.astype(np.float64) * b).sum(axis=1) + c
    with common.built(Path(__file__).with_name("dot.yaml")) as design:
        result = common.simulate(design, {"A": a, "B": b, "C": c}).outputs["D"]
    work = "A 16-term unit on h100_dot_fp16.npz: error"
    yield common.at_most(work, common.error(result, exact), 4.8e-8)


if __name__ == "__main__":
    common.report(figures())
