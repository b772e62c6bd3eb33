"""Writes a network, or several that share their units, as Verilog."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache

from amaranth import ClockDomain, Signal
from amaranth.lib import wiring

from cosmotron.ir.network import Network
from cosmotron.ops.cost import Dots
from cosmotron.ops.pairing import DspBits
from cosmotron.plan.command_list import ListFormat
from cosmotron.plan.sharing import Binding, pooled_plans
from cosmotron.rtl.sharing.top import SharedAccelerator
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
    name = network.system.name
    rtl = _emit(lambda: Accelerator(network), name, _datasheet(network), prefix, available)
    pools = [(pool.dots, pool.copies) for pool in network.pools]
    others = rtl.other_multipliers - network.multipliers + _pairs(pools, network.dsp)
    return replace(rtl, other_multipliers=others, channels=[c.name for c in network.channels])


def emit_shared_rtl(
    name: str, binding: Binding, list_format: ListFormat, prefix: str, available: Available
) -> Rtl:
    """Likewise, for an accelerator of several kernels."""
    networks = binding.networks
    lines = [
        f"The top module: {counted(len(networks), 'kernel')} on "
        f"{counted(binding.multipliers, 'multiplier')}. It runs a list of commands from memory.",
        *(f"Kernel {number} is {kernel}." for number, kernel in enumerate(networks)),
    ]
    sheet, dsp = Datasheet("top", "", lines), next(iter(networks.values())).dsp
    rtl = _emit(lambda: SharedAccelerator(binding, list_format), name, sheet, prefix, available)
    pools = [
        (pooled_plans(u.processes)[0].dots, 1) for u in binding.units if u.kind == "multipliers"
    ]
    return replace(
        rtl,
        other_multipliers=rtl.other_multipliers - binding.multipliers + _pairs(pools, dsp),
        channels=[f"{kernel}.{c.name}" for kernel, n in networks.items() for c in n.channels],
    )


def _emit(
    shell: Callable[[], wiring.Component],
    top: str,
    sheet: Datasheet,
    prefix: str | None,
    available: Available | None,
) -> Rtl:
    """With every multiplier counted as another, and no channels."""
    library = Library(prefix or top)
    with library.collecting():
        netlist = _top_netlist(shell())
        names = library.names()
        modules = {top: netlist} | library.modules(names)
        requests = choose_requests(top, modules, names, available or Available())
        text = sheet.header() + print_module(top, netlist, names, requests[top])
        files = {f"{top}.v": text} | library.files(names, requests)
    counts = _census(netlist, library.netlists)
    return Rtl(files, top, -(-counts["bits"] // 8), counts["multipliers"], [])


def _pairs(pools: list[tuple[Dots, int]], dsp: DspBits | None) -> int:
    """How many multipliers of the Verilog give two products."""
    return sum(dots.multipliers * copies for dots, copies in pools if dots.is_paired(dsp)) // 2


def _top_netlist(shell: wiring.Component) -> Netlist:
    domain, reset_n = ClockDomain("sync"), Signal(name="ap_rst_n")
    m = shell.elaborate(None)
    m.d.comb += domain.rst.eq(~reset_n)
    netlist = netlist_of(shell, m, domain, {"ap_clk": domain.clk, "ap_rst_n": reset_n})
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
