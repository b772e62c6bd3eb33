"""Utilization and accuracy of Cholesky and TRSM, as bundled and with no mapping."""

from collections.abc import Iterator

import numpy as np

import cosmotron
from benchmarks import common
from benchmarks.choices import Work, measured
from benchmarks.common import Figure
from cosmotron.ops import cost
from cosmotron.ops.operation import Matmul, Trsm
from cosmotron.running.tensor_files import read_tensor
from cosmotron.schedule import build_network

SIZE, LARGE = 256, 512
_OPEN = ("mapping=null", "mapping.format=fp32", f"sizes.N={LARGE}")
CHOSEN = (
    (Work(f"Cholesky, N = {LARGE}", "cholesky", _OPEN, macs=LARGE**3 / 6, on=["rtl"]), 0.7),
    (
        Work(
            f"TRSM, N = R = {LARGE}",
            "trsm",
            (*_OPEN, f"sizes.R={LARGE}"),
            macs=LARGE**3 / 2,
            on=["rtl"],
        ),
        0.85,
    ),
)


def figures() -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    with common.built("cholesky") as cholesky, common.built("trsm") as trsm:
        for name in ("mesh1e1", "bcsstk01"):
            if path := common.data_file(f"spd/{name}.mtx"):
                yield from _accuracy(name, read_tensor(path, "A"), cholesky, trsm)
        root = rng.standard_normal((SIZE, SIZE))
        matrix = (root @ root.T + SIZE * np.eye(SIZE)).astype(np.float32)
        run = common.simulate(cholesky, {"A": matrix})
        yield common.utilization(f"Cholesky, N = {SIZE}", run, SIZE**3 / 6, 0.5)
        right = rng.standard_normal((SIZE, SIZE), np.float32)
        run = common.simulate(trsm, {"L": run.outputs["L"], "B": right})
        yield common.utilization(f"TRSM, N = R = {SIZE}", run, SIZE**3 / 2, 0.7)
        yield _busy_shares(f"TRSM, N = R = {SIZE}", run)
    for work, least in CHOSEN:
        yield from measured(work, least, [])


def _accuracy(
    name: str, matrix: np.ndarray, cholesky: common.Design, trsm: common.Design
) -> Iterator[Figure]:
    factor = common.simulate(cholesky, {"A": matrix}).outputs["L"].astype(np.float64)
    residual = common.error(factor @ factor.T, matrix)
    yield common.at_most(f"Cholesky of {name}: norm(L L^T - A) / norm(A)", residual, 3e-7)
    right = np.random.default_rng(0).standard_normal(matrix.shape, np.float32)
    run = common.simulate(trsm, {"L": factor, "B": right})
    x = run.outputs["X"].astype(np.float64)
    residual = float(
        np.linalg.norm(factor @ x - right) / np.linalg.norm(factor) / np.linalg.norm(x)
    )
    work = f"TRSM with that factor, {run.pes} PEs"
    yield common.at_most(f"{work}: norm(L X - B) / (norm(L) norm(X))", residual, 3e-7)
    yield _busy_shares(work, run)


def _busy_shares(work: str, run: cosmotron.RunResult) -> Figure:
    """The cycles of each PE's products and solves, counted from its program, over the RTL's."""
    network = build_network(cosmotron.load("trsm"))
    symbols = network.system.symbol_values(run.sizes)
    busy = np.zeros(network.array)
    for unit in network.processes:
        if isinstance(unit.operation, Matmul | Trsm):
            for place in network.places(unit):
                steps = unit.nest.steps(symbols | network.position(unit.site, place))
                tiles = sum(bool(unit.domain.evaluate(step)) for step in steps)
                busy[place] += tiles * cost.cycles(unit.operation, unit.inputs, unit.output)
    assert run.cycles
    return Figure(
        f"{work}: each PE's busy share", ", ".join(f"{n / run.cycles:.0%}" for n in busy.flat)
    )


if __name__ == "__main__":
    common.report(figures())
