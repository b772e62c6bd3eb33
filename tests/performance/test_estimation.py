import json

import pytest

import cosmotron
from cosmotron.chiplets import simulate
from cosmotron.performance.estimation import estimate
from cosmotron.plan.machine import Machine
from cosmotron.schedule import build_network


@pytest.fixture(scope="module")
def gemm():
    mapping = "mapping={array: [2, 2], tile: {M: 4, N: 4, K: 16}, multipliers: 16}"
    return build_network(cosmotron.load("gemm", overrides=[mapping]))


@pytest.mark.parametrize(
    ("shape", "machine", "bottleneck"),
    [
        ((64, 64, 128), Machine(), "unit c"),
        ((1, 300, 300), Machine(), "unit B_load"),
        ((4, 4, 9000), Machine(link_latency=3), "memory requests"),
        ((64, 64, 128), Machine(memory_bandwidth=2), "memory reads"),
        ((128, 128, 2), Machine(memory_bandwidth=8), "memory writes"),
    ],
)
def test_it_follows_the_simulator_and_names_the_bottleneck(gemm, shape, machine, bottleneck):
    sizes = dict(zip("MNK", shape, strict=True))
    found, simulated = estimate(gemm, sizes, machine), simulate(gemm, None, machine, sizes=sizes)
    assert found.cycles == pytest.approx(simulated.cycles, rel=0.1)
    assert (found.bytes_read, found.bytes_written) == pytest.approx(simulated.memory_bytes, rel=0.1)
    assert found.bottleneck.startswith(bottleneck)


def test_it_takes_sizes_that_nothing_could_step_through(gemm):
    side = 1 << 24
    found = estimate(gemm, dict.fromkeys("MNK", side))
    assert found.cycles == pytest.approx(side**3 / 64, rel=0.01)
    assert found.bytes_written == pytest.approx(side**2 * 4, rel=0.01)


def test_a_factorization_waits_for_its_diagonal():
    mapping = "mapping={array: [2, 2], tile: {N: 4}, multipliers: 4, block: {i: 1}}"
    network = build_network(cosmotron.load("cholesky", overrides=[mapping, "sizes.N=48"]))
    found = estimate(network)
    assert found.bottleneck == "recurrence latency"
    assert found.cycles == pytest.approx(simulate(network).cycles, rel=0.1)


@pytest.mark.parametrize(
    ("spec", "mapping", "sizes"),
    [
        # Each first term of a sum bypasses the adder, which then runs empty.
        ("conv2d", "{}", "{H: 6, W: 200}"),
        # The last PE sends nothing back to the first.
        ("trsm", "{array: [3], tile: {N: 4, R: 4}, multipliers: 4}", "{N: 10, R: 120}"),
        # A PE waits for the whole block of the one before its neighbour.
        ("trsm", "{array: [6], tile: {N: 4, R: 4}, multipliers: 4}", "{N: 30, R: 64}"),
        # Some tiles miss the cache with all of their rows, and the others with none.
        (
            "gemm",
            "{format: mxfp8, array: [1, 2], tile: {M: 4, N: 4, K: 32}, multipliers: 32}",
            "{M: 1, N: 230, K: 256}",
        ),
        # Tiles go round the array within a block.
        ("cholesky", "{}", "{N: 32}"),
        # Blocks at the ragged edge wait for their loader.
        ("gemm", "{array: [2, 2], tile: {M: 4, N: 4, K: 16}, multipliers: 16}", "{M: 6, N: 45}"),
    ],
)
def test_it_follows_the_simulator_through_stalls(spec, mapping, sizes):
    network = build_network(
        cosmotron.load(spec, overrides=[f"mapping={mapping}", f"sizes={sizes}"])
    )
    assert estimate(network).cycles == pytest.approx(simulate(network).cycles, rel=0.08)


def test_the_report_has_it_labelled_and_near_the_netlist_s_storage(tiny_design):
    report = json.loads((tiny_design / "report.json").read_text())
    found = report["estimate"]
    assert found["source"] == "model" and found["bottleneck"]
    assert found["cycles"] >= 256**3 / report["multipliers"]
    assert found["resources"]["storage_bytes"] == pytest.approx(report["storage_bytes"], rel=0.25)
