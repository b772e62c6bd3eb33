"""Times a problem in the simulator: whole where that is quick, and else from a part of it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

from cosmotron.chiplets import simulate
from cosmotron.errors import CosmotronError
from cosmotron.ir.network import Network
from cosmotron.lang.load import resized
from cosmotron.ops.operation import Solve
from cosmotron.performance.estimation import estimate
from cosmotron.performance.steps import process_firings
from cosmotron.plan.machine import Machine

Source = Literal["simulated", "extrapolated", "estimated"]
SOURCES: tuple[Source, ...] = ("simulated", "extrapolated", "estimated")
"""Where a count of cycles comes from, the most accurate first."""

_MOST_FIRINGS = 300_000
_FIRINGS_TO_SET_UP = 20
"""Building one copy of a process takes the simulator as long as this many firings."""


class TrialRun(NamedTuple):
    cycles: int
    source: Source
    firings: int
    """What the simulation cost."""


def trial_run(
    network: Network,
    sizes: Mapping[str, int],
    machine: Machine,
    allowance: float,
    to_rank: bool = False,
) -> TrialRun:
    """The cycles of a problem, from a simulation of about `allowance` firings.

    If the problem has more, a smaller one is simulated, and the estimate's error on it is
    extrapolated. The error is taken to grow as a power of the estimate. A second, still smaller
    problem gives that power: 0 for a fixed delay, 1 for a steady share.

    A small solver mostly waits for its chain of solves, which a large one hides. Scaling that up
    would drown the differences between its mappings, so `to_rank` them it is only added.
    """
    part = _cut_down(network, dict(sizes), allowance)
    cost = firings(network, part)
    if cost > max(allowance, _MOST_FIRINGS):
        return TrialRun(estimate(network, sizes, machine).cycles, "estimated", 0)
    cycles = simulate(network, None, machine, sizes=part).cycles
    if part == sizes:
        return TrialRun(cycles, "simulated", cost)
    if to_rank and any(isinstance(process.operation, Solve) for process in network.processes):
        whole, near = (estimate(network, each, machine).cycles for each in (sizes, part))
        return TrialRun(whole + cycles - near, "extrapolated", cost)
    smaller = _cut_down(network, part, 0.6 * cost)
    whole, near, far = (estimate(network, each, machine).cycles for each in (sizes, part, smaller))
    missed, power = cycles - near, 1.0
    if near > far:
        cost += firings(network, smaller)
        missed_before = simulate(network, None, machine, sizes=smaller).cycles - far
        if missed * missed_before > 0:
            power = min(max(math.log(missed / missed_before, near / far), 0), 1)
    return TrialRun(round(whole + missed * (whole / near) ** power), "extrapolated", cost)


def firings(network: Network, sizes: Mapping[str, int]) -> int:
    """The simulator's work: about how many times any process handles a tile."""
    copies = sum(len(network.places(process)) for process in network.processes)
    return round(sum(process_firings(network, sizes).values()) + _FIRINGS_TO_SET_UP * copies)


def _cut_down(network: Network, sizes: dict[str, int], allowance: float) -> dict[str, int]:
    """Smaller sizes that take about `allowance` firings.

    It drops whole blocks, so that the ragged ones at the edges stay as they are.
    """
    system = network.system
    pes = dict(zip(system.mapping.space, network.array, strict=True))
    spans = {n: s.tile for n, s in system.sizes.items() if not s.fixed and not s.expression}
    for index, name in system.indices.items():
        if name in spans:
            span = system.sizes[name].tile * pes.get(index, 1) * network.block.get(index, 1)
            spans[name] = max(spans[name], span)
    blocks = {name: sizes[name] // span for name, span in spans.items()}
    while max(blocks.values(), default=0) > 1:
        if (excess := firings(network, sizes) / allowance) <= 1:
            break
        name = max(blocks, key=blocks.__getitem__)
        dropped = blocks[name] // 2 if excess > 4 else max(blocks[name] // 4, 1)
        try:
            smaller = resized(
                system, {n: sizes[n] - dropped * spans[n] * (n == name) for n in spans}
            )
        except CosmotronError:
            blocks[name] = 0
            continue
        blocks[name] -= dropped
        sizes = {n: size.value for n, size in smaller.sizes.items()}
    return sizes
