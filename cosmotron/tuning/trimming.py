"""Adjusts the kernels of an accelerator, key by key, while that makes the whole better.

Each kernel chose its mapping alone. Only the whole shows what its shared units cost.
"""

import itertools
import math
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

_PAST_A_LIMIT = 2
"""The power of an excess by which it counts as time."""
_UNCOUNTED_STORAGE = 1.02
"""The area model leaves out the dispatcher and each kernel's arguments."""
_SLOWDOWNS = (1.01, 1.04, math.inf)
"""The most that a step towards a limit may cost, in each pass. Cheap steps may make it needless."""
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

    `firm` has the limits that the user set. No time is given up for the others unless they are
    then met. Without workloads nothing says what a kernel's time is worth, so they are only
    trimmed to fit.
    """

    def within(limits: Budget) -> _Whole:
        whole = _Whole(found, limits, workloads)
        for slowdown in _SLOWDOWNS:
            for key, name in itertools.product(_KEYS, (n for n in given if n in whole.layers)):
                announce(f"Trimming `{key}` of {name}")
                whole.trim(name, key, given[name], slowdown)
            if whole.fits:
                break
        return whole

    def search() -> dict[str, Any]:
        whole = within(budget)
        is_in_vain = workloads and not whole.fits and firm.limits.keys() != budget.limits.keys()
        return (within(firm) if is_in_vain else whole).changes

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
        self, found: KernelSet, budget: Budget, workloads: Mapping[str, Sequence[Layer]]
    ) -> None:
        self.budget, self.networks = budget, dict(found.networks)
        self.layers = workloads or {name: [Layer(name, {})] for name in found.kernels}
        self.cycles = {
            n: estimated_cycles(self.networks[n], each) for n, each in self.layers.items()
        }
        self.worth = {name: 1 if workloads else 1 / self.cycles[name] for name in self.cycles}
        """Of a cycle."""
        self.is_job = bool(workloads)
        self.area = shared_resources(found.binding)
        self.changes: dict[str, Any] = {}

    @property
    def fits(self) -> bool:
        return self.budget.load(asdict(self.area)) <= 1

    def trim(self, name: str, key: str, given: Collection[str], slowdown: float) -> None:
        """Moves a key for as long as that pays."""
        while any(
            self._took(name, keys, math.inf if self.fits else slowdown)
            for keys in _moves(self.networks[name], key, self.fits)
            if keys.keys().isdisjoint(given)
        ):
            pass

    def _took(self, name: str, keys: Mapping[str, Any], most_slowdown: float) -> bool:
        try:
            network = build_network(_changed(self.networks[name].system, keys))
        except CosmotronError:
            return False
        networks = self.networks | {name: network}
        area = shared_resources(bind(networks))
        price, before = self._price(area), self._price(self.area)
        if price > _LEAST_GAIN * before and not (self.is_job and "lanes" in keys):
            return False
        cycles = self.cycles | {name: estimated_cycles(network, self.layers[name])}
        slowdown = self._time(cycles) / self._time(self.cycles)
        if slowdown > most_slowdown or price * slowdown > _LEAST_GAIN * before:
            return False
        self.networks, self.cycles, self.area = networks, cycles, area
        self.changes[name] = layered(self.changes.get(name, {}), keys)
        return True

    def _time(self, cycles: Mapping[str, int]) -> float:
        return sum(count * self.worth[name] for name, count in cycles.items())

    def _price(self, area: Resources) -> float:
        """What an area multiplies the time by."""
        price = (size(area) + self.budget.rest.size) ** self.budget.rest.area_weight
        for key, most in self.budget.limits.items():
            price *= max(getattr(area, key) / most, 1) ** _PAST_A_LIMIT
        return float(price)


def _changed(system: System, keys: Mapping[str, Any]) -> System:
    return with_mapping(system, keys, CHOSEN, over=True)


def _moves(network: Network, key: str, fits: bool) -> Iterator[dict[str, Any]]:
    mapping = network.system.mapping
    if key == "block":
        yield from ({key: {index: -(-n // 2)}} for index, n in network.block.items() if n > 1)
    elif key == "panel_lines":
        lines = mapping.panel_lines or 2 * BLOCK_RAM_DEPTH
        yield from ({key: n} for n in (lines // 2, lines // 4) if n >= _FEWEST_PANEL_LINES)
    elif key == "tile":
        free = [network.system.sizes[name] for name in free_tiles(network.system)]
        if _columns(network.system) in free:
            yield from _longer_rows(network)
        if network.pools and not fits:
            yield from ({key: {size.name: size.tile // 2}} for size in free if size.tile % 2 == 0)
    elif key == "lanes":
        yield from _other_lanes(network)
    elif mapping.operand_rate > 1 and network.pools:
        yield {key: mapping.operand_rate // 2}


def _columns(system: System) -> Size:
    return system.sizes[system.outputs[0].shape[-1]]


def _longer_rows(network: Network) -> Iterator[dict[str, Any]]:
    system, columns = network.system, _columns(network.system)
    if network.step_cycles == 1:
        # With two cycles a tile, a kernel can use the DMA engines of the others.
        yield {"tile": {columns.name: 2 * columns.tile}}
    line = system.mapping.bus // min(tensor.format.stored_bits for tensor in system.inputs)
    if columns.tile < line and not network.pools:
        # Tiles that share lines need a panel, which doubles the RAM of an engine that they share.
        yield {"tile": {columns.name: line}, "panel_lines": _FEWEST_PANEL_LINES}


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
