"""The kernels of one accelerator."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.ir.network import Network
from cosmotron.ir.system import System
from cosmotron.plan.command_list import ListFormat
from cosmotron.plan.devices import for_family
from cosmotron.plan.registers import register_map
from cosmotron.plan.sharing import Binding, bind
from cosmotron.schedule import build_network


@dataclass(frozen=True)
class KernelSet:
    """Mapped systems with one bus, one device and one shape of multiplier pool."""

    name: str
    kernels: Mapping[str, System]

    @property
    def first(self) -> System:
        """It answers for the keys that all have in common."""
        return next(iter(self.kernels.values()))

    @cached_property
    def networks(self) -> dict[str, Network]:
        return {name: build_network(system) for name, system in self.kernels.items()}

    @cached_property
    def list_format(self) -> ListFormat:
        return ListFormat({name: register_map(n) for name, n in self.networks.items()})

    @cached_property
    def binding(self) -> Binding:
        return bind(self.networks)

    @property
    def multipliers(self) -> int:
        return self.binding.multipliers

    @property
    def pes(self) -> int:
        """The most that work at once."""
        return max(network.pes for network in self.networks.values())

    def kernel(self, name: str, given_at: Position) -> System:
        if name not in self.kernels:
            raise CosmotronError(f"Unknown kernel '{name}'.", given_at, suggest(name, self.kernels))
        return self.kernels[name]


def systems_of(subject: System | KernelSet) -> list[System]:
    return [subject] if isinstance(subject, System) else list(subject.kernels.values())


def for_any_family(subject: System | KernelSet, family: str | None) -> System | KernelSet:
    """`devices.for_family`, of one kernel or of all."""
    if isinstance(subject, System):
        return for_family(subject, family)
    return replace(subject, kernels={n: for_family(s, family) for n, s in subject.kernels.items()})
