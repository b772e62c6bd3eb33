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
) -> KernelSet:
    """A spec's own placement gives way. Its formats, limits and the options' keys stay."""
    _check_names(systems)
    common = _common_keys(systems)
    opened = {system.name: with_mapping(_opened(system), common, _CHOSEN) for system in systems}
    sized = {name: with_large_tiles(system.one_round) for name, system in opened.items()}
    work = {name: useful_macs(system) for name, system in sized.items()}
    leader = opened[max(work, key=lambda name: (len(opened[name].factors), work[name]))]
    _check_formats(leader, list(opened.values()))
    budget = usual_budget(device, multipliers, on_chip_bytes)
    may_grow = device is None and on_chip_bytes is None

    def mapped(system: System, keys: Mapping[str, Any], most: float) -> System:
        announce(f"Choosing a mapping for {system.name}")
        system = with_mapping(system, keys, _CHOSEN)
        room = _ROOM_WITH_PRODUCTS if system.factors else _ROOM_WITHOUT
        if system.mapping.is_open:
            share = _share(budget, room if len(systems) > 1 else 1, most)
            system = chosen_within(system, share, _CHOSEN, may_grow)
        return system

    # Merging would fix sizes that commands set.
    keys: dict[str, Any] = {"share": True, "merge": []}
    if leader.factors:
        keys["group"] = _group([(sized[name], macs) for name, macs in work.items()])
    most = budget.multipliers
    while True:
        first = mapped(leader, keys, most)
        pools = build_network(first).pools
        shape = keys | {key: first.document["mapping"][key] for key in _given(first, _COMMON_KEYS)}
        total = lanes = most
        if pools:
            dots = max((pool.dots for pool in pools), key=lambda dots: dots.multipliers)
            shape |= {"multipliers": dots.multipliers, "group": dots.group}
            total = sum(dots.multipliers * pool.copies for pool in pools)
            lanes = max(total // _MULTIPLIERS_A_LANE, 1)
        vector_keys = {k: v for k, v in shape.items() if k not in ("multipliers", "group")}
        kernels = {
            name: first
            if system is leader
            else mapped(system, *((shape, total) if system.factors else (vector_keys, lanes)))
            for name, system in opened.items()
        }
        found = KernelSet(name, {n: _on_common_pools(s, shape) for n, s in kernels.items()})
        # Solves bring multipliers of their own, for which the pools must leave room.
        if found.multipliers <= budget.multipliers or not leader.mapping.is_open:
            return found
        most = min(most, total) * 3 // 4


def _share(budget: Budget, room: float, multipliers: float) -> Budget:
    return replace(budget.share(room, room), multipliers=multipliers, dsps=budget.dsps * room)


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


def _check_formats(leader: System, systems: Sequence[System]) -> None:
    def products(system: System) -> str:
        return " and ".join(f"{factors.a} by {factors.b}" for factors in system.factors)

    for system in systems:
        if not set(system.factors) <= set(leader.factors):
            raise CosmotronError(
                f"{system.name} multiplies {products(system)} and {leader.name} {products(leader)},"
                " so they cannot share multipliers: each is built for one pair of formats.",
                system.mapping.origins.get("format", system.position),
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
