"""Chooses the mappings of several kernels, so that all run on one set of multipliers.

The kernel with the most work chooses the pools. The others then choose how to use them.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from cosmotron.errors import CosmotronError
from cosmotron.evaluate.demand import useful_macs
from cosmotron.ir.network import Network
from cosmotron.ir.system import System
from cosmotron.lang.load import with_mapping
from cosmotron.lang.units import GROUPS
from cosmotron.ops.operation import Matmul
from cosmotron.performance.area import resources, shared_resources
from cosmotron.performance.clock import period
from cosmotron.plan.devices import device_of
from cosmotron.plan.kernel_set import KernelSet
from cosmotron.progress import announce
from cosmotron.schedule import build_network
from cosmotron.tuning.budget import Budget
from cosmotron.tuning.choosing import DEFAULT_MULTIPLIERS, chosen_within, usual_budget
from cosmotron.tuning.joint_keys import CHOSEN, on_common_pools, opened_together
from cosmotron.tuning.probe import with_large_tiles
from cosmotron.tuning.sampling import sample
from cosmotron.tuning.score import Rest, size, widest
from cosmotron.tuning.trials import NothingFits
from cosmotron.tuning.trimming import estimated_cycles, trimmed
from cosmotron.tuning.workload import Layer

DEFAULT_NAME = "accelerator"

_MULTIPLIERS_A_LANE, _FEWEST_MULTIPLIERS_A_LANE = 64, 4
"""For a kernel without `@`: where nothing says how much it runs, and where a workload does."""

_ROOM_WITH_PRODUCTS, _ROOM_WITHOUT, _LEADERS_LOGIC = 0.7, 0.25, 0.8
"""A kernel's share of the storage, and the leader's of the logic. The others use much of it too."""

_A_JOB = Rest(size=650_000, area_weight=1)
"""A job's cost is its time on a board, whose fixed price is that of so many LUTs."""

_LUTS_A_FOLLOWERS_PE = 20_000
"""About what a kernel's operand buffers, queues and control add for each further pool."""

_WORTH_A_SHORTER_GROUP = 1.03


def map_together(
    systems: Sequence[System],
    multipliers: int | None = None,
    on_chip_bytes: int | None = None,
    device: str | Path | None = None,
    name: str = DEFAULT_NAME,
    work: Mapping[str, int] | None = None,
    workloads: Mapping[str, Sequence[Layer]] | None = None,
) -> KernelSet:
    """A spec's own placement gives way. Its formats, limits and the options' keys stay.

    With `work`, the multiply-accumulates of each kernel in a whole job, kernels may multiply in
    different formats. Each family of formats then gets its own part of the multipliers. A kernel
    that has an entry in `workloads` is mapped for those sizes, and not for its own.
    """
    budget = usual_budget(device, multipliers, on_chip_bytes)
    may_grow = device is None and on_chip_bytes is None
    opened, workloads = opened_together(systems), workloads or {}
    if workloads:
        budget = replace(budget, rest=_A_JOB)
        workloads = {name: sample(layers) for name, layers in workloads.items()}
    chooser = _Chooser(name, opened, budget, may_grow, work, workloads)
    if len(chooser.families) > 1 and not work:
        raise _different_formats(chooser.families[0][0], chooser.families[1][0])
    firm, most = replace(budget, storage_bytes=math.inf) if may_grow else budget, budget.multipliers
    given = {s.name: s.document["mapping"].keys() for s in opened if s.mapping.is_open}
    while True:
        found = trimmed(chooser.on_multipliers(most), given, budget, firm, workloads)
        used = asdict(shared_resources(found.binding))
        if firm.load(used) <= 1 or not given:
            return found
        most = min(most, found.multipliers or DEFAULT_MULTIPLIERS) * 3 // 4
        if not most:
            cause = f"These kernels do not fit together. The nearest takes {firm.excess(used)}."
            raise NothingFits(cause, remedy="Raise the budget, or lower `bus`.")


