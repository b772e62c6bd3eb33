"""Adjusts the kernels of an accelerator, key by key, while that makes the whole better.

Each kernel chose its mapping alone. Only the whole shows what its shared units cost.
"""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from cosmotron.errors import CosmotronError
from cosmotron.ir.network import Network
from cosmotron.ir.system import Size, System
from cosmotron.lang.load import with_mapping
from cosmotron.performance.area import Resources, shared_resources
from cosmotron.performance.estimation import estimate
from cosmotron.plan.geometry import BLOCK_RAM_DEPTH
from cosmotron.plan.kernel_set import KernelSet
from cosmotron.plan.sharing import bind
from cosmotron.progress import announce
from cosmotron.schedule import build_network
from cosmotron.schedule.rate_match import drain_lanes
from cosmotron.tuning.budget import Budget
from cosmotron.tuning.choosing import remembered
from cosmotron.tuning.joint_keys import CHOSEN
from cosmotron.tuning.probe import free_tiles, layered
from cosmotron.tuning.score import size
from cosmotron.tuning.tuner import own_machine
from cosmotron.tuning.workload import Layer

_PAST_A_LIMIT, _PAST_A_DEFAULT = 2, 0.1
"""The powers of an excess by which it counts as time."""
_UNCOUNTED_STORAGE = 1.04
"""The area model leaves out the launcher and the rows that reductions hold."""
_LEAST_GAIN = 0.9998
_FEWEST_PANEL_LINES = 64
_KEYS = ("panel_lines", "block", "operand_rate", "tile", "lanes")
"""Those that cost the least time come first."""


def trimmed(
    found: KernelSet,
    given: Mapping[str, Collection[str]],
    budget: Budget,
    firm: Budget,
    workloads: Mapping[str, Sequence[Layer]],
) -> KernelSet:
    """`given` has the kernels that may change, each with the keys that may not.

    `firm` has the limits that the user set. Without workloads nothing says what a kernel's time
    is worth, so they are only trimmed to fit.
    """

    def search() -> dict[str, Any]:
        whole = _Whole(found, budget, firm, workloads)
        for key, name in itertools.product(_KEYS, (n for n in given if n in whole.layers)):
            announce(f"Trimming `{key}` of {name}")
            whole.trim(name, key, given[name])
        return whole.changes

    budget = replace(budget, storage_bytes=budget.storage_bytes / _UNCOUNTED_STORAGE)
    if not workloads and budget.load(asdict(shared_resources(found.binding))) <= 1:
        return found
    documents = [system.document for system in found.kernels.values()]
    fixed = {name: sorted(keys) for name, keys in given.items()}
    machine = own_machine(found.first, budget)
    changes = remembered((documents, fixed, budget, firm, workloads, machine), search)
    kernels = {name: _changed(found.kernels[name], keys) for name, keys in changes.items()}
    return replace(found, kernels={**found.kernels, **kernels})


def estimated_cycles(network: Network, layers: Sequence[Layer]) -> int:
    machine = own_machine(network.system, Budget())
    return sum(estimate(network, each.sizes, machine).cycles * each.repeats for each in layers)


class _Whole:
    def __init__(
        self,
        found: KernelSet,
        budget: Budget,
        firm: Budget,
        workloads: Mapping[str, Sequence[Layer]],
    ) -> None:
        self.budget, self.firm, self.networks = budget, firm, dict(found.networks)
        self.layers = workloads or {name: [Layer(name, {})] for name in found.kernels}
        self.cycles = {
            n: estimated_cycles(self.networks[n], each) for n, each in self.layers.items()
        }
        self.worth = {name: 1 if workloads else 1 / self.cycles[name] for name in self.cycles}
        """Of a cycle."""
        self.is_job = bool(workloads)
        self.price = self._price(shared_resources(found.binding))
        self.changes: dict[str, Any] = {}

    def trim(self, name: str, key: str, given: Collection[str]) -> None:
        """Moves a key for as long as that pays."""
        while any(
            self._took(name, keys)
            for keys in _moves(self.networks[name], key)
            if keys.keys().isdisjoint(given)
        ):
            pass

    def _took(self, name: str, keys: Mapping[str, Any]) -> bool:
        try:
            network = build_network(_changed(self.networks[name].system, keys))
        except CosmotronError:
            return False
        networks = self.networks | {name: network}
        price = self._price(shared_resources(bind(networks)))
        if price > _LEAST_GAIN * self.price and not (self.is_job and "lanes" in keys):
            return False
        cycles = self.cycles | {name: estimated_cycles(network, self.layers[name])}
        if price * self._time(cycles) > _LEAST_GAIN * self.price * self._time(self.cycles):
            return False
        self.networks, self.cycles, self.price = networks, cycles, price
        self.changes[name] = layered(self.changes.get(name, {}), keys)
        return True

    def _time(self, cycles: Mapping[str, int]) -> float:
        return sum(count * self.worth[name] for name, count in cycles.items())

    def _price(self, area: Resources) -> float:
        """What an area multiplies the time by."""
        price = (size(area) + self.budget.rest.size) ** self.budget.rest.area_weight
        for key, most in self.budget.limits.items():
            power = _PAST_A_LIMIT if key in self.firm.limits or not self.is_job else _PAST_A_DEFAULT
            price *= max(getattr(area, key) / most, 1) ** power
        return float(price)


def _changed(system: System, keys: Mapping[str, Any]) -> System:
    return with_mapping(system, keys, CHOSEN, over=True)


def _moves(network: Network, key: str) -> Iterator[dict[str, Any]]:
    mapping = network.system.mapping
    if key == "block":
        yield from ({key: {index: -(-n // 2)}} for index, n in network.block.items() if n > 1)
    elif key == "panel_lines":
        lines = mapping.panel_lines or 2 * BLOCK_RAM_DEPTH
        yield from ({key: n} for n in (lines // 2, lines // 4) if n >= _FEWEST_PANEL_LINES)
    elif key == "tile":
        # With two cycles a tile, a kernel can use the DMA engines of the others.
        columns = _columns(network.system)
        if network.step_cycles == 1 and columns.name in free_tiles(network.system):
            yield {key: {columns.name: 2 * columns.tile}}
    elif key == "lanes":
        yield from _other_lanes(network)
    elif mapping.operand_rate > 1 and network.pools:
        yield {key: mapping.operand_rate // 2}


def _columns(system: System) -> Size:
    return system.sizes[system.outputs[0].shape[-1]]


def _other_lanes(network: Network) -> Iterator[dict[str, Any]]:
    system, lanes = network.system, network.system.mapping.lanes
    columns = _columns(system)
    if network.pools:
        # Short sums leave an epilogue more to do.
        yield {"lanes": 2 * max(lanes, drain_lanes(network.multipliers))}
    elif columns.tile > lanes:
        yield {"lanes": 2 * lanes}
    elif columns.tile < columns.value and columns.name in free_tiles(system):
        yield {"lanes": 2 * columns.tile, "tile": {columns.name: 2 * columns.tile}}
    if lanes > 1:
        yield {"lanes": lanes // 2}
