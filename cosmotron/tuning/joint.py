"""Chooses the mappings of several kernels, so that all run on one set of multipliers.

The kernel with the most work chooses the pools. The others then choose how to use them.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cosmotron.errors import CosmotronError, Position
from cosmotron.evaluate.demand import useful_macs
from cosmotron.evaluate.tiling import tile_warnings
from cosmotron.ir.system import System
from cosmotron.lang.load import with_mapping, without_mapping
from cosmotron.lang.units import GROUPS
from cosmotron.ops.operation import Matmul
from cosmotron.plan.kernel_set import KernelSet
from cosmotron.progress import announce
from cosmotron.schedule import build_network
from cosmotron.tuning.budget import Budget
from cosmotron.tuning.choosing import chosen_within, usual_budget
from cosmotron.tuning.probe import with_large_tiles

DEFAULT_NAME = "accelerator"

_COMMON_KEYS = ("bus", "ports", "device", "clock")
_KEPT_KEYS = ("format", "formats", "output_format", "mx_scale", "layout", "limits", *_COMMON_KEYS)
_CHOSEN = Position("chosen for the accelerator", 0, 0)

_MULTIPLIERS_A_LANE = 32
"""A kernel without `@` gets a lane for so many multipliers, about its share of the work."""

_ROOM_WITH_PRODUCTS, _ROOM_WITHOUT = 0.7, 0.25
"""A kernel's share of the logic and of the storage. Most of what it takes, the others use too."""

_WORTH_A_SHORTER_GROUP = 1.03


def map_together(
    systems: Sequence[System],
    multipliers: int | None = None,
    on_chip_bytes: int | None = None,
    device: str | Path | None = None,
    name: str = DEFAULT_NAME,
    work: Mapping[str, int] | None = None,
) -> KernelSet:
    """A spec's own placement gives way. Its formats, limits and the options' keys stay.

    With `work`, the multiply-accumulates of each kernel in a whole job, kernels may multiply in
    different formats. Each pair of formats then gets its own part of the multipliers.
    """
    _check_names(systems)
    common = _common_keys(systems)
    opened = [with_mapping(_opened(system), common, _CHOSEN) for system in systems]
    budget = usual_budget(device, multipliers, on_chip_bytes)
    chooser = _Chooser(opened, budget, device is None and on_chip_bytes is None, work)
    families = chooser.families()
    if len(families) > 1 and not work:
        raise _different_formats(families[0][0], families[1][0])
    left, kernels = budget.multipliers, dict[str, System]()
    # Time is least where multipliers follow the root of the work. The heaviest gets what is left.
    weights = [math.sqrt(sum(chooser.work[s.name] for s in family) + 1) for family in families]
    for family, weight in reversed(list(zip(families, weights, strict=True))):
        most = left if family is families[0] else _nearest_power(left * weight / sum(weights))
        found = KernelSet(name, chooser.on_one_set(family, most))
        left, kernels = left - found.multipliers, kernels | dict(found.kernels)
    return KernelSet(name, {system.name: kernels[system.name] for system in systems})


