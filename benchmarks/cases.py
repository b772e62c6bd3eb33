"""The builds and problems on which the simulator and the estimate are compared with RTL."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

import cosmotron
from benchmarks.common import built
from cosmotron.evaluate.inputs import random_inputs
from cosmotron.lang.load import resized
from cosmotron.schedule import build_network
from cosmotron.schedule.network import Network


@dataclass(frozen=True)
class Build:
    name: str
    spec: str
    mapping: str
    sizes: str
    """The names of the sizes that each case gives."""
    calibration: Sequence[tuple[int, ...]]
    """The cases that were looked at while the models were written. No figure counts them."""
    held_out: Sequence[tuple[int, ...]]
    fixed: str = "{}"

    @property
    def overrides(self) -> list[str]:
        cleared = ("style", "styles", "block", "multipliers", "lanes", "limits", "order", "move")
        unset = [f"mapping.{key}=null" for key in cleared]
        return [*unset, f"mapping={self.mapping}", f"sizes={self.fixed}"]


BUILDS = (
    Build(
        "GEMM, output-stationary",
        "gemm",
        "{space: [i, j], array: [2, 2], tile: {M: 4, N: 4, K: 16}, multipliers: 16}",
        "M N K",
        [
            (64, 64, 128),
            (70, 45, 133),
            (1, 300, 300),
            (200, 200, 3),
            (500, 3, 250),
            (96, 96, 64),
            (83, 101, 59),
            (1, 777, 190),
            (150, 260, 9),
            (900, 1, 333),
            (4, 4, 9000),
            (7, 6, 7000),
            (2, 610, 270),
            (6, 7, 6100),
        ],
        [(72, 120, 96), (59, 131, 77), (3, 530, 310), (210, 170, 5), (700, 2, 415), (5, 5, 5300)],
    ),
    Build(
        "GEMM, weight-stationary",
        "gemm",
        "{space: [i, k], array: [2, 2], tile: {M: 4, N: 4, K: 8}, multipliers: 8}",
        "M N K",
        [
            (64, 64, 64),
            (37, 75, 90),
            (2, 200, 200),
            (120, 120, 5),
            (100, 2, 300),
            (48, 96, 80),
            (61, 43, 107),
            (3, 500, 130),
            (170, 90, 7),
            (250, 1, 210),
            (310, 3, 150),
        ],
        [(80, 56, 112), (53, 67, 91), (1, 420, 170), (140, 130, 3), (270, 3, 190)],
    ),
    Build(
        "GEMM, scalar PEs, 64-bit bus",
        "gemm",
        "{space: [i, j], array: [2, 2], tile: {M: 1, N: 1, K: 1}, bus: 64}",
        "M N K",
        [
            (32, 32, 32),
            (21, 35, 43),
            (1, 100, 120),
            (90, 90, 1),
            (24, 40, 36),
            (33, 27, 29),
            (1, 150, 90),
            (110, 70, 2),
            (3, 3, 1500),
        ],
        [(40, 28, 44), (29, 37, 23), (2, 130, 70), (80, 120, 3), (1, 5, 2100)],
    ),
    Build(
        "Attention",
        "flashattn",
        "{space: [i], array: [2], tile: {Sq: 4, Skv: 8}, multipliers: 8}",
        "H Sq Skv",
        [
            (1, 64, 96),
            (2, 37, 75),
            (3, 1, 300),
            (2, 200, 5),
            (2, 48, 64),
            (1, 91, 77),
            (4, 1, 450),
            (3, 170, 7),
            (9, 13, 29),
        ],
        [(3, 40, 80), (1, 107, 61), (2, 2, 700), (5, 130, 3), (14, 11, 19)],
        "{D: 16}",
    ),
    Build(
        "Causal attention, keys stay",
        "flashattn_causal",
        "{space: [j], array: [2], tile: {S: 4}, multipliers: 8}",
        "H S",
        [(2, 96), (3, 75), (50, 13), (2, 128), (5, 61), (90, 9), (1, 203)],
        [(3, 104), (7, 47), (120, 7), (1, 231), (30, 22)],
        "{D: 8}",
    ),
    Build(
        "TRSM",
        "trsm",
        "{space: [i], array: [3], tile: {N: 4, R: 4}, multipliers: 4, limits: {N: 160}}",
        "N R",
        [
            (48, 48),
            (75, 21),
            (120, 1),
            (7, 300),
            (60, 64),
            (53, 37),
            (150, 2),
            (10, 250),
            (101, 15),
            (14, 210),
            (15, 180),
        ],
        [(84, 40), (43, 71), (135, 3), (19, 150), (117, 9)],
    ),
    Build(
        "Cholesky",
        "cholesky",
        "{space: [i, j], array: [2, 2], tile: {N: 4}, multipliers: 4, limits: {N: 160}}",
        "N",
        [(48,), (90,), (131,), (64,), (77,), (110,), (160,)],
        [(56,), (83,), (121,), (148,)],
    ),
    Build(
        "Convolution",
        "conv2d",
        "{space: [i, j], array: [2, 2], tile: {P: 4, Q: 4}}",
        "H W R S",
        [
            (50, 50, 3, 3),
            (41, 67, 2, 5),
            (150, 150, 1, 1),
            (66, 66, 3, 3),
            (45, 39, 5, 4),
            (130, 190, 1, 2),
            (6, 700, 3, 3),
            (170, 120, 2, 1),
        ],
        [(82, 58, 3, 3), (39, 53, 4, 5), (140, 150, 3, 1), (9, 520, 5, 2), (400, 11, 3, 3)],
    ),
    Build(
        "MXFP8 GEMM",
        "gemm",
        "{format: mxfp8, space: [i, j], array: [1, 2], tile: {M: 4, N: 4, K: 32}, multipliers: 32}",
        "M N K",
        [(64, 64, 160), (1, 400, 300), (1, 470, 260), (2, 350, 230)],
        [(56, 72, 192), (45, 83, 130), (3, 410, 190), (130, 110, 20)],
    ),
    Build(
        "MTTKRP",
        "mttkrp",
        "{space: [i, r], array: [2, 2], tile: {J: 4, K: 8, R: 4}}",
        "I J K R",
        [],
        [(16, 32, 48, 16), (11, 45, 37, 13), (90, 5, 7, 30)],
    ),
)


@dataclass(frozen=True)
class Measured:
    build: Build
    network: Network
    sizes: dict[str, int]
    """Derived sizes too."""
    cycles: int
    memory_bytes: tuple[int | None, int | None]
    """Read and written."""
    label: str


def measure(build: Build, cases: Sequence[tuple[int, ...]]) -> Iterator[Measured]:
    """Runs each case on one RTL build."""
    system = cosmotron.load(build.spec, overrides=build.overrides)
    network = build_network(system)
    with built(build.spec, overrides=build.overrides) as design:
        for case in cases:
            given = dict(zip(build.sizes.split(), case, strict=True))
            inputs = random_inputs(resized(system, given), np.random.default_rng(0))
            run = cosmotron.run(design.directory, inputs, on="rtl")
            assert run.cycles
            label = " ".join(f"{name}={value}" for name, value in given.items())
            moved = run.bytes_read, run.bytes_written
            yield Measured(build, network, dict(run.sizes), run.cycles, moved, label)
