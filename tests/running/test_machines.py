"""`machine` on the RTL and in the simulator."""

import numpy as np
import pytest

import cosmotron

RNG = np.random.default_rng(0)
INPUTS = {"A": RNG.random((24, 40), np.float32), "B": RNG.random((40, 20), np.float32)}


@pytest.fixture
def machine_file(tmp_path):
    def write(text):
        (tmp_path / "m.yaml").write_text(text)
        return tmp_path / "m.yaml"

    return write


@pytest.mark.parametrize("name", ["ddr4", "far"])
def test_a_slower_memory_changes_only_the_time_and_the_simulator_follows(tiny_design, name):
    usual = cosmotron.run(tiny_design, INPUTS, on="rtl")
    slow = cosmotron.run(tiny_design, INPUTS, on="rtl", machine=name)
    simulated = cosmotron.run(tiny_design, INPUTS, on="chiplets", machine=name)
    assert slow.outputs["C"].tobytes() == usual.outputs["C"].tobytes()
    assert slow.cycles > usual.cycles
    assert simulated.cycles == pytest.approx(slow.cycles, rel=0.08)


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        (
            "{memory_banks: 1, memory_row_bytes: 512, memory_row_miss: 70, memory_row_cycle: 90}",
            0.2,
        ),
        ("{memory_refresh: 900, memory_refresh_interval: 1000}", 0.2),
        # The number of turns hangs on the exact order of requests, which the simulator lacks.
        ("memory_turnaround: 400", 0.7),
    ],
)
def test_rows_refresh_and_turns_each_cost_time(tiny_design, machine_file, keys, error):
    rtl, simulated = (
        cosmotron.run(tiny_design, INPUTS, on=on, machine=machine_file(keys)).cycles
        for on in ("rtl", "chiplets")
    )
    assert min(rtl, simulated) > 1.3 * cosmotron.run(tiny_design, INPUTS, on="rtl").cycles
    assert simulated == pytest.approx(rtl, rel=error)


def test_waiting_for_memory_is_no_deadlock(tiny_design, machine_file):
    ones = {"A": np.ones((1, 1)), "B": np.ones((1, 1))}
    run = cosmotron.run(tiny_design, ones, on="rtl", machine=machine_file("memory_latency: 150000"))
    assert 150_000 < run.cycles < 151_000
    assert (run.read_bursts, run.write_bursts) == (2, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("memory_latency: 9\nlink_latency: 2", r"m.yaml:2:.*link_latency cannot be followed"),
        ("operator_cycles: {add: 2}", r"m.yaml:1:.*operator_cycles cannot be followed"),
        ("memory_banks: 4", r"m.yaml:1:.*memory_banks needs memory_row_bytes"),
        ("memory_refresh: 9\nmemory_refresh_interval: 9", r"m.yaml:1:.*leaves no time"),
    ],
)
def test_what_rtl_cannot_follow_is_located(machine_file, text, message):
    with pytest.raises(cosmotron.CosmotronError, match=message):
        cosmotron.run("gemm", INPUTS, on="rtl", machine=machine_file(text))
    with pytest.raises(cosmotron.CosmotronError, match=message):
        cosmotron.tune("gemm", multipliers=4, machine=machine_file(text), confirm=True)


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(cosmotron.CosmotronError, match=r"(?s)called 'ddr3'.*ddr4"):
        cosmotron.run("gemm", INPUTS, on="rtl", machine="ddr3")
