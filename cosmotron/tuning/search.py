"""Finds the mappings that are worth scheduling, by evolving them under the rough model."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cosmotron.inputs import limits
from cosmotron.lang.units import GROUPS
from cosmotron.plan.machine import Machine
from cosmotron.tuning.budget import Budget
from cosmotron.tuning.probe import LARGEST_TILE, Probe
from cosmotron.tuning.rough_area import rough_area
from cosmotron.tuning.rough_model import GROUP, PORTS, SHARE, WIDTH, RoughModel
from cosmotron.tuning.rough_windows import surcharge_for_reads
from cosmotron.tuning.score import score
from cosmotron.tuning.workload import Layer

_POWERS = [1 << n for n in range(13)]
_LONGEST_ROW = 1024
_ARRAYS = [1, 2, 3, 4, 5, 6, 7, 8, 12, 14, 15, 16, 24, 32, 48, 64]
_BLOCKS = [1, 2, 3, 4, 6, 8, 12, 16, 32]
_DRIFT_A_PE = 3
"""The tiles by which a solver's PE lags behind the one before it, though one loader feeds all."""
_POPULATION, _SURVIVORS, _GENERATIONS = 3000, 100, 8


@dataclass(frozen=True)
class Candidate:
    keys: dict[str, Any]
    """Mapping keys, as a mapping file would give them."""
    score: float
    """About its cycles under the rough model. Less is better."""
    costs: dict[str, float]
    """The rough model's figures, by the names of `Resources`, and its `cycles`."""


def candidates(
    probe: Probe, layers: Sequence[Layer], budget: Budget, machine: Machine, kept: Mapping[str, Any]
) -> Iterator[Candidate]:
    """Mappings with the `kept` keys that fit the budget under the rough model, the best first.

    Each generation keeps the best mapping for each pair of array and width, so that the results
    differ, and breeds the next by moving values to nearby options.
    """
    options = _options(probe, layers)
    options |= {gene: [value] for gene, value in _genes(probe, kept).items() if gene in options}
    counts = np.array([len(values) for values in options.values()])
    rng = np.random.default_rng(0)
    # Half begin with small values, so that some fit even a tight budget.
    skew = rng.choice([1, 4], (_POPULATION, 1))
    population = (rng.random((_POPULATION, len(counts))) ** skew * counts).astype(int)
    shape = [n for n, key in enumerate(options) if key[0] in ("array", "width")]
    for _ in range(_GENERATIONS):
        population = np.unique(population, axis=0)
        genes = {
            key: np.array(v, float)[population[:, n]] for n, (key, v) in enumerate(options.items())
        }
        costs, scores = _scored(RoughModel(probe, genes, machine), layers, budget)
        ranked = np.argsort(scores, kind="stable")
        ranked = ranked[np.isfinite(scores[ranked])]
        if not len(ranked):
            return
        firsts = np.unique(population[ranked][:, shape], axis=0, return_index=True)[1]
        best = ranked[np.sort(firsts)[:_SURVIVORS]]
        survivors, scores = population[best], scores[best]
        parents = survivors[(rng.random(_POPULATION) ** 3 * len(survivors)).astype(int)]
        moves = rng.integers(-2, 3, parents.shape) * (rng.random(parents.shape) < 0.4)
        population = np.vstack([survivors, np.clip(parents + moves, 0, counts - 1)])
    for choices, merit, row in zip(survivors, scores, best, strict=True):
        chosen = {key: options[key][n] for key, n in zip(options, choices, strict=True)}
        yield Candidate(_keys(probe, chosen), merit, {n: v[row] for n, v in costs.items()})


def smallest(probe: Probe) -> dict[str, Any]:
    """The keys for one PE with one multiplier and the least tiles."""
    tiles = {("tile", size): min(free.only, default=1) for size, free in probe.tunable.items()}
    return _keys(probe, defaultdict(lambda: 1, tiles))


