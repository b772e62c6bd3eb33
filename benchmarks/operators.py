"""The recipes: batched GEMM, a fused epilogue, grouped-query attention, Cannon and PUMMA."""

from collections.abc import Iterator

import numpy as np

import cosmotron
from benchmarks import attention, common
from benchmarks.common import Figure


def figures() -> Iterator[Figure]:
    yield from batched()
    yield from epilogue()
    yield from grouped_queries()
    yield from rings()


def batched() -> Iterator[Figure]:
    work, inputs = "16 batches of 64^3", common.random_tensors(A=(16, 64, 64), B=(16, 64, 64))
    with common.built("batched_gemm") as design:
        run = common.simulate(design, inputs)
    yield common.utilization(work, run, 16 * 64**3, 0.95)
    yield common.storage(work, design.report)
    yield common.at_most(f"{work}: error", common.error(run.outputs["C"], _product(inputs)), 5e-7)


def epilogue() -> Iterator[Figure]:
    """Against the bundled GEMM, which has the same array and tiles."""
    work = "GEMM 256^3 with bias and GELU"
    inputs = common.random_tensors(A=(256, 256), B=(256, 256), bias=(256,))
    inputs["A"] /= 16  # so that the sums fall where GELU bends
    with common.built("gemm") as design:
        plain = common.simulate(design, {name: inputs[name] for name in "AB"})
    with common.built("gemm_gelu") as design:
        fused = common.simulate(design, inputs)
    assert plain.cycles and fused.cycles and plain.multipliers == fused.multipliers
    more = fused.cycles / plain.cycles - 1
    detail = f"{fused.cycles:,} against {plain.cycles:,}, {fused.multipliers} multipliers"
    yield Figure(f"{work}: more cycles", f"{more:.2%} ({detail})", "<= 2%", more <= 0.02)
    x = _product(inputs) + inputs["bias"]
    exact = x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
    yield Figure(f"{work}: error", f"{common.error(fused.outputs['C'], exact):.1e}")
    yield _traffic(f"{work}: bytes written", fused.bytes_written, fused.outputs["C"].nbytes)


def grouped_queries() -> Iterator[Figure]:
    work = "8 query heads on 2 KV heads, 32 x 512, D = 64"
    inputs = common.random_tensors(Q=(8, 32, 64), K=(2, 512, 64), V=(2, 512, 64))
    with common.built("gqa") as design:
        run = common.simulate(design, inputs)
    yield _traffic(f"{work}: bytes read", run.bytes_read, sum(t.nbytes for t in inputs.values()))
    yield _utilization(work, run)
    yield common.storage(work, design.report)
    repeated = inputs | {name: inputs[name].repeat(4, axis=0) for name in "KV"}
    yield Figure(
        f"{work}: error", f"{common.error(run.outputs['O'], attention.exact(repeated)):.1e}"
    )


def rings() -> Iterator[Figure]:
    inputs = common.random_tensors(A=(256, 256), B=(256, 256))
    for name in ("cannon", "pumma"):
        work = f"{name} 256^3 in tiles of 16"
        with common.built(name, overrides=["mapping.tile={M: 16, N: 16, K: 16}"]) as design:
            run = common.simulate(design, inputs)
        yield _utilization(work, run)
        error = common.error(run.outputs["C"], _product(inputs))
        yield common.at_most(f"{work}: error", error, 5e-7)


def _product(inputs: dict[str, np.ndarray]) -> np.ndarray:
    return inputs["A"].astype(np.float64) @ inputs["B"].astype(np.float64)


def _utilization(work: str, run: cosmotron.RunResult) -> Figure:
    detail = f"{run.cycles:,} cycles, {run.multipliers} multipliers"
    return Figure(f"{work}: utilization", f"{run.utilization:.1%} ({detail})")


def _traffic(work: str, moved: int | None, once: int) -> Figure:
    return Figure(work, f"{moved:,}", f"{once:,}: each tensor once", moved == once)


if __name__ == "__main__":
    common.report(figures())
