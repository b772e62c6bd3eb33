"""Random inputs for any spec, with tables of integers for which its rounds are valid."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cosmotron.errors import CosmotronError
from cosmotron.evaluate.demand import check_demand
from cosmotron.evaluate.inputs import generator_names, random_inputs
from cosmotron.evaluate.rounds import OutOfRange, round_values, rounds_of
from cosmotron.ir.system import System

_TRIALS = 300
_ENOUGH = 4
"""Valid draws, of which the one with the most work is kept."""
_SHARE_OF_ZEROS = 0.15


def random_problem(
    system: System, rng: np.random.Generator, limits: Mapping[str, int] | None = None
) -> dict[str, np.ndarray]:
    """An array for each input in memory. No size of a round passes its limit."""
    if not system.rounds:
        return random_inputs(system, rng)
    views, data = system.rounds.views, {}
    for name, generator in generator_names(system).items():
        whole = system.memory[views[name].tensor if name in views else name]
        data[whole.name] = replace(whole, test=generator)
    tables = _tables(system, rng, limits or {})
    return tables | random_inputs(replace(system, tensors=data, equations=(), rounds=None), rng)


def _tables(
    system: System, rng: np.random.Generator, limits: Mapping[str, int]
) -> dict[str, np.ndarray]:
    """Draws tables until the rounds are valid, since the spec does not say what they may hold."""
    assert system.rounds
    valid: list[tuple[int, dict[str, np.ndarray]]] = []
    refusal = CosmotronError("found no tables within the design's limits", system.position)
    for _ in range(_TRIALS):
        tables = {name: _drawn(system, name, rng) for name in system.rounds.tables}
        try:
            rounds = list(round_values(system, tables))
        except OutOfRange as error:
            refusal = error
            continue
        if all(values[name] <= limit for values in rounds for name, limit in limits.items()):
            work = sum(math.prod(values[s] for s in system.indices.values()) for values in rounds)
            valid.append((work, tables))
        if len(valid) >= _ENOUGH and any(work for work, _ in valid):
            break
    for work, tables in sorted(valid, key=lambda draw: -draw[0]):
        try:
            for round in rounds_of(system, tables):
                check_demand(round.system)
        except CosmotronError as error:
            refusal = error
        else:
            if work:
                return tables
    raise refusal


def _drawn(system: System, table: str, rng: np.random.Generator) -> np.ndarray:
    assert system.rounds
    shape = system.shape(table)
    pages = [
        system.shape(view.tensor)[view.paging.page_axis]
        for view in system.rounds.views.values()
        if view.paging and view.paging.table == table
    ]
    if pages:
        return np.resize(rng.permutation(min(pages)), shape)
    reach = int(rng.choice([size.value for size in system.sizes.values()]))
    values = rng.integers(max(reach // rng.choice([1, math.prod(shape)]), 1) + 1, size=shape)
    values[rng.random(shape) < _SHARE_OF_ZEROS] = 0
    return np.sort(values) if rng.integers(2) else values


def out_of_range(system: System, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray] | None:
    """The inputs with a table's values so large that the run must end, if there can be such."""
    for table in reversed(system.rounds.tables) if system.rounds else ():
        spoilt = {**inputs, table: np.full_like(inputs[table], 1 << 30)}
        try:
            list(round_values(system, spoilt))
        except OutOfRange:
            return spoilt
    return None
