"""Chooses the mapping of a spec that gives no `space`."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cosmotron.errors import Position
from cosmotron.ir.system import System
from cosmotron.lang.load import with_mapping
from cosmotron.plan.devices import device_of
from cosmotron.project.identity import compiler_key
from cosmotron.tools.cache import cached, digest
from cosmotron.tuning.budget import Budget, budget_of
from cosmotron.tuning.probe import with_large_tiles
from cosmotron.tuning.trials import QUICK
from cosmotron.tuning.tuner import own_machine, tune_system
from cosmotron.tuning.workload import Layer

DEFAULT_MULTIPLIERS = 256

_KEYS = "mapping.json"
_MORE_STORAGE = (8, 64)
"""Multiples of the default storage, for a spec that is slow or does not fit within that."""


def with_chosen_mapping(
    system: System, device: str | Path | None, multipliers: int | None, on_chip: int | None
) -> System:
    """The system under the best mapping that a quick search finds. Given keys stay."""
    budget = usual_budget(device, multipliers, on_chip)
    origin = Position(f"chosen for {device or f'{budget.multipliers} multipliers'}", 0, 0)
    return chosen_within(system, budget, origin, may_grow=device is None and on_chip is None)


def usual_budget(device: str | Path | None, multipliers: int | None, on_chip: int | None) -> Budget:
    if device is None and multipliers is None:
        multipliers = DEFAULT_MULTIPLIERS
    return budget_of(device, multipliers, on_chip)


def chosen_within(
    system: System, budget: Budget, origin: Position, may_grow: bool, layers: Sequence[Layer] = ()
) -> System:
    """With `may_grow`, it takes more storage than the budget has where that is clearly faster."""
    growth, machine = _MORE_STORAGE if may_grow else (), own_machine(system, budget)

    def search() -> dict[str, Any]:
        body, kept = system.one_round, system.one_round.document["mapping"]
        keys = tune_system(body, layers, budget, machine, QUICK, kept, growth)[0].winner.mapping
        # Limits follow the sizes, which a run may change.
        return {key: value for key, value in keys.items() if key != "limits"}

    problem = (system.document, layers, budget, growth, device_of(system), machine)
    return with_mapping(system, remembered(problem, search), origin)


def remembered(problem: object, search: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """The keys that a search finds, from the cache if this compiler has met the problem."""

    def store(folder: Path) -> None:
        (folder / _KEYS).write_text(json.dumps(search()), encoding="utf-8")

    folder = cached("mappings", digest(repr(problem), compiler_key()), store)
    return dict(json.loads((folder / _KEYS).read_bytes()))


def with_software_mapping(system: System) -> System:
    """One PE and large tiles, for a target that builds no hardware and so needs no search."""
    stand_in, tiled = system.mapping, with_large_tiles(system.one_round)
    keys = {key: tiled.document["mapping"].get(key, {}) for key in ("split", "tile")}
    keys |= {"space": list(stand_in.space), "array": list(stand_in.array)}
    return with_mapping(system, keys, Position("chosen for software", 0, 0))


def without_effect(system: System, options: list[str]) -> System:
    """Warns that a budget chooses nothing for a mapping that has `space`."""
    warning = (
        f"{system.mapping.origins['space']}: the mapping has `space`, so {' and '.join(options)} "
        "cannot change it. To have one chosen, add --set mapping=null, or use `cosmotron tune`."
    )
    return replace(system, warnings=(*system.warnings, warning))
