"""The pace of the HLS code in its timed C simulation, which is a model, against the RTL's."""

from collections.abc import Iterator, Mapping

import numpy as np

import cosmotron
from benchmarks import attention, common, gemm
from benchmarks.common import Figure
from cosmotron.evaluate.random_tables import random_problem
from cosmotron.ir.system import System
from cosmotron.lang.load import bundled_designs, resized
from cosmotron.running.binding import as_in_memory

STYLES = {"gemm": gemm.STYLES, "flashattn": attention.STYLES}

_ATTENTION = {"H": 1, "Sq": 128, "Skv": 256}
SIZES: Mapping[str, Mapping[str, int]] = {
    **dict.fromkeys(
        ("flashattn", "flashattn_lse", "flashattn_cross", "flashattn_chunk"), _ATTENTION
    ),
    "flashattn_backward": {"H": 1, "Sq": 64, "Skv": 128},
    "flashattn_causal": {"H": 1, "S": 256},
    "gqa": {"Hkv": 1, "Sq": 32},
}
"""Shorter than the specs' own, which the other designs keep. A run's start then weighs more."""


def figures() -> Iterator[Figure]:
    for design, styles in STYLES.items():
        for style in styles:
            for format in ("fp16", "mxfp8"):
                yield pace(design, 0.85, style, format)
    for design in bundled_designs():
        if design not in STYLES:
            yield pace(design, 0.70)


def problem(
    design: str, style: str | None, format: str | None
) -> tuple[System, dict[str, np.ndarray]]:
    system = cosmotron.load(design, style=style, format=format)
    sized = resized(system, SIZES.get(design, {}))
    return system, as_in_memory(sized, random_problem(sized, np.random.default_rng(0)))


def pace(design: str, target: float, style: str | None = None, format: str | None = None) -> Figure:
    system, inputs = problem(design, style, format)
    rtl, hls = (cosmotron.run(system, inputs, on=on) for on in ("rtl", "hls"))
    assert rtl.cycles and hls.cycles
    assert all(hls.outputs[name].tobytes() == bits.tobytes() for name, bits in rtl.outputs.items())
    work = ", ".join(filter(None, (design, style, format)))
    detail = f" ({rtl.cycles:,} in RTL, {hls.cycles:,} modelled)"
    return common.at_least(
        f"{work}: RTL cycles / HLS cycles", rtl.cycles / hls.cycles, target, detail
    )


if __name__ == "__main__":
    common.report(figures())
