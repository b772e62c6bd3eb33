"""What the clock model is calibrated on: the paths of the designs that `fpga` routes."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import cosmotron
from benchmarks import common
from benchmarks.common import Figure
from benchmarks.fpga import SMALL_ATTENTION, SMALL_GEMM
from cosmotron.performance.clock import fill, period
from cosmotron.plan.devices import usual_device

DESIGNS: dict[str, tuple[str | Path, dict[str, Any], int]] = {
    "attention": ("flashattn", {"overrides": SMALL_ATTENTION}, 16),
    "GEMM": ("gemm", {"overrides": SMALL_GEMM}, 16),
    "the chosen GEMM": (common.PRODUCT, {"device": "ecp5-85f"}, 32),
}
"""Each with the multipliers of one product."""

_ENDS = {
    "into a product's registers": r"\.dot\d+\.",
    "through a switch": r"_load_loops\.to_\w+_head\.|drain\.from\d\w+_head\.",
}


def figures() -> Iterator[Figure]:
    for name, (spec, options, width) in DESIGNS.items():
        with common.built(spec, **options) as design:
            result = cosmotron.synthesize(design.directory, target="ecp5")
        device = usual_device("ecp5")
        model = 1000 / period(width, design.report["pes"], result.area, device)
        work = f"{name}, {fill(result.area, device):.0%} full"
        yield Figure(work, f"{result.fmax_mhz} MHz; model {model:.1f}")
        yield from paths(name, result.logs[-1])


def paths(name: str, report: Path) -> Iterator[Figure]:
    nets = [n for n in json.loads(report.read_text())["detailed_net_timings"] if n["endpoints"]]
    for kind, cells in _ENDS.items():
        ends = (end for net in nets for end in net["endpoints"] if re.search(cells, end["cell"]))
        yield Figure(f"{name}: the longest path {kind}", f"{max(map(_arrival, ends)):.1f} ns")
    by_loads = defaultdict(list)
    for net in (net for net in nets if net["port"] == "Q"):
        loads = 16 ** ((len(net["endpoints"]).bit_length() - 1) // 4)
        by_loads[loads].append(max(map(_arrival, net["endpoints"])))
    medians = (f"{median(times):.1f} ns from {loads}" for loads, times in sorted(by_loads.items()))
    yield Figure(f"{name}: from a register to its last load, by their number", ", ".join(medians))


def _arrival(endpoint: dict) -> float:
    return endpoint["delay"][1]


if __name__ == "__main__":
    common.report(figures())
