"""Utilization, accuracy and memory traffic of the bundled GEMM and attention in MXFP8."""

from collections.abc import Iterator

import numpy as np

import cosmotron
from benchmarks import attention, common, gemm
from benchmarks.common import Figure
from cosmotron.schedule import build_network

SIZE = 512
MXFP8 = ["mapping.format=mxfp8"]


def figures() -> Iterator[Figure]:
    for style in attention.STYLES:
        yield from attention_figures(style)
    for style in gemm.STYLES:
        yield from gemm_figures(style)


def attention_figures(style: str) -> Iterator[Figure]:
    if not (path := common.data_file("gpt2_attention.npz")):
        return
    tensors = np.load(path)
    inputs = {
        name: np.asarray(cosmotron.quantize(tensors[name], axis=axis))
        for name, axis in (("Q", 2), ("K", 2), ("V", 1))
    }
    work = f"MXFP8 attention on gpt2_attention.npz, {style}"
    with common.built("flashattn", style, MXFP8) as design:
        run = common.simulate(design, inputs)
    yield common.utilization(work, run, 2 * inputs["Q"].size * inputs["K"].shape[1], 0.95)
    error = common.error(run.outputs["O"], attention.exact(inputs))
    yield common.at_most(f"{work}: error", error, 1e-2)
    yield common.storage(work, design.report)


def gemm_figures(style: str) -> Iterator[Figure]:
    tensors = common.random_tensors(A=(SIZE, SIZE), B=(SIZE, SIZE))
    a, b = (np.asarray(cosmotron.quantize(tensors[n], axis=at)) for n, at in (("A", 1), ("B", 0)))
    work = f"MXFP8 GEMM {SIZE}^3, {style}"
    with common.built("gemm", style, MXFP8) as design:
        run = common.simulate(design, {"A": a, "B": b})
    yield common.utilization(work, run, SIZE**3, 0.98)
    yield common.at_most(f"{work}: error", common.error(run.outputs["C"], a @ b), 5e-7)
    yield common.storage(work, design.report)

    block = build_network(cosmotron.load("gemm", style=style, overrides=MXFP8)).block
    same_blocking = [f"mapping.block.{index}={count}" for index, count in block.items()]
    with common.built("gemm", style, same_blocking) as design:
        fp16 = common.simulate(design, tensors)
    assert run.bytes_read and fp16.bytes_read
    share = run.bytes_read / fp16.bytes_read
    measured = f"{share:.1%} ({run.bytes_read:,} of {fp16.bytes_read:,})"
    yield Figure(f"{work}: bytes read, against FP16", measured, "<= 55%", share <= 0.55)


if __name__ == "__main__":
    common.report(figures())
