"""The bundled designs on 1, 2, 4 and 6 ranks, with ragged sizes, and what they send."""

import itertools
import math

import numpy as np
import pytest

from cosmotron import resources
from tests.mpi.batch import run_all
from tests.schedule.agreement import load

GEMM = ["sizes={M: 37, N: 41, K: 50}", "mapping.tile={M: 5, N: 6, K: 4}"]
RAGGED = {
    "gemm": GEMM,
    "summa": GEMM,
    "cannon": GEMM,
    "pumma": GEMM,
    "cholesky": ["sizes.N=45"],
    "trsm": ["sizes={N: 21, R: 70}"],
    "flashattn": ["sizes={Sq: 53, Skv: 193, D: 8}"],
    "flashattn_causal": ["sizes={S: 57, D: 8}"],
    "flashattn_lse": ["sizes={Sq: 13, Skv: 41, D: 8}"],
}
GRIDS = [[1, 1], [1, 2], [2, 2], [2, 3], [3, 2], [6, 1]]
PRODUCTS = list(itertools.product(["gemm", "summa", "cannon", "pumma"], GRIDS))
BUNDLED = sorted(path.stem for path in resources.DESIGNS.glob("*.yaml"))


def case(name, array):
    return f"{name}-{'x'.join(map(str, array))}"


def systems():
    for name in BUNDLED:
        system = load(name, *RAGGED.get(name, ()))
        if not system.rounds:
            array = [3, 2] if len(system.mapping.space) == 2 else [6]
            yield name, load(name, *RAGGED.get(name, ()), array=array)
    for name, array in PRODUCTS:
        yield case(name, array), load(name, *GEMM, array=array, format="fp64")
    for array in GRIDS[:4]:
        yield case("cholesky", array), load("cholesky", "sizes.N=45", array=array, format="fp64")
        for name in ("trsm", "flashattn"):
            ranks = [math.prod(array)]
            yield case(name, ranks), load(name, *RAGGED[name], array=ranks, format="fp64")
    for style in ("weight-stationary", "input-stationary"):
        yield style, load("gemm", *GEMM, style=style, array=[2, 3])
    yield "keys-stay", load("flashattn", *RAGGED["flashattn"], style="weight-stationary")
    yield "idle-ranks", load("summa", "sizes={M: 1, N: 2, K: 3}", array=[2, 3])
    yield "one-buffer", load("cholesky", "sizes.N=45", array=[2, 3], buffers=1)
    yield "moved", load("gemm", *GEMM, array=[2, 3], move="{B: broadcast}")
    yield (
        "blas-sized",
        load("cholesky", "sizes.N=331", tile="{N: 150}", array=[2, 2], format="fp64"),
    )
    yield "nan-above", load("cholesky", "sizes.N=6", array=[2, 2])
    yield "indefinite", load("cholesky", "sizes.N=10", array=[2, 2])


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    every = dict(systems())
    inputs = {
        "nan-above": {"A": np.where(np.tri(6), 1 + 6 * np.eye(6), np.nan)},
        "indefinite": {"A": np.diag([1.0] * 5 + [-1.0] * 5)},
    }
    outcome = run_all(tmp_path_factory.mktemp("designs"), every, inputs)
    return {name: outcome(name) for name in every}


def functions(outcome):
    return {name for log in outcome.transfers for name, _, _ in log}


def test_all_match_the_reference(cases, subtests):
    for name, outcome in cases.items():
        with subtests.test(name):
            outcome.assert_right()
    assert np.isfinite(cases["nan-above"].outputs["L"]).all()
    assert np.isnan(cases["indefinite"].outputs["L"][5, 5])


def test_a_product_sends_each_tile_once_to_each_rank_of_its_row_or_column(cases, subtests):
    for name, (rows, cols) in PRODUCTS:
        with subtests.test(case(name, [rows, cols])):
            expected = 8 * (37 * 50 * (cols - 1) + 50 * 41 * (rows - 1))
            assert cases[case(name, [rows, cols])].bytes_sent == expected


def test_the_bytes_reported_are_those_that_ranks_received(cases):
    outcome = cases["cholesky-2x3"]
    received = [size for log in outcome.transfers for name, _, size in log if name == "Irecv"]
    assert outcome.bytes_sent == sum(received) > 0


def test_attention_sends_only_keys_and_values(cases):
    assert cases["flashattn-4"].bytes_sent == 8 * 2 * (2 * 193 * 8) * 3


def test_the_communication_equations_choose_between_messages_and_collectives(cases):
    messages = {"Isend", "Irecv"}
    assert functions(cases["summa-2x3"]) == {"Ibcast"}
    assert functions(cases["gemm-2x3"]) == functions(cases["cannon-2x3"]) == messages
    assert functions(cases["pumma-2x3"]) == functions(cases["moved"]) == {"Ibcast", *messages}


def test_shifts_go_to_the_next_rank(cases):
    for rank, log in enumerate(cases["gemm-6x1"].transfers):
        assert {peer for name, peer, _ in log if name == "Isend"} == {(rank + 1) % 6}
