"""Several AXI masters, in simulated Verilog, in HLS and in the simulator."""

import re

import pytest
from amaranth.hdl import Fragment

import cosmotron
from tests.conftest import CHECKOUT
from tests.hardware.test_portability import lint

GEMV = CHECKOUT / "benchmarks" / "gemv.yaml"
SMALL = ["mapping={array: [2], tile: {M: 8, N: 8}, multipliers: 4, bus: 32, ports: 3}"]


@pytest.fixture(scope="module")
def spread(tmp_path_factory):
    """A's lines are four words wide, and come through three ports."""
    return cosmotron.generate(GEMV, tmp_path_factory.mktemp("spread") / "design", overrides=SMALL)


def test_a_spread_tensor_with_stalls_on_each_port_and_faults(spread):
    assert all("A" in port["tensors"] for port in spread.report["memory_ports"])
    result = cosmotron.verify(spread.directory, runs=3)
    assert [case.failure for case in result.cases] == [None] * len(result.cases)


def test_every_target_gives_the_same_bits(spread, halves):
    inputs = halves(A=(37, 45), X=(45,))
    runs = (cosmotron.run(spread.directory, inputs, on=on) for on in ("model", "rtl", "hls"))
    assert len({run.outputs["Y"].tobytes() for run in runs}) == 1


@pytest.mark.parametrize("machine", ["reference", "ddr4", "far"])
def test_it_outruns_one_port_and_the_simulator_follows(spread, halves, machine):
    inputs = halves(A=(64, 256), X=(256,))
    rtl, simulated = (
        cosmotron.run(spread.directory, inputs, on=on, machine=machine)
        for on in ("rtl", "chiplets")
    )
    assert simulated.bytes_read == rtl.bytes_read
    assert simulated.cycles == pytest.approx(rtl.cycles, rel=0.1)
    if machine == "reference":
        assert rtl.cycles < inputs["A"].nbytes / 4 / 2  # One port moves 4 bytes a cycle.


def test_lint_passes(spread):
    assert lint(spread.directory) == (0, "")


def test_hls_and_the_component_have_the_masters_of_the_report(spread):
    names = {port["name"] for port in spread.report["memory_ports"]}
    assert names == {"m_axi_gmem", "m_axi_gmem1", "m_axi_gmem2"}
    kernel = (spread.directory / "hls" / "kernel.cpp").read_text()
    pointers = re.findall(r"mode=m_axi .* bundle=(\w+) .* channel=(\d+)", kernel)
    assert {f"m_axi_{bundle}" for bundle, _ in pointers} == names
    assert len(set(pointers)) == len(pointers) == 5
    component = cosmotron.component(GEMV, overrides=SMALL)
    assert names <= component.signature.members.keys()
    Fragment.get(component, None)
