"""Designs at the scale of a TPU: how long they take to generate, and how busy they stay."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks import attention, common
from benchmarks.common import Figure

LARGE_ATTENTION = [
    "sizes.D=128",
    "mapping.array=[8]",
    "mapping.multipliers=64",
    "mapping.operand_rate=1",
]


def figures() -> Iterator[Figure]:
    yield from generation()
    yield from large_attention()


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    gigabytes: float


def generate(side: int, style: str) -> Usage:
    """`gen` of a square array of scalar PEs, RTL and HLS, in a new process with an empty cache."""
    command = [sys.executable, "-m", "cosmotron", "gen", "gemm", "--style", style]
    command += ["--set", f"mapping.array=[{side},{side}]"]
    command += ["--set", "mapping.tile={M: 1, N: 1, K: 1}"]
    with tempfile.TemporaryDirectory() as folder:
        settings = {**os.environ, "COSMOTRON_CACHE": f"{folder}/cache"}
        start = time.perf_counter()
        child = subprocess.Popen(command, cwd=folder, env=settings, stdout=subprocess.DEVNULL)
        _, status, used = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    peak_bytes = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Usage(seconds, used.ru_utime + used.ru_stime, peak_bytes / 1e9)


def generation(
    styles: tuple[str, ...] = ("output-stationary", "weight-stationary"),
) -> Iterator[Figure]:
    for style in styles:
        quarter, whole = generate(64, style), generate(128, style)
        work = f"`gen` of 128 x 128 scalar PEs, {style}"
        measured = f"{whole.seconds:.0f} s ({whole.cpu_seconds:.0f} s of CPU)"
        yield Figure(work, measured, "<= 60 s", whole.seconds <= 60)
        yield common.at_most(f"{work}: memory", whole.gigabytes, 2, ".2f", " GB")
        growth = whole.cpu_seconds / quarter.cpu_seconds
        yield common.at_most(f"{work}: CPU time over that of 64 x 64", growth, 4, ".1f")


def large_attention() -> Iterator[Figure]:
    inputs = common.random_tensors(**dict.fromkeys("QKV", (1, 1024, 128)))
    with common.built("flashattn", overrides=LARGE_ATTENTION) as design:
        run = common.simulate(design, inputs)
    work = "Attention, Sq = Skv = 1024, D = 128"
    yield common.utilization(work, run, 2 * 1024 * 1024 * 128, 0.93)
    yield Figure(f"{work}: error", f"{common.error(run.outputs['O'], attention.exact(inputs)):.1e}")
    yield common.storage(work, design.report)


if __name__ == "__main__":
    common.report(figures())
