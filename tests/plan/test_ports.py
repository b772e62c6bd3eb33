"""Which master serves each tensor."""

import pytest

import cosmotron
from cosmotron.ops.operation import Load
from cosmotron.plan.dma import plan_dma
from cosmotron.plan.ports import plan_ports
from cosmotron.schedule import build_network
from tests.conftest import CHECKOUT

GEMV = CHECKOUT / "benchmarks" / "gemv.yaml"


def network(spec, ports, *more):
    return build_network(cosmotron.load(spec, overrides=[f"mapping.ports={ports}", *more]))


def tensors(spec, ports, *more):
    return [" ".join(port.tensors) for port in plan_ports(network(spec, ports, *more))]


@pytest.mark.parametrize(
    ("ports", "expected"),
    [
        (1, ["A B C"]),
        (2, ["B", "A C"]),
        (3, ["B", "A", "C"]),
        (4, ["B", "A", "C", "B"]),
        ("{B: 1}", ["A C", "B"]),
    ],
)
def test_tensors_are_dealt_by_traffic_or_by_name(ports, expected):
    assert tensors("gemm", ports) == expected


def test_a_tensors_port_serves_its_views_and_the_first_serves_tables():
    assert tensors("grouped_gemm", "{W: 1, Y: 2}") == ["X rows", "W", "Y"]


def test_run_time_sizes_play_no_part():
    assert tensors("gemm", 2, "sizes.N=1") == tensors("gemm", 2, "sizes.M=1")


@pytest.mark.parametrize(("ports", "pes", "words"), [(4, 4, 4), (2, 4, 2), (3, 4, 4), (4, 2, 2)])
def test_a_loader_is_as_wide_as_the_array_takes_and_the_ports_give(ports, pes, words):
    built = network(GEMV, ports, f"mapping.array=[{pes}]")
    loads = {p.operation.tensor: p for p in built.processes if isinstance(p.operation, Load)}
    spread = plan_dma(built, loads["A"]).spread
    assert (spread.ports, spread.words) == (ports, words)
    assert plan_dma(built, loads["X"]).spread is None


@pytest.mark.parametrize(
    ("spec", "ports", "message"),
    [
        ("gemm", 0, "from 1 to 16"),
        ("gemm", 17, "from 1 to 16"),
        ("gemm", "{D: 1}", "unknown tensor 'D'"),
        ("gemm", "{A: 2}", "no tensor is on port 1"),
        ("gemm", "{A: 1, B: 1, C: 1}", "no tensor is on port 0"),
        ("grouped_gemm", "{rows: 1}", "rows is a table"),
    ],
)
def test_bad_ports_are_located(spec, ports, message):
    with pytest.raises(cosmotron.CosmotronError, match=f"--set mapping.ports:1:.*{message}"):
        cosmotron.check(spec, overrides=[f"mapping.ports={ports}"])
