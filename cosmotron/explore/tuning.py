"""Searches for the best mapping of a spec under a budget."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import yaml

from cosmotron.chiplets.machine import Machine
from cosmotron.errors import CosmotronError
from cosmotron.evaluate.demand import check_demand, useful_macs
from cosmotron.explore.budget import Budget
from cosmotron.explore.estimation import estimate
from cosmotron.explore.footprint import Resources, resources
from cosmotron.explore.probe import Probe, free_tiles, probes, remapped
from cosmotron.explore.search import candidates
from cosmotron.explore.spot_check import underestimate
from cosmotron.explore.workload import Layer
from cosmotron.flow.progress import announce
from cosmotron.lang.load import resized
from cosmotron.lang.system import System
from cosmotron.schedule import build_network
from cosmotron.schedule.network import Network

# Shares of the budget to search under, and how many of the best to schedule for each. The
# smaller ones fill in the Pareto front, and fit where the rough model was too hopeful.
_SHARES = ((1, 1, 10), (1, 0.6, 4), (1, 0.3, 2), (0.5, 0.5, 2), (0.25, 0.25, 2))
_A_SPACE = 3
_REFINEMENTS = 12
_TIE, _TOLERATED = 0.002, 1.02


@dataclass(frozen=True)
class Choice:
    """A mapping, and its estimated figures over all layers."""

    mapping: Mapping[str, Any]
    layer_cycles: tuple[int, ...]
    bottleneck: str
    """Of the layers that take most of the time."""
    resources: Resources
    utilization: float | None

    @property
    def cycles(self) -> int:
        return sum(self.layer_cycles)

    def mapping_text(self) -> str:
        return yaml.safe_dump({"mapping": self.mapping}, sort_keys=False, default_flow_style=None)


@dataclass(frozen=True)
class TuneResult:
    winner: Choice
    front: tuple[Choice, ...]
    """The choices that no other beats in cycles, logic and storage at once, the fastest first."""
    layers: tuple[Layer, ...]
    macs: int
    budget: Budget
    scheduled: int
    warnings: tuple[str, ...]
    rtl_cycles: tuple[int, ...] | None = None
    """The winner's for each layer, where it was confirmed."""

    @property
    def rtl_utilization(self) -> float | None:
        if not self.rtl_cycles or not self.winner.resources.multipliers:
            return None
        return self.macs / sum(self.rtl_cycles) / self.winner.resources.multipliers


def tune_system(
    system: System, layers: Sequence[Layer], budget: Budget, machine: Machine, confirm: bool
) -> TuneResult:
    """Without layers, tunes for the spec's own sizes."""
    problems = [resized(system, layer.sizes) for layer in layers] or [system]
    layers = [
        replace(layer, sizes={name: size.value for name, size in problem.sizes.items()})
        for layer, problem in zip(layers or [Layer(system.name, {})], problems, strict=True)
    ]
    check_demand(problems[0])
    system = _sized_for_all(system, layers)
    macs = sum(layer.repeats * useful_macs(p) for layer, p in zip(layers, problems, strict=True))
    tiles = free_tiles(system)
    trials = _Trials(system, layers, budget, machine, macs)
    trials.attempt({})
    announce("Trying each choice of space indices")
    trials.search(list(probes(system, tiles)))
    if not trials.choices:
        raise CosmotronError(
            f"No mapping of {system.name} was found within {budget}.",
            system.position,
            trials.refusal or "Raise --multipliers or --on-chip-bytes, or choose a larger device.",
        )
    trials.refine()
    winner, kept = trials.winner(), [size for size in system.indices.values() if size not in tiles]
    note = (
        f"The tile along {', '.join(dict.fromkeys(kept))} stays: the spec's meaning depends on it."
    )
    return TuneResult(
        winner=winner,
        front=tuple(_front(trials.choices)),
        layers=tuple(layers),
        macs=macs,
        budget=budget,
        scheduled=len(trials.tried),
        warnings=(*system.warnings, *([note] if kept and not tiles else [])),
        rtl_cycles=_confirm(remapped(system, winner.mapping), layers) if confirm else None,
    )


def _sized_for_all(system: System, layers: Sequence[Layer]) -> System:
    """With each size at its largest, so that one build's limits hold every layer."""
    largest = {}
    for name, size in system.sizes.items():
        values = {layer.sizes[name] for layer in layers}
        if size.fixed and len(values) > 1:
            cause = f"size {name} is fixed in hardware, but the layers have {sorted(values)}"
            raise CosmotronError(cause, size.position, "Tune for each value on its own.")
        if size.expression is None:
            largest[name] = max(values)
    limits = {
        n: max(most, *(each.sizes[n] for each in layers))
        for n, most in system.mapping.limits.items()
    }
    return resized(remapped(system, {"limits": limits}), largest)


