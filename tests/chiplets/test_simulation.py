import json
from dataclasses import astuple
from functools import cache
from itertools import pairwise

import numpy as np
import pytest

import cosmotron
from cosmotron import evaluate
from cosmotron.chiplets import simulate
from cosmotron.chiplets.trace import trace_text
from cosmotron.cli import main
from cosmotron.evaluate.inputs import random_inputs
from cosmotron.performance.estimation import estimate
from cosmotron.performance.steps import Steps, first_steps
from cosmotron.plan.machine import Machine, read_machine
from cosmotron.schedule import build_network

SMALL = {
    "gemm": ("mapping={array: [2, 2], tile: {M: 4, N: 4, K: 8}}", "sizes={M: 21, N: 30, K: 35}"),
    "trsm": ("mapping={array: [6], tile: {N: 4, R: 4}}", "sizes={N: 46, R: 9}"),
    "flashattn": ("mapping.tile={Sq: 4, Skv: 8}", "sizes={H: 2, Sq: 19, Skv: 21, D: 8}"),
}


@cache
def network(spec):
    return build_network(cosmotron.load(spec, overrides=SMALL[spec]))


@pytest.mark.parametrize("spec", SMALL)
def test_values_equal_the_model_and_do_not_change_the_timing(spec):
    system = network(spec).system
    inputs = random_inputs(system, np.random.default_rng(0))
    machine = Machine(link_latency=7)
    run = simulate(network(spec), inputs, machine)
    for name, expected in evaluate.model(system, inputs).items():
        np.testing.assert_array_equal(run.outputs[name], expected)
    timed = simulate(network(spec), None, machine)
    assert (timed.spans, timed.outputs) == (run.spans, {})


@pytest.mark.parametrize("shape", [(4, 4, 4), (1, 4, 4), (1, 1, 1), (1, 40, 50), (21, 15, 27)])
def test_fill_and_drain_match_the_rtl(tiny_design, shape):
    m, n, k = shape
    inputs = {"A": np.ones((m, k)), "B": np.ones((k, n))}
    rtl, simulated = (cosmotron.run(tiny_design, inputs, on=on) for on in ("rtl", "chiplets"))
    assert simulated.cycles == pytest.approx(rtl.cycles, rel=0.03, abs=8)
    assert (simulated.bytes_read, simulated.bytes_written) == (rtl.bytes_read, rtl.bytes_written)
    document = json.loads((tiny_design / "report.json").read_text())["spec"]
    tiny = build_network(cosmotron.load("gemm", overrides=[f"mapping={document['mapping']}"]))
    assert estimate(tiny, simulated.sizes).cycles == pytest.approx(rtl.cycles, rel=0.1, abs=24)


def test_the_scales_of_mx_tensors_count_as_traffic():
    mapping = "mapping={array: [1, 1], tile: {M: 1, N: 64, K: 64}, output_format: mxfp8}"
    overrides = [mapping, "sizes={M: 1, N: 64, K: 64}"]
    gemm = build_network(cosmotron.load("gemm", format="mxfp8", overrides=overrides))
    # A row is a line. Each of the two blocks of each tensor has a row of scales.
    lines_read, lines_written = (1 + 64) + (2 + 2), 1 + 2
    found = estimate(gemm)
    assert simulate(gemm).memory_bytes == (found.bytes_read, found.bytes_written)
    assert (found.bytes_read, found.bytes_written) == (64 * lines_read, 64 * lines_written)


def test_steps_as_arrays_are_the_steps_of_the_nest():
    trsm = network("trsm")
    for nest in trsm.nests:
        values = trsm.system.symbol_values() | trsm.position(nest.site, (4,) * len(nest.site))
        for count in (5, 10**6):
            steps = first_steps(nest, Steps.single(values), count)
            assert [steps.at(n) for n in range(len(steps))] == list(nest.steps(values))[:count]


