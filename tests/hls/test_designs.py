"""The emitted C++ equals the model bit for bit, on ragged sizes and several to a build."""

import itertools
import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import cosmotron
from cosmotron.hls.wiring import is_local
from cosmotron.lang.load import load_system
from cosmotron.ops.operation import Load
from cosmotron.schedule import build_network
from tests.hardware.test_pools import EXCLUSIVE, PASSES
from tests.hls.bench import Bench, needs_compiler, system_of
from tests.running.test_formats import system_of as with_mapping

pytestmark = needs_compiler

GEMM = ["mapping.array=[2,3]", "mapping.tile={M: 3, N: 4, K: 20}"]
GEMM_SIZES = [{"M": 17, "N": 29, "K": 70}, {"M": 1, "N": 10, "K": 64}, {"M": 40, "N": 1, "K": 1}]
ATTENTION = ["sizes.D=6", "mapping.array=[2]", "mapping.tile={Sq: 3, Skv: 5}"]
ATTENTION_SIZES = [{"H": 2, "Sq": 16, "Skv": 23}, {"H": 1, "Sq": 1, "Skv": 1}]
CAUSAL = ["sizes.D=4", "mapping.array=[3]", "mapping.tile={S: 4}"]

BUNDLED = [
    ("gemm", "output-stationary", GEMM, GEMM_SIZES),
    ("gemm", "weight-stationary", GEMM, GEMM_SIZES),
    ("gemm", "input-stationary", GEMM, GEMM_SIZES),
    ("summa", None, ["mapping.array=[2,2]"], [{"M": 5, "N": 9, "K": 3}]),
    ("flashattn", "output-stationary", ATTENTION, ATTENTION_SIZES),
    ("flashattn", "weight-stationary", ATTENTION, ATTENTION_SIZES),
    ("flashattn_causal", "output-stationary", CAUSAL, [{"S": 12}, {"S": 29}]),
    ("flashattn_causal", "weight-stationary", CAUSAL, [{"S": 12}, {"S": 29}]),
    ("trsm", None, ["mapping.array=[2]"], [{"N": 22, "R": 9}, {"N": 1, "R": 1}]),
    ("cholesky", None, [], [{"N": 23}, {"N": 6}]),
]


REPEATS = {"gemm-input-stationary", "summa-None", "flashattn_causal-output-stationary"}


def _case(design, style, *rest):
    name = f"{design}-{style}"
    return pytest.param(design, style, *rest, id=name, marks=[pytest.mark.long] * (name in REPEATS))


@pytest.mark.parametrize(("design", "style", "overrides", "runs"), [_case(*x) for x in BUNDLED])
def test_bundled_design(design, style, overrides, runs, tmp_path):
    bench = Bench(build_network(load_system(design, style=style, overrides=overrides)), tmp_path)
    for sizes in runs:
        bench.assert_equals_model(sizes)


OPERATORS = """
name: operators
sizes: {M: 7, N: 13}
params: {gain: 1.5, band: 2}
inputs: {X: [M, N], R: [N]}
outputs: {Y: [M, N], T: [N, M], S: [N], G: [N, N]}
indices: {i: M, j: N}
recurrences: |
  x(i,j) = min(abs(X[i,j]), 2) * gain - R[j] / N
  y(i,j) = where(rows(i) != cols(j), sqrt(abs(x(i,j))), -x(i,j))  if j <= i + band - 2
  y(i,j) = (x(i,j) < 0) + rowmax(x(i,j)) + colmax(x(i,j))
  s(0,j) = 0
  s(i,j) = s(i-1,j) + colsum(X[i,j])
  Y[i,j] = y(i,j)
  T[j,i] = x(i,j).T
  S[j] = s(last,j) + R[j]
  G[j,j] = X[0,j].T @ X[0,j]
mapping: {space: [j], array: [2], tile: {M: 3, N: 5}, format: bf16, output_format: fp16, lanes: 2}
"""

PADDED = """
name: padded
sizes: {N: 11, B: 2}
inputs: {X: [B, N, N]}
outputs: {Y: [B, N, N]}
indices: {b: B, i: N, j: N}
pad: {X: -3}
recurrences: |
  y(b,i,j) = X[b,i-1,j] + X[b,i,j+1] + X[b+1,i,j] * X[b,i,j]  if (i - j - 1) // 2 >= -1
  y(b,i,j) = X[b,i,j] - X[b,i - element(1),j + element(2)]
  Y[b,i,j] = y(b,i,j)
mapping: {space: [i], array: [1], tile: {N: 3}, format: fp32}
"""


