"""The INT8 GEMM that is chosen for 1,024 multipliers: its rate in RTL, and its area on Xilinx."""

from collections.abc import Iterator

import numpy as np

import cosmotron
from benchmarks import common
from benchmarks.common import Figure
from cosmotron.performance.area import resources
from cosmotron.schedule import build_network

SIZE, MULTIPLIERS = 512, 1024


def figures() -> Iterator[Figure]:
    with common.built(common.PRODUCT, format="int8", multipliers=MULTIPLIERS) as design:
        yield common.choice("INT8 GEMM", design)
        yield from _area("INT8 GEMM", design)
        yield from _rate(f"INT8 GEMM {SIZE}^3", design)
    yield from other_arrays()


def other_arrays() -> Iterator[Figure]:
    for rows, cols in ((1, 1), (1, 2), (2, 2), (2, 4), (4, 4)):
        each = MULTIPLIERS // rows // cols
        keys = f"space: [i, j], array: [{rows}, {cols}], multipliers: {each}"
        mapping = f"mapping={{format: int8, tile: {{M: 32, N: 32, K: 32}}, {keys}}}"
        model = resources(build_network(cosmotron.load(common.PRODUCT, overrides=[mapping])))
        measured = f"{model.luts / MULTIPLIERS:.1f} LUTs and {model.dsps / MULTIPLIERS:.3f} DSPs"
        yield Figure(f"INT8 GEMM on {rows} x {cols} PEs, a multiplier, by the model", measured)


def _area(work: str, design: common.Design) -> Iterator[Figure]:
    result = cosmotron.synthesize(design.directory, target="xilinx")
    area, count, model = result.area, result.multipliers, design.report["estimate"]["resources"]
    yield common.at_most(f"{work}: LUTs a multiplier", area.luts / count, 45, ".1f")
    yield common.at_most(f"{work}: DSPs a multiplier", area.dsps / count, 0.55, ".3f")
    yield common.storage(work, design.report)
    totals = (f"{getattr(area, n):,} {n} ({model[n]:,})" for n in ("luts", "dsps", "block_rams"))
    yield Figure(f"{work}: in all (and by the model)", ", ".join(totals))


def _rate(work: str, design: common.Design) -> Iterator[Figure]:
    a, b = np.random.default_rng(0).integers(-128, 128, (2, SIZE, SIZE))
    run = common.simulate(design, {"A": a, "B": b})
    yield common.utilization(work, run, SIZE**3, 0.95)
    yield common.at_most(f"{work}: wrong elements", (run.outputs["C"] != a @ b).sum(), 0, "d")


if __name__ == "__main__":
    common.report(figures())