def test_a_triangle_loads_the_last_pe_most():
    run = simulate(network("trsm"), sizes={"N": 48})
    assert all(a.busy < b.busy for a, b in pairwise(run.pes.values()))
    assert {sum(astuple(pe)) for pe in run.pes.values()} == {run.cycles}


def test_a_slow_link_delays_a_solve_at_every_hop():
    near, far = (simulate(network("trsm"), None, Machine(link_latency=n)) for n in (0, 1000))
    assert far.cycles >= near.cycles + 11 * 900  # 12 tiles along the diagonal


def test_each_limit_of_the_machine_bounds_the_run():
    gemm = network("gemm")
    usual = simulate(gemm)
    assert simulate(gemm, None, Machine(memory_bandwidth=1)).cycles > max(usual.memory_bytes)
    assert simulate(gemm, None, Machine(memory_latency=5000)).cycles > 5000
    busiest = max(link.bytes for link in usual.links)
    assert simulate(gemm, None, Machine(link_bandwidth=0.5)).cycles > 2 * busiest > usual.cycles
    slow = simulate(gemm, None, Machine(operator_cycles={"matmul": 100}))
    assert slow.pes[0, 0].busy == 100 * 3 * 4 * 5


def test_waits_name_their_channel():
    run = simulate(network("gemm"), None, Machine(operator_cycles={"add": 200}))
    assert any(s.process == "c_matmul" and s.blocked_on == "c_matmul_to_c_add" for s in run.spans)
    assert {span.starved_on for span in run.spans if span.process == "A_load"} >= {"memory"}


def test_the_trace_has_every_firing_and_no_overlap_on_a_track():
    run = simulate(network("flashattn"))
    events = json.loads(trace_text(run))["traceEvents"]
    assert sum(event.get("cat") == "firing" for event in events) == len(run.spans)
    ends = {event["tid"]: 0 for event in events if event["name"] == "thread_name"}
    for event in (event for event in events if event["ph"] == "X"):
        assert event["ts"] >= ends[event["tid"]] and event["dur"] > 0
        ends[event["tid"]] = event["ts"] + event["dur"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("link_latency: 1\nmemory_latancy: 9\n", r"m.yaml:2:.*\n.*'memory_latency'"),
        ("memory_bandwidth: 0\n", "m.yaml:1:19: memory_bandwidth"),
        ("operator_cycles: {gemm: 4}\n", "m.yaml:1:.*'matmul'"),
        ("- 3\n", "keys with values"),
    ],
)
def test_a_bad_machine_file_is_located(tmp_path, text, message):
    (tmp_path / "m.yaml").write_text(text)
    with pytest.raises(cosmotron.CosmotronError, match=message):
        read_machine(tmp_path / "m.yaml")


def test_a_huge_run_is_refused():
    with pytest.raises(cosmotron.CosmotronError, match="too many to simulate"):
        simulate(network("gemm"), sizes=dict.fromkeys("MNK", 1 << 20))


def test_the_command_times_without_tensors(tmp_path, capsys):
    (tmp_path / "m.yaml").write_text("link_latency: 50\nmemory_bandwidth: 16\n")
    words = ["run", "gemm", *(f"--set={text}" for text in SMALL["gemm"]), "--timing-only", "--json"]
    words += ["--machine", str(tmp_path / "m.yaml")]
    assert main([*words, "--on", "chiplets", "--trace", str(tmp_path / "trace.json")]) == 0
    found = json.loads(capsys.readouterr().out)
    expected = simulate(network("gemm"), None, Machine(link_latency=50, memory_bandwidth=16))
    assert (found["cycles"], found["macs"], found["pes"]) == (expected.cycles, 21 * 30 * 35, 4)
    assert len(found["pe_cycles"]) == 4 and 0 < found["utilization"] < 1
    assert json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert main([*words, "--on", "model"]) == 2


def test_an_element_wider_than_the_bus_is_refused():
    with pytest.raises(cosmotron.CosmotronError, match="wider than the 32-bit bus"):
        cosmotron.run("gemm", None, on="chiplets", format="fp64", overrides=["mapping.bus=32"])
