"""A whole INT8 GEMM kernel of 1,024 multipliers: its rate in RTL, and its area on Xilinx."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import cosmotron
from benchmarks import common
from benchmarks.common import Figure
from cosmotron.performance.area import resources
from cosmotron.schedule import build_network

SPEC = Path(__file__).with_name("int8.yaml")
SIZE, MULTIPLIERS = 512, 1024


def figures() -> Iterator[Figure]:
    with common.built(SPEC) as design:
        yield from _area("INT8 GEMM", design)
        yield from _rate(f"INT8 GEMM {SIZE}^3", design)
    yield from other_arrays()


def other_arrays() -> Iterator[Figure]:
    for rows, cols in ((1, 1), (1, 2), (2, 2), (2, 4), (4, 4)):
        keys = f"mapping={{array: [{rows}, {cols}], multipliers: {MULTIPLIERS // rows // cols}}}"
        model = resources(build_network(cosmotron.load(SPEC, overrides=[keys])))
        measured = f"{model.luts / MULTIPLIERS:.1f} LUTs and {model.dsps / MULTIPLIERS:.3f} DSPs"
        yield Figure(f"INT8 GEMM on {rows} x {cols} PEs, a multiplier, by the model", measured)


def _area(work: str, design: common.Design) -> Iterator[Figure]:
    result = cosmotron.synthesize(design.directory, target="xilinx")
    area, count, model = result.area, result.multipliers, design.report["estimate"]["resources"]
    yield common.at_most(f"{work}: LUTs a multiplier", area.luts / count, 45, ".1f")
    yield common.at_most(f"{work}: DSPs a multiplier", area.dsps / count, 0.55, ".3f")
    yield common.storage(work, design)
    totals = (f"{getattr(area, n):,} {n} ({model[n]:,})" for n in ("luts", "dsps", "block_rams"))
    yield Figure(f"{work}: in all (and by the model)", ", ".join(totals))


def _rate(work: str, design: common.Design) -> Iterator[Figure]:
    a, b = np.random.default_rng(0).integers(-128, 128, (2, SIZE, SIZE))
    run = common.simulate(design, {"A": a, "B": b})
    yield common.utilization(work, run, SIZE**3, 0.95)
    yield common.at_most(f"{work}: wrong elements", (run.outputs["C"] != a @ b).sum(), 0, "d")


if __name__ == "__main__":
    common.report(figures())
