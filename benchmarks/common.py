"""What the benchmarks share: inputs, the definitions of the figures, and the table."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import cosmotron

CHECKOUT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("COSMOTRON_DATA", CHECKOUT.parent / "shared" / "data"))
PRODUCT = CHECKOUT / "benchmarks" / "product.yaml"

Design = cosmotron.GenerateResult


@dataclass(frozen=True)
class Figure:
    work: str
    measured: str
    target: str = ""
    met: bool = True

    def __str__(self) -> str:
        return f"| {self.work} | {self.measured} | {self.target}{'' if self.met else ' (missed)'} |"


def at_least(work: str, share: float, target: float, detail: str = "") -> Figure:
    return Figure(work, f"{share:.1%}{detail}", f">= {target:.0%}", share >= target)


def at_most(work: str, value: float, target: float, style: str = ".1e", unit: str = "") -> Figure:
    return Figure(work, f"{value:{style}}{unit}", f"<= {target:{style}}{unit}", value <= target)


def spread(work: str, errors: Sequence[float], most: float) -> Figure:
    within = sum(abs(error) <= most for error in errors)
    text = f"{within} of {len(errors)} within {most:.0%}; median {median(map(abs, errors)):.1%}, "
    text += f"from {min(errors):+.1%} to {max(errors):+.1%}"
    return Figure(work, text, f"all within {most:.0%}", within == len(errors))


def report(figures: Iterable[Figure]) -> bool:
    """Prints each figure as it is measured. Gives whether all were met."""
    print("| Work | Measured | Target |\n| --- | --- | --- |")
    met = True
    for figure in figures:
        print(figure, flush=True)
        met &= figure.met
    return met


def data_file(name: str) -> Path | None:
    if not (DATA / name).exists():
        print(f"Skipping {name}: set COSMOTRON_DATA to the folder that holds it.", file=sys.stderr)
        return None
    return DATA / name


def random_tensors(**shapes: tuple[int, ...]) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    return {name: rng.standard_normal(shape).astype(np.float16) for name, shape in shapes.items()}


def error(result: np.ndarray, exact: np.ndarray) -> float:
    """The relative Frobenius norm."""
    return float(np.linalg.norm(result.astype(np.float64) - exact) / np.linalg.norm(exact))


@contextmanager
def built(
    spec: str | Path | list[str | Path],
    style: str | None = None,
    overrides: Sequence[str] = (),
    **budget: Any,
) -> Iterator[Design]:
    """One generated design, so that every run of a benchmark uses the same hardware."""
    with tempfile.TemporaryDirectory() as folder:
        design = Path(folder) / "design"
        yield cosmotron.generate(spec, design, style=style, overrides=overrides, **budget)


def simulate(design: Design, inputs: Mapping[str, np.ndarray]) -> cosmotron.RunResult:
    return cosmotron.run(design.directory, inputs, on="rtl")


def utilization(work: str, run: cosmotron.RunResult, macs: float, target: float) -> Figure:
    """`macs` is the textbook count, which leaves out masked halves of diagonal tiles."""
    assert run.cycles and run.multipliers
    detail = f" ({run.cycles:,} cycles, {run.multipliers} multipliers, {run.pes} PEs)"
    return at_least(f"{work}: utilization", macs / run.cycles / run.multipliers, target, detail)


def choice(work: str, design: Design) -> Figure:
    return Figure(f"{work}: the choice", chosen_keys(design.report["spec"]["mapping"]))


def chosen_keys(mapping: Mapping[str, Any]) -> str:
    shown = ("split", "merge", "space", "array", "tile", "block", "multipliers", "group", "share")
    return ", ".join(f"{key}: {mapping[key]}" for key in shown if mapping.get(key)).replace("'", "")


def storage(work: str, report: Mapping[str, Any]) -> Figure:
    each = report["storage_bytes"] / report["multipliers"]
    return at_most(f"{work}: storage a multiplier", each, 1024, ",.0f", " B")
