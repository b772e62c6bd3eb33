"""Writes a network as Verilog."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from amaranth import ClockDomain, Signal

from cosmotron.ir.network import Network
from cosmotron.rtl.shell.top import Accelerator
from cosmotron.rtl.verilog.attributes import Available, choose_requests
from cosmotron.rtl.verilog.datasheet import Datasheet, counted
from cosmotron.rtl.verilog.library import Library, netlist_of
from cosmotron.rtl.verilog.netlist import Netlist
from cosmotron.rtl.verilog.printer import print_module
from cosmotron.rtl.verilog.words import CLOCKED, Kind


@dataclass(frozen=True)
class Rtl:
    files: dict[str, str]
    """Verilog by file name, one module a file."""
    top: str
    storage_bytes: int
    """Of all memories and registers."""
    other_multipliers: int
    """Those outside the matrix units."""
    channels: list[str]
    """The channel of each bit of the top's `blocked` and `starved`."""


def emit_rtl(
    network: Network, prefix: str | None = None, available: Available | None = None
) -> Rtl:
    """Inner modules' names start with `prefix`, or else with the design's.

    Attributes ask Vivado for as many of the `available` primitives as suit the design.
    """
    top = network.system.name
    library = Library(prefix or top)
    with library.collecting():
        netlist = _top_netlist(network)
        names = library.names()
        modules = {top: netlist} | library.modules(names)
        requests = choose_requests(top, modules, names, available or Available())
        text = _datasheet(network).header() + print_module(top, netlist, names, requests[top])
        files = {f"{top}.v": text} | library.files(names, requests)
    counts = _census(netlist, library.netlists)
    return Rtl(
        files=files,
        top=top,
        storage_bytes=-(-counts["bits"] // 8),
        other_multipliers=counts["multipliers"] - network.multipliers + _pairs(network),
        channels=[channel.name for channel in network.channels],
    )


def _pairs(network: Network) -> int:
    """How many multipliers of the Verilog give two products."""
    paired = (pool for pool in network.pools if pool.dots.is_paired(network.dsp))
    return sum(pool.dots.multipliers * pool.copies for pool in paired) // 2


def _top_netlist(network: Network) -> Netlist:
    accelerator = Accelerator(network)
    domain, reset_n = ClockDomain("sync"), Signal(name="ap_rst_n")
    m = accelerator.elaborate(None)
    m.d.comb += domain.rst.eq(~reset_n)
    netlist = netlist_of(accelerator, m, domain, {"ap_clk": domain.clk, "ap_rst_n": reset_n})
    # Users may connect the top's ports by position: inputs come first.
    netlist.ports = dict(
        sorted(netlist.ports.items(), key=lambda port: port[1].kind is Kind.OUTPUT)
    )
    return netlist


def _datasheet(network: Network) -> Datasheet:
    system = network.system
    pes = " x ".join(map(str, network.array)) or "1"
    count = system.mapping.port_count
    masters, reach = (
        (f"{count} AXI4 masters", "reach") if count > 1 else ("an AXI4 master", "reaches")
    )
    lines = [
        f"The top module: {pes} PEs with {counted(network.multipliers, 'multiplier')}, "
        f"in {system.mapping.format}.",
        f"An AXI4-Lite slave holds its registers, and {masters} of {system.mapping.bus} bits "
        f"{reach} memory. It computes",
        *(f"  {equation.text}" for equation in system.equations),
    ]
    return Datasheet("top", "", lines)


def _census(top: Netlist, placed: Mapping[str, Netlist]) -> Counter[str]:
    """The `bits` in memories and registers, and the `multipliers`, through the hierarchy."""

    @cache
    def count(netlist: Netlist) -> Counter[str]:
        total = Counter(
            bits=sum(memory.width * len(memory.init) for memory in netlist.memories.values())
            + sum(word.width for word in netlist.words if word.kind in CLOCKED),
            multipliers=sum(w.kind is Kind.OPERATOR and w.label == "*" for w in netlist.words),
        )
        for instance in netlist.instances.values():
            total.update(count(placed[instance.module]))
        return total

    return count(top)
