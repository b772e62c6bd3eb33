"""Grouped GEMM and paged decode, whose sizes the hardware reads from tables."""

from collections.abc import Iterator

import numpy as np

from benchmarks import common
from benchmarks.common import Figure

ROWS = (0, 3, 37, 64, 101, 129, 170, 200)
LENGTHS = (300, 2000, 777, 1421)
HEADS, KV_HEADS, DEPTH = 8, 2, 64
PAGES = (16, 48, 100)
BYTES_A_CYCLE = 64


def figures() -> Iterator[Figure]:
    yield from _grouped()
    for page in PAGES:
        yield from _decode(page)


def _grouped() -> Iterator[Figure]:
    inputs = common.random_tensors(X=(sum(ROWS), 256), W=(len(ROWS), 256, 256))
    with common.built("grouped_gemm") as design:
        run = common.simulate(design, inputs | {"rows": np.array(ROWS)})
    work = f"Grouped GEMM, groups of {', '.join(map(str, ROWS))} rows, N = K = 256"
    yield common.utilization(work, run, sum(ROWS) * 256 * 256, 0.85)
    groups = np.split(inputs["X"].astype(np.float64), np.cumsum(ROWS)[:-1])
    exact = np.concatenate([x @ w for x, w in zip(groups, inputs["W"], strict=True)])
    yield Figure("The same: error", f"{common.error(run.outputs['Y'], exact):.1e}")


def _decode(page: int) -> Iterator[Figure]:
    width = -(-max(LENGTHS) // page)
    cache = (len(LENGTHS) * width, KV_HEADS, page, DEPTH)
    inputs = common.random_tensors(Q=(len(LENGTHS), HEADS, DEPTH), K=cache, V=cache)
    pages = np.random.default_rng(0).permutation(cache[0]).reshape(-1, width)
    with common.built("paged_decode", overrides=[f"sizes.S={page}"]) as design:
        run = common.simulate(design, inputs | {"pages": pages, "lengths": np.array(LENGTHS)})
    assert run.cycles and run.multipliers and run.bytes_read

    cached = 2 * sum(LENGTHS) * KV_HEADS * DEPTH * inputs["K"].itemsize
    macs = 2 * sum(LENGTHS) * HEADS * DEPTH
    bound = max(macs / run.multipliers, (cached + inputs["Q"].nbytes) / BYTES_A_CYCLE)
    work = (
        f"Decode, {', '.join(map(str, LENGTHS))} tokens in pages of {page}: share of the roofline"
    )
    detail = f" ({run.cycles:,} cycles, {run.multipliers} multipliers; memory is the bound)"
    yield common.at_least(work, bound / run.cycles, 0.85, detail)
    work = "The same: all bytes read, Q and tables too, over those of K and V"
    yield common.at_most(work, run.bytes_read / cached, 1.01, ".4f")
    exact = np.stack([_attend(inputs, pages[b], b) for b in range(len(LENGTHS))])
    yield Figure("The same: error", f"{common.error(run.outputs['O'], exact):.1e}")


def _attend(inputs: dict[str, np.ndarray], pages: np.ndarray, sequence: int) -> np.ndarray:
    keys, values = (
        np.concatenate(inputs[name][pages], axis=1, dtype=np.float64)[:, : LENGTHS[sequence]]
        for name in "KV"
    )
    scores = inputs["Q"][sequence].reshape(KV_HEADS, -1, DEPTH) @ keys.swapaxes(1, 2) / DEPTH**0.5
    weights = np.exp(scores - scores.max(axis=2, keepdims=True))
    return (weights / weights.sum(axis=2, keepdims=True) @ values).reshape(HEADS, DEPTH)


if __name__ == "__main__":
    common.report(figures())
