"""Decides which of the rough model's mappings are scheduled, and when to look further afield."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from cosmotron.tuning.budget import Budget
from cosmotron.tuning.probe import Probe
from cosmotron.tuning.search import Candidate, candidates, smallest
from cosmotron.tuning.trials import Trials

_CANDIDATES_PER_SPACE = 3
_FAR_BEHIND = 1.2
_LAST_RESORTS = ((0.5, 0.12), (0.12, 0.12), (0.06, 0.06))
_CORRECTIONS, _MARGIN = 3, 0.97
_STANDS_FOR = {"flip_flops": "luts"}
"""The rough model's nearest figure, for each resource that it does not count."""

_GOOD_IN_ITS_FORM, _GOOD_IN_ITS_STORAGE = 0.95, 0.85
"""The shares of the roofline under which other forms, and more storage, are tried."""
_GAIN_OF_A_FORM, _GAIN_OF_STORAGE = 0.97, 0.9
"""They must promise this share of the best cycles so far, or less."""


def fill(
    trials: Trials,
    probes: Sequence[Probe],
    other_forms: Callable[[], Sequence[Probe]],
    growth: Sequence[int],
) -> None:
    """Tries the spec's own mapping and the rough model's best. Raises if none fits.

    `growth` has the multiples of the budget's storage that it may go on to.
    """
    budget, count = trials.budget, trials.effort.shares[0][2]
    if not trials.system.mapping.is_open:
        trials.attempt({})
    for logic, storage, most in trials.effort.shares:
        _try_best(trials, probes, budget.share(logic, storage), most)
    if trials.attained < _GOOD_IN_ITS_FORM:
        others = other_forms()
        _try_best(trials, others, budget, count, _GAIN_OF_A_FORM * trials.fewest_cycles)
        probes = [*probes, *others]
    for factor in growth:
        if trials.attained < _GOOD_IN_ITS_STORAGE:
            trials.grow(budget.share(1, factor))
            _try_best(trials, probes, trials.budget, count, _GAIN_OF_STORAGE * trials.fewest_cycles)
    for logic, storage in _LAST_RESORTS:
        if not trials.choices:
            _try_best(trials, probes, trials.budget.share(logic, storage), 2)
    for probe in () if trials.choices else probes:
        trials.attempt(smallest(probe))
    if not trials.choices:
        raise trials.nothing_fits()


def _try_best(
    trials: Trials, probes: Sequence[Probe], budget: Budget, count: int, to_beat: float = math.inf
) -> None:
    """Where the best turns out too large, it looks again in a budget that allows for the error."""
    for _ in range(1 + _CORRECTIONS):
        ranked = _ranked(trials, probes, budget, count, to_beat)
        used = [trials.attempt(candidate.keys) for candidate in ranked]
        if not (used and used[0]) or trials.budget.load(used[0]) <= 1:
            return
        budget, count = _corrected(budget, trials.budget, ranked[0], used[0]), min(count, 2)
        to_beat = min(to_beat, _MARGIN * trials.fewest_cycles)


def _ranked(
    trials: Trials, probes: Sequence[Probe], budget: Budget, count: int, to_beat: float
) -> list[Candidate]:
    """The best, with only a few of each probe. Mappings that cost the same are the same hardware.

    The rough model does not see how a solver's PEs wait for each other, so each of its probes
    that is not far behind gets a place.
    """
    distinct: dict[object, Candidate] = {}
    firsts: list[Candidate] = []
    for probe in probes:
        own: dict[object, Candidate] = {}
        for candidate in candidates(probe, trials.layers, budget, trials.machine, trials.kept):
            if candidate.costs["cycles"] >= to_beat or len(own) == _CANDIDATES_PER_SPACE:
                break
            own.setdefault((probe.order, *map(round, candidate.costs.values())), candidate)
        firsts += list(own.values())[: bool(probe.solves)]
        distinct = own | distinct
    best = sorted(distinct.values(), key=lambda candidate: candidate.score)[:count]
    return best + [c for c in firsts if c not in best and c.score < _FAR_BEHIND * best[0].score]


def _corrected(
    rough: Budget, real: Budget, candidate: Candidate, used: Mapping[str, int]
) -> Budget:
    """Each limit that the candidate broke, in the rough model's measure."""
    for name, most in real.limits.items():
        if used[name] > most:
            counted = _STANDS_FOR.get(name, name)
            limit = candidate.costs[counted] * most / used[name] * _MARGIN
            rough = replace(rough, **{counted: min(limit, getattr(rough, counted))})
    return rough