def test_sources_broadcasts_and_transposes(tmp_path):
    bench = Bench(build_network(system_of(OPERATORS)), tmp_path)
    bench.assert_equals_model()
    bench.assert_equals_model({"M": 10, "N": 21}, {"gain": -0.3, "band": -1})


def test_padded_reads_and_floors_of_negative_numbers(tmp_path):
    network = build_network(system_of(PADDED))
    loads = [p.operation for p in network.processes if isinstance(p.operation, Load)]
    assert any(window.fill for load in loads for window in load.windows)
    Bench(network, tmp_path).assert_equals_model()


KEPT = """
name: kept
sizes: {M: 7, N: 11}
inputs: {X: [M, N]}
outputs: {Y: [M, N]}
indices: {i: M, j: N}
recurrences: |
  first(i,0) = rowsum(X[i,0])
  first(i,j) = first(i,j-1)
  Y[i,j] = X[i,j] / first(i,j)
mapping: {space: [i], array: [2], tile: {M: 2, N: 3}}
"""


def test_a_process_that_feeds_itself(tmp_path):
    network = build_network(system_of(KEPT))
    # Bypass the router through which `first` returns to itself.
    out, back = next(
        (out, back)
        for out, back in itertools.permutations(network.channels, 2)
        if out.receiver is back.sender
        and back.receiver is out.sender
        and len(network.outgoing(back.sender)) == 1
    )
    loop = replace(out, receiver=back.receiver, receive=back.receive)
    assert all(is_local(link) for link in network.links(loop))
    network = replace(
        network,
        processes=tuple(p for p in network.processes if p is not back.sender),
        channels=(loop, *(c for c in network.channels if c is not out and c is not back)),
    )
    Bench(network, tmp_path).assert_equals_model()


@pytest.mark.parametrize(
    ("spec", "mapping"),
    [
        pytest.param(PASSES, {}, id="passes"),
        pytest.param(EXCLUSIVE, {"format": "int8", "group": 2}, id="int8", marks=pytest.mark.long),
        pytest.param(
            EXCLUSIVE,
            {"format": "mxfp8", "tile": {"M": 2, "N": 2, "K": 32}},
            id="mx",
            marks=pytest.mark.long,
        ),
    ],
)
def test_products_share_the_multipliers_of_their_pool(spec, mapping, tmp_path):
    network = build_network(with_mapping(spec, **mapping))
    Bench(network, tmp_path).assert_equals_model()
    processes = (tmp_path / "processes.h").read_text()
    assert "Matmul<" not in processes
    shapes = set(re.findall(r" Dots<.*GROUP=\*/(\d+), /\*LANES=\*/(\d+)", processes))
    assert [int(group) * int(lanes) for group, lanes in shapes] == [4]


def test_run_on_hls():
    rng = np.random.default_rng(1)
    inputs = {"A": rng.standard_normal((5, 33)), "B": rng.standard_normal((33, 9))}
    hls, model = (cosmotron.run("gemm", inputs, on=on, overrides=GEMM) for on in ("hls", "model"))
    np.testing.assert_array_equal(hls.outputs["C"], model.outputs["C"])


@pytest.mark.skipif("XILINX_HLS" not in os.environ, reason="needs AMD's headers in XILINX_HLS")
@pytest.mark.parametrize(
    ("design", "overrides", "sizes"),
    [
        ("flashattn", ATTENTION, ATTENTION_SIZES[0]),
        (
            "flashattn",
            ["mapping={array: [1], tile: {Sq: 4}, format: mxfp4, multipliers: 16, share: true}"],
            {"H": 1, "Sq": 6, "Skv": 37},
        ),
        ("cholesky", [], {"N": 23}),
        (
            "gemm",
            ["mapping.array=[2,2]", "mapping.style=weight-stationary"],
            dict.fromkeys("MNK", 37),
        ),
        ("paged_decode", ["sizes.D=8", "mapping.multipliers=4"], {"B": 3, "P": 7, "W": 3}),
    ],
)
def test_with_amd_headers(design, overrides, sizes, tmp_path):
    headers = Path(os.environ["XILINX_HLS"]) / "include"
    options = ("-std=c++14", "-pthread", "-DHLS_NO_XIL_FPO_LIB", f"-I{headers}")
    network = build_network(load_system(design, overrides=overrides))
    Bench(network, tmp_path, options).assert_equals_model(sizes)