class _Chooser:
    def __init__(
        self,
        name: str,
        systems: list[System],
        budget: Budget,
        may_grow: bool,
        work: Mapping[str, int] | None,
        workloads: Mapping[str, Sequence[Layer]],
    ) -> None:
        self.name, self.systems, self.budget, self.may_grow = name, systems, budget, may_grow
        self.sized = {system.name: with_large_tiles(system.one_round) for system in systems}
        self.work = work or {name: useful_macs(system) for name, system in self.sized.items()}
        self.workloads = workloads
        self.families: list[list[System]] = []
        """The kernels that can share multipliers, each time with their leader first."""
        for system in sorted(systems, key=lambda s: (-len(_kinds(s)), -self.work[s.name])):
            able = (family for family in self.families if _kinds(system) <= _kinds(family[0]))
            if family := next(able, None):
                family.append(system)
            else:
                self.families.append([system])
        self._ports: dict[str, Any] = {}
        """The bus and the ports of the first choice, which a device may leave open."""
        self._leader = budget.rest
        """What the kernel with the most work weighs, as the others choose."""

    def on_multipliers(self, left: float) -> KernelSet:
        """Time is least where a family's multipliers follow the root of its work."""
        kernels: dict[str, System] = {}
        weights = [math.sqrt(sum(self.work[s.name] for s in f) + 1) for f in self.families]
        for number, family in reversed(list(enumerate(self.families))):
            share = weights[number] / sum(weights[: number + 1])
            found = self._on_one_set(family, _nearest_power(left * share) if number else left)
            kernels |= found
            left -= KernelSet(self.name, found).multipliers if number else 0
        return KernelSet(self.name, {system.name: kernels[system.name] for system in self.systems})

    def _on_one_set(self, family: Sequence[System], multipliers: float) -> dict[str, System]:
        leader, *others = family
        keys: dict[str, Any] = {}
        if leader.factors:
            keys["group"] = _group([(self.sized[s.name], self.work[s.name]) for s in family])
        first = self._mapped(leader, keys, multipliers)
        if not (pools := build_network(first).pools):
            return {each.name: self._mapped(each, {}, multipliers) for each in family}
        dots = max((pool.dots for pool in pools), key=lambda dots: dots.multipliers)
        shape = {"multipliers": dots.multipliers, "group": dots.group}
        pooled = sum(dots.multipliers * pool.copies for pool in pools)
        kernels = {leader.name: on_common_pools(first, shape)}
        for system in others:
            most = pooled if system.factors else self._lanes(system, pooled)
            kernels[system.name] = self._mapped(system, shape if system.factors else {}, most)
        return kernels

    def _lanes(self, system: System, multipliers: int) -> int:
        """The most for a kernel without `@`."""
        each = _FEWEST_MULTIPLIERS_A_LANE if system.name in self.workloads else _MULTIPLIERS_A_LANE
        return max(multipliers // each, 1)

    def _mapped(self, system: System, keys: Mapping[str, Any], multipliers: float) -> System:
        # Merging indices would fix sizes that commands set.
        system = with_mapping(system, {**keys, **self._ports, "share": True, "merge": []}, CHOSEN)
        layers = self.workloads.get(system.name, ())
        if system.mapping.is_open:
            announce(f"Choosing a mapping for {system.name}")
            share = replace(self._share(system), multipliers=multipliers)
            try:
                system = chosen_within(system, share, CHOSEN, self.may_grow, layers)
            except NothingFits:  # Much of what it needs will be shared.
                whole = replace(self.budget, multipliers=multipliers, rest=share.rest)
                system = chosen_within(system, whole, CHOSEN, self.may_grow, layers)
        self._ports = {"bus": system.mapping.bus, "ports": system.mapping.ports}
        if layers and system.name == self.families[0][0].name:
            self._leader = self._as_rest(build_network(system), layers)
        awaits_shape = system.factors and "multipliers" not in keys
        return system if awaits_shape else on_common_pools(system, keys)

    def _share(self, system: System) -> Budget:
        if len(self.systems) == 1:
            return self.budget
        is_in_job, rest, logic = system.name in self.workloads, self.budget.rest, 1.0
        if system.name == self.families[0][0].name:
            followers = sum(s.name in self.workloads for s in self.families[0][1:] if s.factors)
            rest = rest._replace(size_a_pe=followers * _LUTS_A_FOLLOWERS_PE)
            logic = _LEADERS_LOGIC if system.factors else 1
        elif is_in_job and not system.factors:
            # A product is not slowed to save multipliers, since those are there already.
            rest = self._leader
        room = _ROOM_WITH_PRODUCTS if system.factors or is_in_job else _ROOM_WITHOUT
        return replace(self.budget.share(logic, room), rest=rest)

    def _as_rest(self, network: Network, layers: Sequence[Layer]) -> Rest:
        area = resources(network)
        clock = period(widest(network), network.pes, area, device_of(network.system))
        cycles, rest = estimated_cycles(network, layers), self.budget.rest
        return rest._replace(cycles=cycles, size=rest.size + size(area), period=float(clock))


def _kinds(system: System) -> set[object]:
    return {factors.family for factors in system.factors}


def _nearest_power(count: float) -> float:
    return 1 << round(math.log2(max(count, 1))) if math.isfinite(count) else count


def _different_formats(one: System, other: System) -> CosmotronError:
    ours, theirs = (" and ".join(f"{f.a} by {f.b}" for f in s.factors) for s in (one, other))
    return CosmotronError(
        f"{other.name} multiplies {theirs} and {one.name} {ours}, so they cannot share "
        "multipliers: those are built for integers, for one MX pair or for one float format.",
        other.mapping.origins.get("format", other.position),
        "Give both the same operands, as with --format, or generate two accelerators.",
    )


def _group(work: Sequence[tuple[System, int]]) -> int:
    """The longest that leaves few multipliers idle, given each kernel's multiply-accumulates."""

    def cycles(group: int) -> float:
        total = 0.0
        for system, macs in work:
            padding = [math.ceil(terms / group) * group / terms for terms in _contractions(system)]
            total += macs * sum(padding) / max(len(padding), 1)
        return total

    least = min(map(cycles, GROUPS))
    return next(group for group in GROUPS if cycles(group) <= least * _WORTH_A_SHORTER_GROUP)


def _contractions(system: System) -> Iterator[int]:
    for part in system.expressions():
        if isinstance(part.operation, Matmul):
            left = part.operands[0].type
            yield left.rows if part.operation.transpose_a else left.cols