def _scored(
    model: RoughModel, layers: Sequence[Layer], budget: Budget
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The candidates' figures and scores. The score of one that does not fit is infinite."""
    cycles, area = sum(n.repeats * model.cycles(n.sizes) for n in layers), rough_area(model)
    reads = model.strip_reads(layers[0].sizes)
    figures = {"cycles": cycles, "multipliers": model.multipliers, "strip_reads": reads}
    figures |= area._asdict()
    costs = {name: np.broadcast_to(values, len(model.width)) for name, values in figures.items()}
    within = [costs[name] <= most for name, most in budget.limits.items() if name in costs]
    fits = np.all(within, axis=0) & (model.pes <= limits.PES)
    scores = score(cycles, area, model.width, model.pes, model.device, budget.rest)
    return costs, np.where(fits, scores * surcharge_for_reads(reads), np.inf)


def _options(probe: Probe, layers: Sequence[Layer]) -> dict[tuple[str, str], list[int]]:
    """The values that each gene may take, the cheapest first."""
    space = probe.network.system.mapping.space
    # With one PE along an axis it would be the array of another probe.
    options = {("array", index): _ARRAYS[len(space) - 1 :] for index in space}
    options[WIDTH] = _POWERS
    if probe.ports:
        options[PORTS] = list(probe.ports)
    if any(len(kind) > 1 for kind in probe.kinds):
        options[SHARE] = [0, 1]
    if SHARE in options or any(length % GROUPS[0] for length in _contractions(probe, layers)):
        options[GROUP] = list(GROUPS)
    for size, free in probe.tunable.items():
        values = {layer.sizes[size] for layer in layers}
        lengths = _lengths(values)
        if probe.solves and probe.kinds:
            lengths = _solver_lengths(lengths, max(values))
        options["tile", size] = list(free.only) or lengths
    return options | {("block", index): _BLOCKS for index in probe.blockable}


def _lengths(values: Collection[int]) -> list[int]:
    """The tiles for a size of these values. Long ones suit rows that lie across lines."""
    most = min(2 * max(values) - 1, LARGEST_TILE)
    even = (n for n in range(1, most + 1) if all(value % n == 0 for value in values))
    parts = (-(-max(values) // count) for count in (1, 2, 3, 4))
    long = (n for n in parts if LARGEST_TILE < n <= _LONGEST_ROW)
    return sorted({*even, *long, *(n for n in _POWERS if n <= most)})


def _solver_lengths(usual: list[int], size: int) -> list[int]:
    """With the shares of odd numbers of PEs, since the solves' multipliers rule out the even ones.

    Tiles shorter than any group would make each product a row of adders.
    """
    least = GROUPS[-1]
    shares = (least * -(-size // (least * pes)) for pes in _ARRAYS[1:])
    return sorted({*(n for n in usual if n >= least), *shares}) if size > least**2 else usual


def _contractions(probe: Probe, layers: Sequence[Layer]) -> Iterator[int]:
    """The lengths that the products cut into groups, where those are longer than the shortest."""
    for sizes, length in (probe.contraction(p) for kind in probe.kinds for p in kind):
        tunable = [layer.sizes[size] for size in sizes if size in probe.tunable for layer in layers]
        yield from (each for each in tunable or [length] if each > GROUPS[-1])


def _genes(probe: Probe, keys: Mapping[str, Any]) -> dict[tuple[str, str], int]:
    """The genes that these mapping keys settle."""
    system = probe.network.system
    array = zip(system.mapping.space, keys.get("array", ()), strict=False)
    genes = {("array", index): count for index, count in array}
    genes |= {("block", index): count for index, count in keys.get("block", {}).items()}
    genes |= {GROUP: keys["group"]} if "group" in keys else {}
    genes |= {SHARE: int(keys["share"] in (True, "kernels"))} if "share" in keys else {}
    width = keys.get("multipliers" if system.factors else "lanes")
    return genes | ({WIDTH: width} if isinstance(width, int) else {})


def _keys(probe: Probe, chosen: dict[tuple[str, str], int]) -> dict[str, Any]:
    system = probe.network.system
    multiplies = bool(system.factors)
    carried = probe.network.carried if probe.solves else ()
    drifting = (chosen["array", index] - 1 for index in system.mapping.space if index in carried)
    split = system.document["mapping"].get("split")
    return {
        **probe.form,
        **({"split": split} if split else {}),
        "space": list(system.mapping.space),
        "array": [chosen["array", index] for index in system.mapping.space],
        "tile": probe.form.get("tile", {}) | {size: chosen["tile", size] for size in probe.tunable},
        "block": {index: chosen.get(("block", index), 1) for index in system.indices},
        **({"multipliers": chosen[WIDTH], "lanes": 1} if multiplies else {"lanes": chosen[WIDTH]}),
        "share": bool(chosen.get(SHARE)) or "vectors",
        **({"group": chosen[GROUP]} if GROUP in chosen else {}),
        "buffers": 2 + _DRIFT_A_PE * sum(drifting),
        **({"ports": chosen[PORTS]} if probe.ports else {}),
    }
