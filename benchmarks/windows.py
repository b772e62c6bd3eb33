"""Convolutions and pools with no mapping: how busy the multipliers are, and how much is read.

`python -m benchmarks.windows WORD ...` measures only the rows whose names have one of the words.
"""

import math
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

import cosmotron
from benchmarks import common
from benchmarks.common import Figure
from cosmotron.evaluate.inputs import random_inputs
from cosmotron.ir.system import System

BUDGET = 256


class Layer(NamedTuple):
    design: str
    side: int
    channels: int
    window: int
    stride: int
    filters: int = 0
    in_rtl: bool = False

    @property
    def name(self) -> str:
        shape = f"{self.side}x{self.side}x{self.channels}" + f" to {self.filters}" * bool(
            self.filters
        )
        return f"{self.design} {shape}, {self.window}x{self.window}/{self.stride}"

    def system(self) -> System:
        sizes = {"H": self.side, "W": self.side, "C": self.channels, "Stride": self.stride}
        sizes |= {"R": self.window, "S": self.window, "Pad": self.window // 2}
        sizes |= {"K": self.filters} if self.filters else {}
        overrides = ["mapping=null", f"sizes={sizes}"]
        return cosmotron.load(self.design, overrides=overrides, multipliers=BUDGET)


RESNET_18 = [
    Layer("conv_layer", 224, 3, 7, 2, 64, in_rtl=True),
    Layer("conv_layer", 56, 64, 3, 1, 64),
    Layer("conv_layer", 56, 64, 3, 2, 128),
    Layer("conv_layer", 56, 64, 1, 2, 128, in_rtl=True),
    Layer("conv_layer", 28, 128, 3, 1, 128),
    Layer("conv_layer", 28, 128, 3, 2, 256),
    Layer("conv_layer", 28, 128, 1, 2, 256),
    Layer("conv_layer", 14, 256, 3, 1, 256),
    Layer("conv_layer", 14, 256, 3, 2, 512, in_rtl=True),
    Layer("conv_layer", 14, 256, 1, 2, 512, in_rtl=True),
    Layer("conv_layer", 7, 512, 3, 1, 512),
]
BY_CHANNEL = [
    Layer("depthwise", 28, 64, 3, 1, in_rtl=True),
    Layer("depthwise", 112, 32, 3, 1),
    Layer("depthwise", 56, 144, 3, 2),
    Layer("depthwise", 14, 384, 3, 1),
    Layer("max_pool", 112, 64, 3, 2),
]


def _runs(layer: Layer, system: System) -> Iterator[tuple[str, cosmotron.RunResult]]:
    yield f"{layer.name} (simulated)", cosmotron.run(system, None, on="chiplets")
    if layer.in_rtl:
        inputs = random_inputs(system, np.random.default_rng(0))
        model, run = (cosmotron.run(system, inputs, on=on) for on in ("model", "rtl"))
        assert np.array_equal(run.outputs["Y"], model.outputs["Y"])
        yield f"{layer.name} in RTL", run


def _measured(layer: Layer) -> Iterator[Figure]:
    system = layer.system()
    chosen = common.chosen_keys(system.document["mapping"])
    for name, run in _runs(layer, system):
        assert run.cycles and run.bytes_read
        detail = f" ({run.cycles:,} cycles; {chosen})"
        if layer.filters:
            yield common.at_least(name, run.macs / run.cycles / BUDGET, 0.9, detail)
        else:
            ratio = run.bytes_read / (2 * math.prod(system.shape("X")))
            measured = f"{ratio:.2f}, {run.vector_utilization:.0%} of {run.vector_lanes} lanes"
            yield Figure(f"{name}: read over input", measured + detail, "<= 1.5", ratio <= 1.5)


def figures(words: Sequence[str] = ("",)) -> Iterator[Figure]:
    for layer in (*RESNET_18, *BY_CHANNEL):
        if any(word in layer.name for word in words):
            yield from _measured(layer)


if __name__ == "__main__":
    sys.exit(0 if common.report(figures(sys.argv[1:] or [""])) else 1)