class _Chooser:
    def __init__(
        self, systems: list[System], budget: Budget, may_grow: bool, work: Mapping[str, int] | None
    ) -> None:
        self.systems, self.budget, self.may_grow = systems, budget, may_grow
        self.sized = {system.name: with_large_tiles(system.one_round) for system in systems}
        self.work = work or {name: useful_macs(system) for name, system in self.sized.items()}
        self.common: dict[str, Any] = {}
        """The bus and the ports of the first choice, which a device may leave open."""

    def families(self) -> list[list[System]]:
        """The kernels that can share multipliers, each time with their leader first."""
        families: list[list[System]] = []
        for system in sorted(self.systems, key=lambda s: (-len(_kinds(s)), -self.work[s.name])):
            able = (f for f in families if _kinds(system) <= _kinds(f[0]))
            if family := next(able, None):
                family.append(system)
            else:
                families.append([system])
        return families

    def on_one_set(self, family: Sequence[System], multipliers: float) -> dict[str, System]:
        leader, *others = family
        keys: dict[str, Any] = {"share": True}
        if leader.factors:
            keys["group"] = _group([(self.sized[s.name], self.work[s.name]) for s in family])
        most = multipliers
        while True:
            first = self._mapped(leader, keys, most)
            shape, pooled, lanes = {}, most, most
            if pools := build_network(first).pools:
                dots = max((pool.dots for pool in pools), key=lambda dots: dots.multipliers)
                shape = {"multipliers": dots.multipliers, "group": dots.group}
                pooled = sum(dots.multipliers * pool.copies for pool in pools)
                lanes = max(pooled // _MULTIPLIERS_A_LANE, 1)
            mapped = [
                self._mapped(system, {"share": True, **shape}, pooled)
                if system.factors
                else self._mapped(system, {}, lanes)
                for system in others
            ]
            kernels = {system.name: _on_common_pools(system, shape) for system in (first, *mapped)}
            # Solves bring multipliers of their own, for which the pools must leave room.
            if not leader.mapping.is_open or KernelSet("", kernels).multipliers <= multipliers:
                return kernels
            most = min(most, pooled) * 3 // 4

    def _mapped(self, system: System, keys: Mapping[str, Any], multipliers: float) -> System:
        announce(f"Choosing a mapping for {system.name}")
        # Merging indices would fix sizes that commands set.
        system = with_mapping(system, {**keys, **self.common, "merge": []}, _CHOSEN)
        if system.mapping.is_open:
            room = _ROOM_WITH_PRODUCTS if system.factors else _ROOM_WITHOUT
            share = self.budget.share(room, room) if len(self.systems) > 1 else self.budget
            budget = replace(share, multipliers=multipliers)
            system = chosen_within(system, budget, _CHOSEN, self.may_grow)
        self.common = {"bus": system.mapping.bus, "ports": system.mapping.ports}
        return system


def _kinds(system: System) -> set[object]:
    return {factors.family for factors in system.factors}


def _nearest_power(count: float) -> float:
    return 1 << round(math.log2(max(count, 1))) if math.isfinite(count) else count


def _on_common_pools(system: System, shape: Mapping[str, Any]) -> System:
    keys = {key: shape[key] for key in ("multipliers", "group") if system.factors}
    keys["share"] = "kernels"
    return with_mapping(without_mapping(system, keys), keys, _CHOSEN)


def _given(system: System, keys: Sequence[str]) -> list[str]:
    return [key for key in keys if system.document["mapping"].get(key) is not None]


def _opened(system: System) -> System:
    """Without the placement that the spec itself gives. Tiles stay if its meaning needs them."""
    origins = system.mapping.origins
    if system.mapping.is_open:
        return system
    options = {k.partition(".")[0] for k, at in origins.items() if at.file != system.position.file}
    if "space" in options:
        return system
    kept = {*_KEPT_KEYS, *options - {"style"}, *(["tile"] if tile_warnings(system) else [])}
    return without_mapping(system, system.document["mapping"].keys() - kept)


def _check_names(systems: Sequence[System]) -> None:
    for number, system in enumerate(systems):
        if twin := next((s for s in systems[:number] if s.name == system.name), None):
            cause = f"Two kernels are called {system.name}; the other is in {twin.position.file}."
            raise CosmotronError(cause, system.position, "Give one of them another `name`.")


def _common_keys(systems: Sequence[System]) -> dict[str, Any]:
    """Those that describe the whole accelerator, from any spec that gives them."""
    givers: dict[str, System] = {}
    for system in systems:
        for key in _given(system, _COMMON_KEYS):
            value, first = system.document["mapping"][key], givers.setdefault(key, system)
            place = system.mapping.origins.get(key, system.position)
            if isinstance(value, Mapping):
                cause = "An accelerator deals the tensors of its kernels to its ports by itself."
                raise CosmotronError(cause, place, "Give `ports` as a number.")
            if value != (other := first.document["mapping"][key]):
                cause = f"{system.name} has {key}: {value}, but {first.name} has {other}."
                raise CosmotronError(
                    cause, place, f"Give all the same, with --set mapping.{key}=..."
                )
    return {key: system.document["mapping"][key] for key, system in givers.items()}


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
