"""Chooses the mappings of several kernels, so that all run on one set of multipliers.

The kernel with the most work chooses the pools. The others then choose how to use them.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from cosmotron.errors import CosmotronError
from cosmotron.evaluate.demand import useful_macs
from cosmotron.ir.network import Network
from cosmotron.ir.system import System
from cosmotron.lang.load import with_mapping
from cosmotron.lang.units import GROUPS
from cosmotron.ops.operation import Matmul
from cosmotron.performance.area import resources, shared_resources
from cosmotron.performance.estimation import estimate
from cosmotron.plan.kernel_set import KernelSet
from cosmotron.progress import announce
from cosmotron.schedule import build_network
from cosmotron.tuning.budget import Budget
from cosmotron.tuning.choosing import DEFAULT_MULTIPLIERS, chosen_within, usual_budget
from cosmotron.tuning.joint_keys import CHOSEN, on_common_pools, opened_together
from cosmotron.tuning.probe import with_large_tiles
from cosmotron.tuning.trials import NothingFits
from cosmotron.tuning.workload import Layer

DEFAULT_NAME = "accelerator"

_MULTIPLIERS_A_LANE, _FEWEST_MULTIPLIERS_A_LANE = 64, 4
"""For a kernel without `@`: where nothing says how much it runs, and where it runs a lot."""

_ROOM_WITH_PRODUCTS, _ROOM_WITHOUT = 0.7, 0.25
"""A kernel's share of the storage, and the leader's of the logic. The others use much of it too."""

_WORTH_A_SHORTER_GROUP = 1.03
_WORTH_MORE_STORAGE = 1.01
"""A slowdown past this keeps a kernel from giving up storage, unless the user has set a limit."""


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
    chooser = _Chooser(name, opened_together(systems), budget, may_grow, work, workloads or {})
    if len(chooser.families) > 1 and not work:
        raise _different_formats(chooser.families[0][0], chooser.families[1][0])
    firm, most = replace(budget, storage_bytes=math.inf) if may_grow else budget, budget.multipliers
    while True:
        found = chooser.slimmed(chooser.on_multipliers(most))
        used = asdict(shared_resources(found.binding))
        if firm.load(used) <= 1 or not chooser.asked:
            return found
        most = min(most, found.multipliers or DEFAULT_MULTIPLIERS) * 3 // 4
        if not most:
            cause = f"These kernels do not fit together. The nearest takes {firm.excess(used)}."
            raise NothingFits(cause, remedy="Raise the budget, or lower `bus`.")


class _Question(NamedTuple):
    """What the search for one kernel's mapping is given."""

    system: System
    keys: Mapping[str, Any]
    budget: Budget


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
        self.asked: dict[str, _Question] = {}
        self._ports: dict[str, Any] = {}
        """The bus and the ports of the first choice, which a device may leave open."""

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

    def slimmed(self, found: KernelSet) -> KernelSet:
        """While the whole has too much storage, its largest kernels choose again with less."""
        own = {name: resources(found.networks[name]) for name in self.asked}
        for name in sorted(own, key=lambda name: -own[name].storage_bytes):
            used, (system, keys, budget) = shared_resources(found.binding), self.asked[name]
            less: dict[str, Any] = {}
            for key in ("storage_bytes", "block_rams"):
                if (excess := getattr(used, key) - getattr(self.budget, key)) > 0:
                    less[key] = max(getattr(own[name], key) - excess, getattr(own[name], key) * 0.6)
            if not less or own[name].storage_bytes < used.storage_bytes / 8:
                break
            with suppress(NothingFits):
                smaller = self._chosen(_Question(system, keys, replace(budget, **less)), False)
                other = replace(found, kernels={**found.kernels, name: smaller})
                now, then = (self._cycles(each.networks[name]) for each in (other, found))
                if not self.may_grow or now <= then * _WORTH_MORE_STORAGE:
                    found = other
        return found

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
        if leader.name in self.asked:
            self.asked[leader.name] = self._question(leader, shape, pooled)
        for system in others:
            most = pooled if system.factors else self._lanes(system, pooled)
            kernels[system.name] = self._mapped(system, shape if system.factors else {}, most)
        return kernels

    def _lanes(self, system: System, multipliers: int) -> float:
        """For a kernel without `@`: where the time that a lane saves is worth its logic."""
        if not (layers := self.workloads.get(system.name)):
            return max(multipliers // _MULTIPLIERS_A_LANE, 1)
        # A size that a tile takes whole has no index.
        axes = {*system.indices.values(), *(size for t in system.outputs for size in t.shape)}
        points = sum(
            each.repeats * math.prod(each.sizes.get(s, system.sizes[s].value) for s in axes)
            for each in layers
        )
        lanes = multipliers * math.sqrt(2 * points / max(sum(self.work.values()), 1))
        return _nearest_power(min(lanes, multipliers / _FEWEST_MULTIPLIERS_A_LANE))

    def _mapped(self, system: System, keys: Mapping[str, Any], multipliers: float) -> System:
        question = self._question(system, keys, multipliers)
        if system.mapping.is_open:
            self.asked[system.name] = question
        mapped = self._chosen(question, self.may_grow)
        self._ports = {"bus": mapped.mapping.bus, "ports": mapped.mapping.ports}
        return mapped

    def _question(self, system: System, keys: Mapping[str, Any], multipliers: float) -> _Question:
        room = _ROOM_WITH_PRODUCTS if system.factors else _ROOM_WITHOUT
        logic = room if system is self.families[0][0] and system.factors else 1
        share = self.budget.share(logic, room) if len(self.systems) > 1 else self.budget
        return _Question(system, {**keys, **self._ports}, replace(share, multipliers=multipliers))

    def _chosen(self, question: _Question, may_grow: bool) -> System:
        system, keys, budget = question
        # Merging indices would fix sizes that commands set.
        system = with_mapping(system, {**keys, "share": True, "merge": []}, CHOSEN)
        if system.mapping.is_open:
            announce(f"Choosing a mapping for {system.name}")
            layers = self.workloads.get(system.name, ())
            system = chosen_within(system, budget, CHOSEN, may_grow, layers)
        awaits_shape = system.factors and "multipliers" not in keys
        return system if awaits_shape else on_common_pools(system, keys)

    def _cycles(self, network: Network) -> int:
        layers = self.workloads.get(network.system.name) or [Layer("", {})]
        return sum(estimate(network, each.sizes).cycles * each.repeats for each in layers)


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
