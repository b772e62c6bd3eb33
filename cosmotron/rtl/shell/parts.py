"""What the shell of one kernel and that of several have in common."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from amaranth import ClockDomain, ClockSignal, DomainRenamer, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from cosmotron.errors import CosmotronError
from cosmotron.formats.format import FP64
from cosmotron.ir.system import System
from cosmotron.ops.scales import scales_name
from cosmotron.plan.addressing import addressed_sizes, table_name
from cosmotron.plan.dma import Dma
from cosmotron.plan.ports import TABLE_PORT, port_name
from cosmotron.plan.registers import RegisterMap
from cosmotron.rtl.dma.bus import axi_master
from cosmotron.rtl.dma.master import Master
from cosmotron.rtl.dma.ports import array_ports
from cosmotron.rtl.dma.spreader import Spreader
from cosmotron.rtl.shell.control import Arguments, axi_lite_slave
from cosmotron.rtl.verilog.library import shared
from cosmotron.rtl.verilog.netlist import PROBE

Location = dict[str, list[Value | int]]
"""Where a tensor lies: the values of an engine's `tensor_members`, by their names."""


def shell_members(system: System, registers: RegisterMap) -> dict[str, wiring.Member]:
    """The ports of a design with this system's bus."""
    masters = map(port_name, range(system.mapping.port_count))
    return {
        "s_axi_control": Out(axi_lite_slave(registers.address_bits)),
        **dict.fromkeys(masters, Out(axi_master(system.mapping.bus))),
        "interrupt": Out(1),
    }


def check_has_hardware(system: System) -> None:
    if FP64 in (system.mapping.format, *(t.format for t in system.tensors.values())):
        raise CosmotronError(
            "fp64 has no hardware",
            system.mapping.origins.get("format", system.position),
            "Choose fp32, bf16 or fp16, or run on the reference.",
        )


def held_in_reset(m: Module, name: str, held: Value) -> str:
    """Adds a domain. Its reset reaches very many flip-flops, so it comes from a register."""
    domain, reset = ClockDomain(name, local=True), Signal(init=1, name=f"{name}_reset")
    m.d.sync += reset.eq(held)
    m.d.comb += domain.clk.eq(ClockSignal()), domain.rst.eq(reset)
    m.domains += domain
    return name


def add_probes(m: Module, probes: Mapping[str, Value]) -> None:
    """Signals that only simulations read."""
    for name, value in probes.items():
        m.d.comb += Signal(len(value), name=name, attrs={PROBE: 1}).eq(value)


def location_of(system: System, tensor: str, arguments: Arguments) -> Location:
    lengths: dict[str, Value | int] = {name: size.value for name, size in system.sizes.items()}
    lengths |= arguments.symbols | arguments.extents
    location: Location = {"extents": [lengths[size] for size in addressed_sizes(system, tensor)]}
    for prefix, array in (("", tensor), ("scale_", scales_name(tensor))):
        if array in arguments.addresses:
            location[f"{prefix}address"] = [arguments.addresses[array]]
            location[f"{prefix}strides"] = list(arguments.strides[array])
    if table_name(tensor) in arguments.addresses:
        location["table_address"] = [arguments.addresses[table_name(tensor)]]
    return location


def location_ports(owner: object, name: str) -> list[Signal]:
    ports = getattr(owner, name)
    return list(ports) if isinstance(ports, list) else [ports]


def locate(m: Module, owner: object, location: Location) -> None:
    for name, values in location.items():
        pairs = zip(location_ports(owner, name), values, strict=True)
        m.d.comb += [port.eq(value) for port, value in pairs]


class Client(NamedTuple):
    """A port with a `read_port` or `write_port` signature, and the master that serves it."""

    master: int
    port: wiring.PureInterface


def masters_of(dma: Dma, masters: Sequence[int]) -> list[int]:
    """The master of each of an engine's clients, given those of its tensor."""
    return [*masters] * len(dma.arrays) + [TABLE_PORT] * bool(dma.pages)


def clients_of(
    m: Module,
    name: str,
    engine: wiring.Component | wiring.PureInterface,
    dma: Dma,
    masters: Sequence[int],
    domain: str = "sync",
) -> list[Client]:
    """Those of an engine, behind a spreader if it has several masters."""
    buses = [bus for _, bus in array_ports(engine, dma)]
    if dma.spread:
        spreader = shared(Spreader, dma.spread)
        m.submodules[f"{name}_spreader"] = DomainRenamer(domain)(spreader)
        wiring.connect(m, buses[0], spreader.loader)
        buses = list(spreader.ports)
    return [Client(*pair) for pair in zip(masters_of(dma, masters), buses, strict=True)]


def place_masters(
    m: Module, top: wiring.Component, system: System, clients: Sequence[Client]
) -> list[Master]:
    masters = []
    for number in range(system.mapping.port_count):
        own = [client.port for client in clients if client.master == number]
        readers = [port for port in own if hasattr(port, "line_valid")]
        writers = [port for port in own if not hasattr(port, "line_valid")]
        master = shared(Master, system.mapping.bus, len(readers), len(writers))
        m.submodules[f"master{number or ''}"] = master
        for port, served in zip(readers + writers, [*master.readers, *master.writers], strict=True):
            wiring.connect(m, port, served)
        wiring.connect(m, master.axi, wiring.flipped(getattr(top, port_name(number))))
        masters.append(master)
    return masters
