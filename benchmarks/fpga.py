"""Area and clock rate of whole kernels, DMA and control included. Takes about two hours."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import median

import numpy as np

import cosmotron
from benchmarks import common
from benchmarks.common import Figure

SMALL_GEMM = ["mapping.array=[1,2]", "mapping.bus=64"]
SMALL_ATTENTION = [
    "sizes.D=16",
    "mapping.array=[1]",
    "mapping.tile={Sq: 8, Skv: 16}",
    "mapping.operand_rate=1",
    "mapping.bus=64",
]


def figures() -> Iterator[Figure]:
    yield area("`gemm`", "gemm", 350)
    yield area("`flashattn`", "flashattn", 550)
    yield from chosen_area()
    yield from clocks()
    yield from chosen_clock()


def area(name: str, spec: str | Path, target: int) -> Figure:
    result = cosmotron.synthesize(spec, target="xilinx")
    used, count = result.area, result.multipliers
    measured = (
        f"{used.luts / count:.0f} ({used.ram_luts / count:.0f} of them as RAM; in all "
        f"{used.luts:,} LUTs, {used.dsps} DSPs, {used.block_rams} block RAMs; {_tools(result)})"
    )
    work = f"{name} on Xilinx: LUTs a multiplier"
    return Figure(work, measured, f"<= {target}", used.luts <= target * count)


def chosen_area() -> Iterator[Figure]:
    work = "The GEMM chosen for 256 multipliers"
    with common.built(common.PRODUCT, multipliers=256) as design:
        yield from _chosen(work, design)
        yield area(work, design.directory, 220)


def chosen_clock(seeds: Sequence[int] = (1, 2, 3)) -> Iterator[Figure]:
    work = "The GEMM chosen for ecp5-85f"
    with common.built(common.PRODUCT, device="ecp5-85f") as design:
        yield from _chosen(work, design)
        results = [cosmotron.synthesize(design.directory, seed=seed) for seed in seeds]
    for seed, result in zip(seeds, results, strict=True):
        yield Figure(f"{work}: seed {seed}", _clock(work, result, 0).measured)
    rate, count = median(result.fmax_mhz or 0 for result in results), results[0].multipliers
    measured, met = f"{rate:.1f} MHz with {count} multipliers", rate >= 100 and count >= 64
    yield Figure(f"{work}: the median", measured, ">= 100 MHz with >= 64", met)


def _chosen(work: str, design: common.Design) -> Iterator[Figure]:
    yield common.choice(work, design)
    run = common.simulate(design, common.random_tensors(A=(512, 512), B=(512, 512)))
    yield common.utilization(f"{work}, 512^3", run, 512**3, 0.90)


def clocks() -> Iterator[Figure]:
    operands = common.random_tensors(A=(128, 128), B=(128, 128))
    gemm, busy = _routed("gemm", SMALL_GEMM, operands, "GEMM 128^3", 128**3)
    yield busy
    yield _clock("GEMM", gemm, 100)

    heads = common.random_tensors(**dict.fromkeys("QKV", (1, 256, 16)))
    work = "attention, Sq = Skv = 256, D = 16"
    attention, busy = _routed("flashattn", SMALL_ATTENTION, heads, work, 2 * 256 * 256 * 16)
    yield busy
    yield _clock("Attention", attention, 0.8 * (gemm.fmax_mhz or 100))


def _routed(
    spec: str, overrides: Sequence[str], inputs: Mapping[str, np.ndarray], work: str, macs: int
) -> tuple[cosmotron.SynthesisResult, Figure]:
    """The same files are simulated and routed, so the clock is not that of a starved build."""
    with common.built(spec, overrides=overrides) as design:
        run = common.simulate(design, inputs)
        result = cosmotron.synthesize(design.directory, target="ecp5")
    return result, common.utilization(f"The ECP5 build, {work}", run, macs, 0.90)


def _clock(kernel: str, result: cosmotron.SynthesisResult, target: float) -> Figure:
    used, rate = result.area, result.fmax_mhz
    measured = (
        f"{f'{rate:.1f} MHz' if rate else 'does not fit'} ({used.luts:,} LUTs, {used.dsps} DSPs, "
        f"{used.block_rams} block RAMs; {_tools(result)})"
    )
    work = f"{kernel} with {result.multipliers} multipliers on {result.part}"
    return Figure(work, measured, f">= {target:.0f} MHz", (rate or 0) >= target)


def _tools(result: cosmotron.SynthesisResult) -> str:
    return ", ".join(f"{tool} {version}" for tool, version in result.tools.items())


if __name__ == "__main__":
    common.report(figures())
