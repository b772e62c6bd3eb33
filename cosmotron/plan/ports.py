"""Decides which AXI masters serve each tensor. All of them see one address space.

A loader that is spread deals its bursts to several masters in turn. Its lines may then be several
bus words wide, where the scheduler found that the array takes more than a word a cycle.
"""

import math
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from cosmotron.ir.network import Network, Process
from cosmotron.ir.system import System
from cosmotron.ops.operation import Load, Store

TABLE_PORT = 0
"""The master that reads the tables of a spec with views."""

_USUAL_TRIPS = 64
"""Stands for a run-time size when traffic is compared, since one build serves all sizes."""


class MemoryPort(NamedTuple):
    name: str
    tensors: tuple[str, ...]


def port_name(number: int) -> str:
    return f"m_axi_gmem{number or ''}"


def plan_ports(network: Network) -> list[MemoryPort]:
    system, dealt = network.system, _dealt(network)
    serving = {name: set[int]() for name in system.memory}
    for process in _transfers(network):
        serving[_tensor(system, process)].update(_ports(system, process, dealt))
    return [
        MemoryPort(
            port_name(n), tuple(name for name in serving if n in (serving[name] or {TABLE_PORT}))
        )
        for n in range(system.mapping.port_count)
    ]


def ports_of(network: Network, process: Process) -> tuple[int, ...]:
    """The masters of a loader or a storer."""
    return _ports(network.system, process, _dealt(network))


def line_words(system: System, process: Process) -> int:
    """The bus words in a line of a loader or a storer."""
    if not (process.output and _can_spread(system, process)):
        return 1
    return max(
        process.output.lanes * process.output.tile.format.stored_bits // system.mapping.bus, 1
    )


def _ports(system: System, process: Process, dealt: Mapping[str, list[int]]) -> tuple[int, ...]:
    assert isinstance(process.operation, Load | Store)
    if isinstance(named := system.mapping.ports, Mapping):
        return (named.get(process.operation.tensor, 0),)
    ports = dealt.get(_tensor(system, process), [0])
    return tuple(ports if _can_spread(system, process) else ports[:1])


def _dealt(network: Network) -> dict[str, list[int]]:
    """The ports of each tensor, where the mapping gives only their number and that is over 1."""
    system, count = network.system, network.system.mapping.port_count
    if count == 1 or isinstance(system.mapping.ports, Mapping):
        return {}
    transfers, traffic = _transfers(network), Counter[str]()
    for process in transfers:
        traffic[_tensor(system, process)] += _traffic(system, process)
    wide = (_tensor(system, p) for p in transfers if line_words(system, p) > 1)
    dealt = {name: list(range(count)) for name in wide}
    # The busiest tensor first, each to the port with the least traffic so far.
    loads = [0] * count
    for name, words in traffic.most_common():
        if name not in dealt:
            dealt[name] = [least := loads.index(min(loads))]
            loads[least] += words
    # A port that is left over helps the input with the most traffic for each of its ports.
    inputs = dict.fromkeys(_tensor(system, p) for p in transfers if _can_spread(system, p))
    for spare in sorted(set(range(count)).difference(*dealt.values())) if inputs else ():
        dealt[max(inputs, key=lambda name: traffic[name] / len(dealt[name]))].append(spare)
    return dealt


def _transfers(network: Network) -> list[Process]:
    return [p for p in network.processes if isinstance(p.operation, Load | Store)]


def _tensor(system: System, process: Process) -> str:
    """The tensor in memory whose tiles a process moves, perhaps through a view."""
    assert isinstance(process.operation, Load | Store)
    view = system.rounds.views.get(process.operation.tensor) if system.rounds else None
    return view.tensor if view else process.operation.tensor


def _can_spread(system: System, process: Process) -> bool:
    return isinstance(process.operation, Load) and system.can_spread(process.operation.tensor)


def _traffic(system: System, process: Process) -> int:
    """Roughly, the bus words that a process moves."""
    tile = (process.output or process.inputs[0]).tile
    words = tile.rows * math.ceil(tile.cols * tile.format.stored_bits / system.mapping.bus)
    return words * math.prod(min(loop.maximum + 1, _USUAL_TRIPS) for loop in process.nest.loops)
