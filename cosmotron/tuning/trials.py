"""Schedules and estimates the mappings that look good, and simulates the best of them."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import yaml

from cosmotron.errors import CosmotronError
from cosmotron.ir.network import Network
from cosmotron.ir.system import System
from cosmotron.lang.load import with_mapping
from cosmotron.ops.operation import Elementwise
from cosmotron.performance.area import Resources, resources
from cosmotron.performance.estimation import estimate
from cosmotron.plan.devices import device_of
from cosmotron.plan.machine import Machine
from cosmotron.progress import announce
from cosmotron.schedule import build_network
from cosmotron.tuning.budget import Budget
from cosmotron.tuning.probe import layered
from cosmotron.tuning.rough_windows import surcharge_for_reads
from cosmotron.tuning.score import Rest, score, size, widest
from cosmotron.tuning.trial_run import SOURCES, Source, firings, trial_run
from cosmotron.tuning.workload import Layer

_TIE = 0.003
"""Costs within this share of each other count as equal."""

# A firing is one process handling one tile. The simulator's work is counted in firings, not
# seconds, so that every run finds the same winner.
_FIRINGS_FOR_A_WHOLE_WINNER, _FIRINGS_FOR_A_PART_OF_IT = 550_000, 150_000
_SURCHARGE = 1.1
"""A mapping that needs a larger budget than the first counts as this much slower."""
_DOUBT = 2
"""A finalist's estimate is at most this many times the best simulated time."""


@dataclass(frozen=True)
class Effort:
    """How much a search tries."""

    shares: tuple[tuple[float, float, int], ...]
    """A share of the budget's logic, a share of its storage, and how many mappings to schedule.

    The smaller ones fill in the Pareto front, and fit where the rough model was too hopeful.
    """
    refinements: int
    finalists: int
    firings_per_finalist: int
    firings_in_all: int
    times_winner: bool
    """Whether the winner's cycles are wanted for their own sake."""
    tolerance: float = 0
    """It stops where what is left to gain is less than this share of the cycles."""


THOROUGH = Effort(
    shares=((1, 1, 10), (1, 0.6, 4), (1, 0.3, 2), (0.5, 0.5, 2), (0.25, 0.25, 2)),
    refinements=12,
    finalists=6,
    firings_per_finalist=80_000,
    firings_in_all=520_000,
    times_winner=True,
)
QUICK = Effort(
    shares=((1, 1, 5), (1, 0.5, 2)),
    refinements=3,
    finalists=4,
    firings_per_finalist=20_000,
    firings_in_all=120_000,
    times_winner=False,
    tolerance=0.03,
)


class NothingFits(CosmotronError):
    """Every mapping that was tried is past the budget."""


@dataclass(frozen=True)
class Choice:
    """A mapping, and its figures over all layers."""

    mapping: Mapping[str, Any]
    layer_cycles: tuple[int, ...]
    bottleneck: str
    """Of the layers that take most of the time, by the estimate."""
    resources: Resources
    utilization: float | None
    layer_sources: tuple[Source, ...] = ()
    """Where each layer's cycles come from."""

    @property
    def cycles(self) -> int:
        return sum(self.layer_cycles)

    @property
    def source(self) -> Source:
        """The least accurate among the layers."""
        return max(self.layer_sources, key=SOURCES.index, default="estimated")

    @property
    def merits(self) -> tuple[int, int, int]:
        """The three objectives of the Pareto front. Less is better in each."""
        return self.cycles, self.resources.luts, self.resources.storage_bytes

    def mapping_text(self) -> str:
        return yaml.safe_dump({"mapping": self.mapping}, sort_keys=False, default_flow_style=None)


