"""Decides which AXI master serves each tensor."""

from typing import NamedTuple

from cosmotron.ir.network import Network

FIRST_PORT = "m_axi_gmem"


class MemoryPort(NamedTuple):
    name: str
    tensors: tuple[str, ...]


def plan_ports(network: Network) -> list[MemoryPort]:
    return [MemoryPort(FIRST_PORT, tuple(network.system.memory))]
