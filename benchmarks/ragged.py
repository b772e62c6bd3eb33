"""What ragged sizes cost in RTL, against the next sizes that fill every tile."""

from collections.abc import Iterator, Mapping

import cosmotron
from benchmarks import common
from benchmarks.common import Figure

Shapes = Mapping[str, tuple[int, ...]]


def _product(m: int, k: int, n: int) -> Shapes:
    return {"A": (m, k), "B": (k, n)}


def _attention(queries: int, keys: int) -> Shapes:
    return {"Q": (2, queries, 64), "K": (2, keys, 64), "V": (2, keys, 64)}


BUILDS = {
    "Bundled GEMM, weight-stationary": (
        ("gemm", "weight-stationary", ()),
        {
            "M = 1": (_product(1, 256, 256), _product(16, 256, 256)),
            "M = 197": (_product(197, 256, 256), _product(208, 256, 256)),
            "K = 147": (_product(128, 147, 64), _product(128, 160, 64)),
        },
    ),
    "GEMM on one PE": (
        (
            "gemm",
            "weight-stationary",
            ("mapping={space: [i], array: [1], multipliers: 128, tile: {M: 32, N: 32, K: 128}}",),
        ),
        {
            "M = 1": (_product(1, 256, 256), _product(32, 256, 256)),
            "M = 197": (_product(197, 256, 64), _product(224, 256, 64)),
            "K = 147": (_product(128, 147, 64), _product(128, 256, 64)),
        },
    ),
    "Attention on one pool": (
        (
            "flashattn",
            None,
            ("mapping={array: [1], multipliers: 128, share: true, tile: {Sq: 32, Skv: 32}}",),
        ),
        {
            "77 tokens": (_attention(77, 77), _attention(96, 96)),
            "1 query, 96 keys": (_attention(1, 96), _attention(32, 96)),
        },
    ),
}


def figures() -> Iterator[Figure]:
    for name, (build, problems) in BUILDS.items():
        with common.built(*build) as design:
            for work, shapes in problems.items():
                yield _against_whole(f"{name}, {work}", design, *shapes)


def _against_whole(work: str, design: common.Design, ragged: Shapes, whole: Shapes) -> Figure:
    inputs = common.random_tensors(**ragged)
    run, padded = (common.simulate(design, x) for x in (inputs, common.random_tensors(**whole)))
    simulated = cosmotron.run(design.directory, inputs, on="chiplets")
    assert run.cycles and padded.cycles
    assert all(simulated.outputs[name].tobytes() == x.tobytes() for name, x in run.outputs.items())
    share = f"{run.cycles / padded.cycles:.0%} ({run.cycles:,} of {padded.cycles:,}"
    return Figure(f"{work}: cycles over whole tiles'", f"{share}; {simulated.cycles:,} simulated)")


if __name__ == "__main__":
    common.report(figures())
