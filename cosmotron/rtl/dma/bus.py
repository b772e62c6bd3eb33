"""The ports of the AXI4 master, and those between it and the loaders and storers."""

from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from cosmotron.plan.geometry import ADDRESS_BITS

READS_IN_FLIGHT = 64
WRITES_IN_FLIGHT = 128
"""The most bursts that the master leaves unanswered."""

BURST = data.StructLayout({"address": ADDRESS_BITS, "length": 8})
"""As in AXI, `length` is one less than the number of lines."""


def written_line(bus: int) -> data.StructLayout:
    return data.StructLayout({"data": bus, "strobes": bus // 8})


def read_port(bus: int) -> wiring.Signature:
    """A loader's side. Lines come in the order of the requests, and cannot be refused.

    A request is `early` if the array can start without its lines. It then waits for all others.
    """
    request = {"request": Out(stream.Signature(BURST)), "early": Out(1)}
    return wiring.Signature(request | {"line_valid": In(1), "line": In(bus)})


def write_port(bus: int) -> wiring.Signature:
    """A storer's side. `written` pulses once for each request, when memory has answered it."""
    return wiring.Signature(
        {
            "request": Out(stream.Signature(BURST)),
            "lines": Out(stream.Signature(written_line(bus))),
            "written": In(1),
        }
    )


def axi_master(bus: int) -> wiring.Signature:
    request = {"id": 1, "addr": ADDRESS_BITS, "len": 8, "size": 3, "burst": 2, "lock": 1}
    request |= {"cache": 4, "prot": 3, "qos": 4, "region": 4}
    return wiring.Signature(
        axi_channel("aw", Out, request)
        | axi_channel("w", Out, {"data": bus, "strb": bus // 8, "last": 1})
        | axi_channel("b", In, {"id": 1, "resp": 2})
        | axi_channel("ar", Out, request)
        | axi_channel("r", In, {"id": 1, "data": bus, "resp": 2, "last": 1})
    )


def axi_channel(name: str, flow: wiring.Flow, widths: dict[str, int]) -> dict[str, wiring.Member]:
    """The signals of one AXI channel, under their standard names."""
    payload = {name + field: flow(width) for field, width in widths.items()}
    return {f"{name}valid": flow(1), f"{name}ready": flow.flip()(1), **payload}
