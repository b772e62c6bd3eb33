"""How a design's AXI masters meet the interconnect and the memory of an AMD board."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

from cosmotron.plan.command_list import LIST
from cosmotron.plan.devices import Device
from cosmotron.plan.geometry import PAGE_BYTES
from cosmotron.project.host import HostArray
from cosmotron.rtl.dma.bus import READS_IN_FLIGHT, WRITES_IN_FLIGHT

Ports = Sequence[Mapping[str, Any]]
"""The report's `memory_ports`."""

ZYNQ_PORT_BITS = 128
_ZYNQ_PORTS = (0, 1, 3, 2)
"""HP2 comes last, since it shares a port of the DDR controller with HP1."""

_LONGEST_AXI_BURST = 256


def bus_parameters(bus_bits: int) -> dict[str, int]:
    """What Vivado's interconnect needs to know of a master."""
    return {
        "NUM_READ_OUTSTANDING": READS_IN_FLIGHT,
        "NUM_WRITE_OUTSTANDING": WRITES_IN_FLIGHT,
        "MAX_BURST_LENGTH": min(_LONGEST_AXI_BURST, 8 * PAGE_BYTES // bus_bits),
        "SUPPORTS_NARROW_BURST": 0,
    }


def port_of_addresses(ports: Ports, arrays: Sequence[HostArray]) -> dict[str, str]:
    """For each address register, a master that reaches its array."""
    holder = {tensor: port for port in reversed(ports) for tensor in port["tensors"]}
    found = {array.address: holder.get(array.tensor, ports[0])["name"] for array in arrays}
    return found or {f"address_{LIST}": holder[LIST]["name"]}


def zynq_ports(ports: Ports) -> dict[int, list[str]]:
    """The masters on each high-performance port of a Zynq UltraScale+ that gets any."""
    names = [port["name"] for port in ports]
    return {hp: names[n :: len(_ZYNQ_PORTS)] for n, hp in enumerate(_ZYNQ_PORTS[: len(names)])}


def memory_banks(ports: Ports, device: Device, in_one_buffer: bool = False) -> dict[str, str]:
    """The bank of each master. A buffer lies in one bank, so masters that share one go together."""
    if in_one_buffer:
        return {port["name"]: bank for bank in list(device.banks)[:1] for port in ports}
    groups: list[list[Mapping[str, Any]]] = []
    for port in ports:
        tensors = set(port["tensors"])
        sharing = [g for g in groups if any(tensors & set(other["tensors"]) for other in g)]
        joined = [*(other for group in sharing for other in group), port]
        groups = [*(group for group in groups if group not in sharing), joined]
    taken = zip(groups, cycle(device.banks), strict=False)
    return {port["name"]: bank for group, bank in taken for port in group}