@dataclass(eq=False)
class _Trial:
    """A mapping that was scheduled and fits, with its figures from each model so far."""

    network: Network
    estimated: Choice
    surcharge: float
    rest: Rest
    simulated: Choice | None = None

    @property
    def choice(self) -> Choice:
        return self.simulated or self.estimated

    @property
    def cost(self) -> float:
        choice, network = self.choice, self.network
        array = widest(network), network.pes, device_of(network.system)
        return self.surcharge * score(choice.cycles, choice.resources, *array, self.rest)


class Trials:
    """The mappings that were scheduled, and those of them that fit the budget."""

    def __init__(
        self,
        system: System,
        layers: Sequence[Layer],
        macs: Sequence[int],
        budget: Budget,
        machine: Machine,
        effort: Effort,
        kept: Mapping[str, Any],
    ) -> None:
        """`macs` are those of each layer, with its repeats. Every trial has the `kept` keys."""
        self.effort, self.kept = effort, kept
        self.system, self.layers, self.macs = system, layers, macs
        self.budget, self.machine = budget, machine
        self.tried: dict[str, dict[str, int] | None] = {}
        """What each mapping uses of the budget, or None if it was refused."""
        self._problems = {_shape(layer): layer.sizes for layer in layers}
        self._fitting: list[_Trial] = []
        self._too_large: list[tuple[dict[str, int], Network, Mapping[str, Any], Resources]] = []
        self._outgrown: list[Budget] = []
        self._refusal = ""
        self._firings = 0

    @property
    def choices(self) -> list[Choice]:
        return [trial.choice for trial in self._fitting]

    @property
    def fewest_cycles(self) -> float:
        return min((trial.choice.cycles for trial in self._fitting), default=math.inf)

    @property
    def attained(self) -> float:
        """The share of the job's least time that the fastest mapping so far reaches."""
        rest = self.budget.rest.cycles
        return (self._roofline + rest) / (self.fewest_cycles + rest)

    @cached_property
    def _roofline(self) -> float:
        """The cycles for all work on all multipliers, or to move each tensor once."""
        system, total = self.system, 0.0
        bandwidth = min(self.machine.sustained_bandwidth, system.mapping.bus / 8)
        for layer, macs in zip(self.layers, self.macs, strict=True):
            bits = max(
                sum(
                    t.format.stored_bits * math.prod(map(layer.sizes.__getitem__, t.shape))
                    for t in side
                )
                for side in (system.inputs, system.outputs)
            )
            total += max(macs / self.budget.multipliers, layer.repeats * bits / 8 / bandwidth)
        return total

    def grow(self, budget: Budget) -> None:
        """Goes on with a larger budget, whose mappings must be clearly faster to win."""
        self._outgrown.append(self.budget)
        self.budget = budget
        waiting, self._too_large = self._too_large, []
        for each in waiting:
            self._admit(*each)

    def winner(self, tunable: Collection[str]) -> Choice:
        """The best mapping, after a local search that changes one key of the leader at a time.

        Only the sizes in `tunable` may get another tile.
        """
        best, rest = self._best_finalist(), self.budget.rest.cycles
        for _ in range(self.effort.refinements):
            known, before = len(self.tried), best.cost
            if self._is_near(best.choice.cycles + rest, self._roofline + rest):
                break
            for keys in _neighbours(best.choice.mapping, best.network, tunable):
                self.attempt(keys)
            if len(self.tried) == known:
                break
            best = self._best_finalist()
            if self._is_near(before, best.cost):
                break
        if best.choice.source == "extrapolated" and self.effort.times_winner:
            whole = sum(firings(best.network, sizes) for sizes in self._problems.values())
            affordable = whole <= _FIRINGS_FOR_A_WHOLE_WINNER
            self._simulate(best, math.inf if affordable else _FIRINGS_FOR_A_PART_OF_IT, False)
        return best.choice

    def _is_near(self, cycles: float, least: float) -> bool:
        return bool(self.effort.tolerance) and cycles < least * (1 + self.effort.tolerance)

    def nothing_fits(self) -> CosmotronError:
        cause = f"No mapping of {self.system.name} was found within {self.budget}."
        if not self._too_large:
            return CosmotronError(cause, self.system.position, self._refusal)
        nearest = min((used for used, *_ in self._too_large), key=self.budget.load)
        cause += f" The nearest takes {self.budget.excess(nearest)}."
        remedy = "Raise --multipliers or --on-chip-bytes, choose a larger device, or lower `bus`."
        return NothingFits(cause, self.system.position, remedy)

    def attempt(self, keys: Mapping[str, Any]) -> dict[str, int] | None:
        """Schedules a mapping, and keeps it if it fits. Returns what it uses, unless refused."""
        keys = layered(keys, {key: value for key, value in self.kept.items() if key in keys})
        keys.pop("limits", None)
        if (name := repr(keys)) in self.tried:
            return self.tried[name]
        self.tried[name] = None
        announce(f"Scheduling: mapping {len(self.tried)}")
        try:
            network = build_network(with_mapping(self.system, keys, over=True))
        except CosmotronError as error:
            self._refusal = f"{error.cause}. {error.remedy}"
            return None
        area = resources(network)
        lanes = math.prod(network.array) * network.system.mapping.lanes
        self.tried[name] = used = asdict(replace(area, multipliers=area.multipliers or lanes))
        self._admit(used, network, keys or _own_keys(network), area)
        return used

    def _admit(
        self, used: dict[str, int], network: Network, keys: Mapping[str, Any], area: Resources
    ) -> None:
        if self.budget.load(used) > 1:
            self._too_large.append((used, network, keys, area))
        else:
            choice = self._estimate(network, keys, area)
            passed = sum(smaller.load(used) > 1 for smaller in self._outgrown)
            surcharge = _SURCHARGE**passed * self._reading(network)
            self._fitting.append(_Trial(network, choice, surcharge, self.budget.rest))

    def _reading(self, network: Network) -> float:
        """The surcharge for what strips read again."""
        if not network.strips:
            return 1
        sizes, inputs = self.layers[0].sizes, self.system.inputs
        bits = sum(t.format.stored_bits * math.prod(sizes[n] for n in t.shape) for t in inputs)
        return float(surcharge_for_reads(8 * estimate(network, sizes).bytes_read / bits))

    def _estimate(self, network: Network, keys: Mapping[str, Any], area: Resources) -> Choice:
        known = {
            key: estimate(network, sizes, self.machine) for key, sizes in self._problems.items()
        }
        found = [known[_shape(layer)] for layer in self.layers]
        causes: Counter[str] = Counter()
        for each, layer in zip(found, self.layers, strict=True):
            causes[each.bottleneck] += each.cycles * layer.repeats
        mapping = {**keys, **({"limits": dict(network.limits)} if network.limits else {})}
        choice = Choice(mapping, (), causes.most_common(1)[0][0], area, None)
        return self._timed(choice, [(each.cycles, "estimated") for each in found])

    def _timed(self, choice: Choice, runs: Sequence[tuple[int, Source]]) -> Choice:
        """The choice with these cycles for one run of each layer.

        A figure that was not simulated is raised to at least what the multipliers need.
        """
        multipliers = choice.resources.multipliers
        cycles = tuple(
            max(count * layer.repeats, -(-macs // multipliers) if multipliers else 0)
            if source != "simulated"
            else count * layer.repeats
            for (count, source), layer, macs in zip(runs, self.layers, self.macs, strict=True)
        )
        return replace(
            choice,
            layer_cycles=cycles,
            layer_sources=tuple(source for _, source in runs),
            utilization=sum(self.macs) / sum(cycles) / multipliers if multipliers else None,
        )

    def _best_finalist(self) -> _Trial:
        """Simulates the best by the estimate, and then any whose estimate beats the leader."""
        finalists = [trial for trial in self._fitting if trial.simulated]
        waiting = [trial for trial in self._fitting if not trial.simulated]
        while waiting and self._firings < self.effort.firings_in_all:
            trial = _best(waiting)
            if finalists:
                leader = _best(finalists)
                if self._is_near(leader.cost, trial.cost):
                    break
                # The estimate errs alike on like mappings, so beating the leader's counts too.
                promising = trial in (
                    _best([leader, trial]),
                    _best([replace(leader, simulated=None), trial]),
                )
                near = trial.choice.cycles <= _DOUBT * leader.choice.cycles
                if not (promising or (near and len(finalists) < self.effort.finalists)):
                    break
            self._simulate(trial, self.effort.firings_per_finalist)
            waiting.remove(trial)
            finalists.append(trial)
        return _best(finalists)

    def _simulate(self, trial: _Trial, allowance: float, to_rank: bool = True) -> None:
        """Simulates about `allowance` firings, shared among the layers as their cycles are."""
        announce(f"Simulating: mapping {self._fitting.index(trial) + 1}")
        shares: dict[tuple[int, ...], float] = defaultdict(float)
        for layer, cycles in zip(self.layers, trial.estimated.layer_cycles, strict=True):
            shares[_shape(layer)] += cycles / trial.estimated.cycles
        runs = {
            shape: trial_run(trial.network, sizes, self.machine, allowance * shares[shape], to_rank)
            for shape, sizes in self._problems.items()
        }
        self._firings += sum(run.firings for run in runs.values())
        trial.simulated = self._timed(trial.estimated, [runs[_shape(n)][:2] for n in self.layers])


def _shape(layer: Layer) -> tuple[int, ...]:
    return tuple(layer.sizes.values())


def _best(trials: Sequence[_Trial]) -> _Trial:
    """The one of least `cost`. Of those that tie, the smallest."""
    best = min(trials, key=lambda trial: trial.cost)
    margin = _TIE * best.choice.cycles / (best.choice.cycles + best.rest.cycles)
    ties = (trial for trial in trials if trial.cost <= best.cost * (1 + margin))
    return min(ties, key=lambda trial: trial.choice.cycles * size(trial.choice.resources))


def _own_keys(network: Network) -> dict[str, Any]:
    """The keys that the tuner would set, with the values that this network was built with."""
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


def _neighbours(
    keys: Mapping[str, Any], network: Network, tunable: Collection[str]
) -> Iterator[dict[str, Any]]:
    """Mappings that differ from this one in one key."""
    for axis, count in enumerate(keys["array"]):
        larger = count + max(count // 2, 1)
        yield {**keys, "array": [*keys["array"][:axis], larger, *keys["array"][axis + 1 :]]}
    yield {**keys, "buffers": keys["buffers"] + 1}
    sizes = {index: network.system.sizes[size] for index, size in network.system.indices.items()}
    for index, count in keys["block"].items():
        for other in (count * 2, count // 2):
            if other and (other < count or count * sizes[index].tile < sizes[index].value):
                yield {**keys, "block": keys["block"] | {index: other}}
    for name, length in keys["tile"].items():
        if name in tunable and length < network.system.sizes[name].value:
            fewer = {i: -(-n // 2) for i, n in keys["block"].items() if sizes[i].name == name}
            tile = keys["tile"] | {name: 2 * length}
            yield {**keys, "tile": tile, "block": keys["block"] | fewer}
    if "multipliers" in keys:
        # Operators that only just keep up with the products lose whatever else they have to do.
        inside = (p for p in network.processes if p.site and isinstance(p.operation, Elementwise))
        lanes = min(
            (p.output.lanes for p in inside if p.output and p.output.tile.cols > 1), default=1
        )
        yield {**keys, "lanes": 2 * max(keys["lanes"], lanes)}
    if keys.get("ports", 1) > 1:
        yield {**keys, "ports": keys["ports"] // 2}
    if keys["buffers"] > 2:
        yield {**keys, "buffers": keys["buffers"] - 1}