class _Trials:
    """The mappings that were scheduled, and those of them that fit the budget."""

    def __init__(
        self, system: System, layers: Sequence[Layer], budget: Budget, machine: Machine, macs: int
    ) -> None:
        self.system, self.layers, self.budget, self.machine = system, layers, budget, machine
        self.macs = macs
        self.tried: set[str] = set()
        self.choices: list[Choice] = []
        self.refusal = ""
        self._unchecked: dict[int, Network] = {}

    def search(self, found: Sequence[Probe]) -> None:
        for logic, storage, count in _SHARES:
            share = Budget(*(most * logic for most in vars(self.budget).values()))
            share = replace(share, storage_bytes=self.budget.storage_bytes * storage)
            ranked = sorted(
                (
                    candidate
                    for probe in found
                    for candidate in list(candidates(probe, self.layers, share, self.machine))[
                        :_A_SPACE
                    ]
                ),
                key=lambda candidate: candidate.score,
            )
            for candidate in ranked[:count]:
                self.attempt(candidate.keys)

    def refine(self) -> None:
        """Changes one key of the winner at a time, and goes on from whatever wins."""
        for _ in range(_REFINEMENTS):
            if not any(map(self.attempt, _neighbours(self.winner().mapping))):
                return

    def attempt(self, keys: Mapping[str, Any]) -> bool:
        """Gives whether the mapping was a new one."""
        if (name := repr({k: v for k, v in keys.items() if k != "limits"})) in self.tried:
            return False
        self.tried.add(name)
        announce(f"Scheduling: mapping {len(self.tried)}")
        try:
            network = build_network(remapped(self.system, keys))
        except CosmotronError as error:
            self.refusal = f"{error.cause}. {error.remedy}"
            return True
        if self._fits(network):
            self._unchecked[len(self.choices)] = network
            self.choices.append(self._choice(network, keys or _own_keys(network)))
        return True

    def _fits(self, network: Network) -> bool:
        used = resources(network)
        if not used.multipliers:
            lanes = math.prod(network.array) * network.system.mapping.lanes
            used = replace(used, multipliers=lanes)
        return all(getattr(used, name) <= most for name, most in vars(self.budget).items())

    def _choice(self, network: Network, keys: Mapping[str, Any]) -> Choice:
        distinct = {tuple(layer.sizes.values()): layer.sizes for layer in self.layers}
        known = {key: estimate(network, sizes, self.machine) for key, sizes in distinct.items()}
        found = [known[tuple(layer.sizes.values())] for layer in self.layers]
        cycles = [each.cycles * n.repeats for each, n in zip(found, self.layers, strict=True)]
        causes: Counter[str] = Counter()
        for each, count in zip(found, cycles, strict=True):
            causes[each.bottleneck] += count
        used = found[0].resources
        return Choice(
            mapping={**keys, **({"limits": dict(network.limits)} if network.limits else {})},
            layer_cycles=tuple(cycles),
            bottleneck=causes.most_common(1)[0][0],
            resources=used,
            utilization=self.macs / sum(cycles) / used.multipliers if used.multipliers else None,
        )

    def winner(self) -> Choice:
        """The smallest of those that tie with the fastest, once the simulator has checked it."""
        while True:
            fastest = min(choice.cycles for choice in self.choices)
            ties = (n for n, c in enumerate(self.choices) if c.cycles <= fastest * (1 + _TIE))
            best = min(ties, key=lambda n: math.prod(_merits(self.choices[n])))
            if best not in self._unchecked:
                return self.choices[best]
            self.choices[best] = self._checked(self.choices[best], self._unchecked.pop(best))

    def _checked(self, choice: Choice, network: Network) -> Choice:
        """Slows a choice down by what the estimate misses on a part of its longest layer."""
        longest = self.layers[int(np.argmax(choice.layer_cycles))]
        missed = underestimate(network, longest.sizes, self.machine)
        if missed <= _TOLERATED:
            return choice
        return replace(
            choice,
            layer_cycles=tuple(round(cycles * missed) for cycles in choice.layer_cycles),
            utilization=choice.utilization and choice.utilization / missed,
        )


def _own_keys(network: Network) -> dict[str, Any]:
    system, mapping = network.system, network.system.mapping
    width = system.document["mapping"].get("multipliers")
    return {
        "space": list(mapping.space),
        "array": list(mapping.array),
        "tile": {size: system.sizes[size].tile for size in system.indices.values()},
        "block": dict(network.block),
        **({"multipliers": width} if width else {}),
        "lanes": mapping.lanes,
        "buffers": mapping.buffers,
    }


def _neighbours(keys: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for axis, count in enumerate(keys["array"]):
        larger = count + max(count // 2, 1)
        yield {**keys, "array": [*keys["array"][:axis], larger, *keys["array"][axis + 1 :]]}
    yield {**keys, "buffers": keys["buffers"] + 1}
    for index, count in keys["block"].items():
        for other in (count * 2, count // 2):
            if other:
                yield {**keys, "block": keys["block"] | {index: other}}
    if "multipliers" in keys:
        yield {**keys, "lanes": keys["lanes"] * 2}
    if keys["buffers"] > 2:
        yield {**keys, "buffers": keys["buffers"] - 1}


def _merits(choice: Choice) -> tuple[int, int, int]:
    return choice.cycles, choice.resources.luts, choice.resources.storage_bytes


def _front(choices: Sequence[Choice]) -> list[Choice]:
    front: list[Choice] = []
    for choice in sorted(choices, key=_merits):
        if not any(np.less_equal(_merits(other), _merits(choice)).all() for other in front):
            front.append(choice)
    return front


def _confirm(system: System, layers: Sequence[Layer]) -> tuple[int, ...]:
    """The cycles of each layer on one RTL build."""
    from cosmotron.evaluate.inputs import random_inputs
    from cosmotron.flow.design import build_design
    from cosmotron.flow.image import dense_image
    from cosmotron.flow.simulate import run_rtl

    design, rng = build_design(system, ["rtl"]), np.random.default_rng(0)
    known: dict[tuple[int, ...], int] = {}
    for layer in layers:
        if (key := tuple(layer.sizes.values())) not in known:
            problem = resized(system, layer.sizes)
            known[key] = run_rtl(design, dense_image(problem, random_inputs(problem, rng)))[1][
                "cycles"
            ]
    return tuple(known[tuple(layer.sizes.values())] * layer.repeats for layer in layers)
