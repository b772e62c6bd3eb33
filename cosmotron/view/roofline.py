"""The roofline chart: work a cycle against work for each byte moved, on logarithmic axes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from cosmotron.view.markup import render

_LEFT, _RIGHT, _TOP, _BOTTOM = 58, 520, 24, 280


@dataclass(frozen=True)
class Run:
    """One dot of the chart."""

    scope: str
    """Which problem ran, and on how many PEs."""
    source: str
    """simulated or estimated."""
    macs: int
    cycles: int
    traffic: int
    """Bytes in the busier direction: reads and writes each have the memory's whole bandwidth."""

    @property
    def intensity(self) -> float:
        return self.macs / self.traffic

    @property
    def rate(self) -> float:
        return self.macs / self.cycles


@dataclass(frozen=True)
class _Scale:
    """Maps the powers of two from `2**low` to `2**high` onto pixels."""

    low: int
    high: int
    start: int
    end: int

    def __call__(self, value: float) -> float:
        share = (math.log2(value) - self.low) / (self.high - self.low)
        return self.start + (self.end - self.start) * share

    def ticks(self) -> list[tuple[float, str]]:
        powers = range(self.low, self.high + 1, -(-(self.high - self.low) // 8))
        return [(self(2.0**n), f"{2**n:,}" if n >= 0 else f"1/{2**-n}") for n in powers]


def draw_roofline(peak: int, bandwidth: float, runs: Sequence[Run]) -> Markup:
    """`peak` is in multiply-accumulates a cycle and `bandwidth` in bytes a cycle."""
    ridge = peak / bandwidth
    intensities = [math.log2(value) for value in (ridge, *(run.intensity for run in runs))]
    x = _Scale(math.floor(min(intensities)) - 2, math.ceil(max(intensities)) + 2, _LEFT, _RIGHT)
    foot = bandwidth * 2.0**x.low
    lowest = min(foot, *(run.rate / 1.5 for run in runs))
    y = _Scale(math.floor(math.log2(lowest)), math.ceil(math.log2(peak * 1.4)), _BOTTOM, _TOP)
    return render(
        "roofline.svg.j2",
        frame=(_LEFT, _RIGHT, _TOP, _BOTTOM),
        x_ticks=x.ticks(),
        y_ticks=y.ticks(),
        foot=y(foot),
        ridge=(x(ridge), y(peak)),
        slope=math.degrees(math.atan2(y(peak) - y(foot), x(ridge) - _LEFT)),
        peak=peak,
        bandwidth=bandwidth,
        dots=[(run, x(run.intensity), y(run.rate)) for run in runs],
    )
