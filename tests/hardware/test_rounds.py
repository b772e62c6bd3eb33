"""Grouped GEMM and paged decode: rounds, tables and pages in simulated Verilog and in HLS."""

import textwrap

import numpy as np
import pytest

import cosmotron
from cosmotron.evaluate.random_tables import random_problem
from cosmotron.lang.load import resized
from cosmotron.plan.machine import REFERENCE
from cosmotron.project.directory import read_design
from cosmotron.running.hardware import _memory_settings, _reported, _run_job, run_hls, run_rtl
from cosmotron.running.image import dense_image
from cosmotron.running.verilator import build_simulators

PAGES, PAGE = 9, 4


@pytest.fixture(scope="module")
def grouped(build):
    return build("grouped_gemm", array=[2, 1], tile="{M: 3, N: 4, K: 4}", bus=64)


@pytest.fixture(scope="module")
def decode(build):
    sizes = {"G": 2, "D": 4, "S": PAGE}
    # A port for each of four tensors, and a spare one over which the queries are spread.
    mapping = {"array": [1], "tile": "{L: 2}", "multipliers": 2, "bus": 64, "ports": 5}
    return build("paged_decode", sizes=sizes, **mapping)


@pytest.fixture
def batch(halves):
    cache = halves(Q=(3, 4, 4), K=(PAGES, 2, PAGE, 4), V=(PAGES, 2, PAGE, 4))
    pages = np.array([[7, 2, 5], [-1, -1, -1], [0, 8, -1]])
    return cache | {"pages": pages, "lengths": np.array([11, 0, 5])}


def in_memory(decode, batch):
    design = read_design(decode.directory)
    return design, dense_image(resized(design.system, {"B": 3, "P": PAGES, "W": 3}), batch)


def test_groups_of_any_size_share_one_launch(grouped, halves):
    inputs = halves(X=(20, 10), W=(6, 10, 7)) | {"rows": np.array([0, 3, 10, 0, 1, 0])}
    run = grouped.agrees_with_numpy(inputs, 1e-6, ("hls", "rtl"))
    assert run.macs == 14 * 10 * 7


def test_an_empty_sequence_gives_zeros_and_unused_cache_is_ignored(decode, batch):
    batch["K"][8, :, 1:] = batch["V"][8, :, 1:] = batch["K"][[1, 3, 4, 6]] = np.nan
    decode.agrees_with_numpy(batch, 1e-3, ("hls", "rtl"))
    for target in ("model", "rtl"):
        out = {"O": np.full((3, 4, 4), np.nan, np.float32)}
        cosmotron.run(decode.directory, batch, on=target, out=out)
        assert not out["O"][1].any() and np.isfinite(out["O"]).all()


@pytest.mark.parametrize(
    ("page", "tile"),
    [
        (48, 32),
        *(pytest.param(*c, marks=pytest.mark.long) for c in [(48, 16), (7, 16), (2, 8), (1, 3)]),
    ],
)
def test_pages_of_any_length_under_any_tile(build, halves, page, tile):
    width = 200 // page
    sizes = {"G": 2, "D": 4, "S": page, "W": width}
    design = build(
        "paged_decode", sizes=sizes, array=[1], tile=f"{{L: {tile}}}", multipliers=2, bus=64
    )
    lengths = np.array([width * page, 1, 2 * page, 0, 101])
    pages = np.random.default_rng(0).permutation(5 * width).reshape(5, width)
    inputs = halves(Q=(5, 4, 4), **dict.fromkeys("KV", (5 * width, 2, page, 4)))
    inputs["K"][pages[1, 0], :, 1:] = np.nan
    pages[1, 1:] = pages[2, 2:] = -1
    inputs |= {"pages": pages, "lengths": lengths}
    design.agrees_with_numpy(inputs, 1e-3, ("hls", "rtl"))
    pages[2, 1] = 5 * width
    with pytest.raises(cosmotron.CosmotronError, match="status 5"):
        cosmotron.run(design.directory, inputs, on="rtl")


@pytest.mark.parametrize("page", [PAGES, -1, 1 << 30, -(1 << 31)])
@pytest.mark.parametrize("run", [run_rtl, run_hls])
def test_a_page_out_of_range_ends_the_run(decode, batch, page, run):
    batch["pages"][2, 1] = page
    with pytest.raises(cosmotron.SimulationError, match=r"status 5 \(index out of range\)"):
        run(*in_memory(decode, batch))


@pytest.mark.parametrize("page", [PAGES, -1])
def test_nothing_is_read_for_a_page_out_of_range(decode, batch, page):
    def bytes_read():
        design, image = in_memory(decode, batch)
        settings = _memory_settings(design, REFERENCE)
        finished, _ = _run_job(build_simulators(design) / "harness", design, image, settings)
        return _reported(finished)["bytes_read"][0]

    batch["lengths"][2] = PAGE
    without_that_page = bytes_read()
    batch["lengths"][2], batch["pages"][2, 1] = 2 * PAGE, page
    assert bytes_read() == without_that_page


