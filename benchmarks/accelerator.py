"""One accelerator for GEMM with an epilogue, attention and layer normalization."""

import itertools
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

import numpy as np

import cosmotron
from benchmarks import common, fpga
from benchmarks.common import Figure

KERNELS: list[str | Path] = [
    "gemm_gelu",
    "flashattn",
    common.CHECKOUT / "examples" / "layer_norm.yaml",
]
FP16 = ["mapping.output_format=fp16"]
"""So that each kernel can read what another wrote."""

SMALL_KERNELS = [*KERNELS[:2], Path(__file__).with_name("short_layer_norm.yaml")]
SMALL = [*FP16, "sizes.D=16", "sizes.N=16", "mapping.bus=32"]

_STEPS = ("norm", "gemm", "gemm", "attend", "attend", "gemm", "norm", "attend")


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        design = cosmotron.generate(KERNELS, folder, multipliers=256, overrides=FP16)
        yield common.storage("The accelerator", design.report)
        yield from utilizations(design.directory)
        yield from switches(design.directory)
        yield area(design.directory)
    yield clock()


def utilizations(folder: Path) -> Iterator[Figure]:
    operands = common.random_tensors(A=(512, 512), B=(512, 512), bias=(512,))
    run = cosmotron.run(folder, operands, on="rtl", kernel="gemm_gelu")
    yield common.utilization("GEMM 512^3 with bias and GELU", run, run.macs, 0.97)
    if file := common.data_file("gpt2_attention.npz"):
        run = cosmotron.run(folder, np.load(file), on="rtl", kernel="flashattn")
        yield common.utilization("Attention on GPT-2's activations", run, run.macs, 0.97)


def switches(folder: Path) -> Iterator[Figure]:
    """Each command reads what the one before wrote, so only weights can be read ahead."""
    commands, x = cosmotron.CommandList(), common.random_tensors(x=(128, 128))["x"]
    given = common.random_tensors(B=(128, 128), bias=(128,), gain=(128,), shift=(128,))
    given["B"] /= 16
    for step in _STEPS:
        y = np.empty_like(x)
        if step == "norm":
            tensors = {"X": x, "gain": given["gain"], "shift": given["shift"], "Y": y}
            commands.add("layer_norm", tensors)
        elif step == "gemm":
            commands.add("gemm_gelu", {"A": x, "B": given["B"], "bias": given["bias"], "C": y})
        else:
            heads, out = (each.reshape(128, 2, 64).swapaxes(0, 1) for each in (x, y))
            commands.add("flashattn", {"Q": heads, "K": heads, "V": heads, "O": out})
        x = y
    run = cosmotron.run(folder, commands, on="rtl")
    for before, after in itertools.pairwise(run.commands):
        if before.last_write and after.first_product:
            work = f"From {before.kernel}'s last write to {after.kernel}'s first product"
            yield common.at_most(work, after.first_product - before.last_write, 300, "d", " cycles")


def area(folder: Path) -> Figure:
    used = cosmotron.synthesize(folder, target="xilinx").area
    measured = f"{used.luts:,} ({used.dsps} DSPs, {used.block_rams} block RAMs)"
    return Figure("The accelerator: Xilinx LUTs", measured, "<= 130,000", used.luts <= 130_000)


def clock(seeds: Sequence[int] = (1, 2, 3)) -> Figure:
    """The median, against the small attention of `benchmarks.fpga`."""
    alone = cosmotron.synthesize("flashattn", target="ecp5", overrides=fpga.SMALL_ATTENTION)
    with common.built(SMALL_KERNELS, device="ecp5-85f", multipliers=4, overrides=SMALL) as design:
        routed = [cosmotron.synthesize(design.directory, seed=seed) for seed in seeds]
    rates = [result.fmax_mhz or 0 for result in routed]
    assert alone.fmax_mhz
    detail = f" ({rates} MHz in {routed[0].luts:,} LUTs; {alone.fmax_mhz} MHz alone)"
    work = "A small accelerator on ECP5: the clock rate over attention's"
    return common.at_least(work, median(rates) / alone.fmax_mhz, 0.9, detail)


if __name__ == "__main__":
    common.report(figures())
