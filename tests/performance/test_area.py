from pathlib import Path

import pytest

import cosmotron
from cosmotron.performance.area import resources
from cosmotron.performance.rams import place
from cosmotron.rtl.emit import emit_rtl
from cosmotron.schedule import build_network

# What Yosys 0.69 gives: LUTs, DSPs and block RAMs.
SYNTHESIZED = [
    ("gemm", "{format: mxfp8, array: [1, 1], bus: 256, multipliers: 16}", (15438, 5, 19)),
    ("gemm", "{device: ecp5-85f, array: [1, 1], bus: 64, multipliers: 8}", (15124, 11, 26)),
    ("gemm", "{}", (88957, 259, 130)),
    ("flashattn", "{}", (93876, 280, 303)),
    (
        Path(__file__).parents[2] / "benchmarks" / "product.yaml",
        "{format: int8, space: [i, j], array: [1, 2], tile: {M: 32, N: 32, K: 32}, "
        "multipliers: 512}",
        (41174, 515, 230),
    ),
]


def assert_near(spec, mapping, luts, dsps, block_rams):
    model = resources(build_network(cosmotron.load(spec, overrides=[f"mapping={mapping}"])))
    assert (model.luts, model.dsps) == pytest.approx((luts, dsps), rel=0.15)
    assert model.block_rams == pytest.approx(block_rams, rel=0.05)


@pytest.mark.parametrize(("spec", "mapping", "area"), SYNTHESIZED)
def test_the_model_is_near_recorded_syntheses(spec, mapping, area):
    assert_near(spec, mapping, *area)


@pytest.mark.parametrize(
    ("memory", "block_rams", "luts"),
    [
        (("xilinx", 137, 66, 1, True), 4, 0),
        (("xilinx", 22, 90, 1, True), 0, 48),
        (("xilinx", 8, 32, 16, True), 0, 128),
        (("xilinx", 137, 4, 1, False), 0, 80),
        (("ecp5", 41, 512, 1, True), 2, 0),
        (("ecp5", 16, 64, 8, True), 4, 0),
        (("ecp5", 32, 32, 1, False), 0, 96),
    ],
)
def test_a_memory_goes_where_yosys_puts_it(memory, block_rams, luts):
    assert place(*memory)[:2] == (block_rams, luts)


@pytest.mark.long
def test_the_model_is_near_a_fresh_synthesis():
    spec, mapping, _ = SYNTHESIZED[0]
    area = cosmotron.synthesize(spec, overrides=[f"mapping={mapping}"]).area
    assert_near(spec, mapping, area.luts, area.dsps, area.block_rams)


def test_the_model_counts_the_tables_and_the_rows_inside_pipelines():
    spec = cosmotron.Kernel("sums", M=4, N=512)
    x, y, (i,) = spec.input("X", "M", "N"), spec.output("Y", "M"), spec.indices(i="M")
    y[i] = spec.rowsum(spec.erf(x[i, :]))
    spec.mapping(space=["i"], array=[1], bus=32)
    network = build_network(cosmotron.load(spec))
    emitted = emit_rtl(network).storage_bytes
    assert resources(network).storage_bytes == pytest.approx(emitted, rel=0.05)