def test_groups_past_the_end_are_named_with_the_status(grouped, halves):
    inputs = halves(X=(5, 4), W=(2, 4, 4)) | {"rows": np.array([3, 3])}
    with pytest.raises(cosmotron.CosmotronError, match=r"at g = 1, .* ends at 6 .* status 5"):
        cosmotron.run(grouped.directory, inputs, on="rtl")


@pytest.mark.parametrize("design", ["grouped", "decode"])
def test_random_tables_with_stalls_and_faults(design, request):
    result = request.getfixturevalue(design).verify(runs=2, faults=True)
    assert "index out of range" in [case.name for case in result.cases]


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "sizes", "mapping"),
    [
        ("grouped_gemm", {"G": 3, "T": 11, "N": 40, "K": 37}, "{tile: {M: 2, N: 32, K: 8}}"),
        ("paged_decode", {"B": 3, "G": 2, "D": 40, "P": 5, "W": 3}, "{multipliers: 8}"),
        ("paged_decode", {"B": 3, "G": 2, "D": 8, "P": 5, "W": 3, "S": 48}, "{multipliers: 8}"),
    ],
)
def test_views_of_mx_tensors(name, sizes, mapping):
    array = "[1, 1]" if name == "grouped_gemm" else "[1]"
    changes = [f"mapping={mapping}", f"mapping.array={array}", "mapping.output_format=mxfp8"]
    system = resized(cosmotron.load(name, format="mxfp8", overrides=changes), sizes)
    inputs = random_problem(system, np.random.default_rng(1))
    model, *others = (cosmotron.run(system, inputs, on=on) for on in ("model", "rtl", "hls"))
    for name, expected in model.outputs.items():
        assert expected.any()
        for other in others:
            np.testing.assert_array_equal(other.outputs[name], expected)


UNUSUAL = {
    "heads side by side, two counters, no table": """
        sizes: {B: 2, H: 3, T: 5, D: 4, E: H * D}
        params: {scale: 0.5}
        inputs: {X: [B, T, E], bias: [D]}
        outputs: {Y: [B, H, T, D]}
        for_each: {b: B, h: H}
        views: |
          x[t < T, d < D] = X[b, t, h * D + d]
          y[t < T, d < D] = Y[b, h, t, d]
        indices: {i: T}
        recurrences: |
          y[i,:] = x[i,:] * scale + bias[:]
        mapping: {space: [i], array: [2], tile: {T: 2}, bus: 32}
    """,
    "padded tiles that cross pages, and lie before and past them": """
        sizes:
          G: 2
          W: 4
          P: 6
          T: 30
          N: 3
          M: rows[g]
        inputs: {X: [P, 5, N], pages: [G, W], rows: [G]}
        outputs: {Y: [T, N]}
        pad: {X: 7}
        for_each: {g: G}
        views: |
          x[m < M, n < N] = X[pages[g, m // 5], m % 5, n]
          y[m < M, n < N] = Y[sum_before(M) + m, n]
        indices: {i: M}
        recurrences: |
          y[i,:] = x[i,:] + 2 * x[i-1,:] + 4 * x[i+1,:]
        mapping: {space: [i], array: [1], tile: {M: 3}, bus: 64}
    """,
    "rows gathered one by one, with offsets and a bounded size": """
        sizes:
          G: 3
          E: G + 1
          T: 9
          N: 3
          M: ends[g + 1] - ends[g]
        inputs: {X: [T, N], order: [T], ends: [E]}
        outputs: {Y: [T, N]}
        for_each: {g: G}
        views: |
          x[m < M, n < N] = X[order[ends[g] + m], n]
          y[m < M, n < N] = Y[ends[g] + m, n]
        indices: {i: M, j: N}
        recurrences: |
          doubled(i,j) = 2 * x[i,j]
          top(0,j) = doubled(0,j)
          top(i,j) = max(top(i-1,j), doubled(i,j))
          y[i,j] = doubled(i,j) - top(last,j)
        mapping: {space: [j], array: [1], tile: {N: 2}, bus: 64, limits: {M: 6}}
    """,
}


@pytest.mark.long
@pytest.mark.parametrize("kind", UNUSUAL)
def test_unusual_views(kind, tmp_path):
    (tmp_path / "spec.yaml").write_text(f"name: viewer\n{textwrap.dedent(UNUSUAL[kind])}")
    design = read_design(cosmotron.generate(tmp_path / "spec.yaml", tmp_path / "design").directory)
    result = cosmotron.verify(tmp_path / "design")
    assert [case.failure for case in result.cases] == [None] * len(result.cases)
    inputs = random_problem(design.system, np.random.default_rng(0), design.limits)
    model, hls = (cosmotron.run(tmp_path / "design", inputs, on=on) for on in ("model", "hls"))
    np.testing.assert_array_equal(hls.outputs["Y"], model.outputs["Y"])
