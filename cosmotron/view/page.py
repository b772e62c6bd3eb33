"""Gathers the parts of the page, and says of each figure which array and problem it describes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cosmotron.chiplets import simulate
from cosmotron.evaluate.demand import useful_macs, useful_macs_if_quick
from cosmotron.ir.copies import resolve_copies
from cosmotron.ir.network import Network, Place
from cosmotron.ir.network_text import overview
from cosmotron.performance.estimation import Estimate, estimate
from cosmotron.plan.machine import Machine
from cosmotron.progress import announce
from cosmotron.view import drawing
from cosmotron.view.listings import listings, pe_listings
from cosmotron.view.markup import render
from cosmotron.view.playback import Playback
from cosmotron.view.roofline import Run, draw_roofline
from cosmotron.view.sample import playable
from cosmotron.view.schematic import Schematic, pe_name

_LEAST_SHARE = 0.0005
"""A cause of stalls that would print as 0.0% is left out."""


@dataclass(frozen=True)
class Page:
    html: str
    notes: tuple[str, ...]


def build_page(network: Network, schematic: Schematic, *, one_round: bool) -> Page:
    """The schematic may be that of a smaller array than the network's.

    `one_round` says that the network is the largest round of a spec that has several.
    """
    drawn, sample = schematic.network, playable(schematic.network)
    playback = None
    if sample:
        announce(f"Simulating {_sizes(sample)}")
        playback = Playback(schematic, sample, simulate(sample))
    problem = "the largest round" if one_round else "the whole problem"
    scope = f"{problem} on {drawing.pe_count(network)}"
    is_cut = sample is not None and (drawn is not network or _sizes(sample) != _sizes(network))
    played = scope
    if sample and is_cut:
        played = f"a stand-in of {drawing.pe_count(sample)} with {_sizes(sample)}"
    model = estimate(network)
    whole = _whole_run(scope, network, model, None if is_cut else playback)
    runs = [whole]
    if playback and is_cut and drawn is network:  # A smaller array would have a lower roof.
        macs = useful_macs(resolve_copies(playback.network.system)[0])
        runs.append(_simulated_run(played, macs, playback))
    runs = [run for run in runs if run.macs and run.traffic]
    bandwidth = min(Machine().memory_bandwidth, network.system.mapping.bus / 8)
    bandwidth *= network.system.mapping.port_count
    notes = tuple(_notes(network, drawn, sample, one_round))
    html = render(
        "page.html.j2",
        title=drawing.title(network),
        subtitle=drawing.subtitle(network, drawn),
        sizes=_sizes(network),
        figures=list(_figures(network, whole, model)),
        scope=scope,
        played=played,
        is_cut=is_cut,
        whole_array=drawing.pe_count(network),
        drawn_array=drawing.pe_count(drawn),
        notes=notes,
        array=drawing.draw(schematic, network, captions=False),
        array_width=drawing.bare_width(schematic),
        dataflows=schematic.dataflows,
        facts=overview(network).partition("\n\n")[0].splitlines(),
        playback=playback and playback.data(),
        shares=playback and [pair for pair in playback.shares() if pair[1] >= _LEAST_SHARE],
        units=playback and [unit.name for unit in playback.units],
        roofline=runs and draw_roofline(network.multipliers, bandwidth, runs),
        peak=network.multipliers,
        runs=runs,
        recurrences=network.system.document["recurrences"].strip("\n"),
        listings=listings(network),
        pe_programs=_pe_programs(network, drawn),
    )
    return Page(str(html), notes)


def _sizes(network: Network) -> str:
    """The sizes that the spec names. A number in a tensor's shape is a size too, but nameless."""
    system = network.system
    named = (size for size in system.sizes.values() if size.name in system.document["sizes"])
    return ", ".join(f"{size.name} = {size.value}" for size in named)


def _whole_run(scope: str, network: Network, model: Estimate, playback: Playback | None) -> Run:
    """Its count of multiply-accumulates is 0 where the problem is too large to count them."""
    # Without its copy chains, a system has fewer dependences to search.
    macs = useful_macs_if_quick(resolve_copies(network.system)[0]) or 0
    if playback:
        return _simulated_run(scope, macs, playback)
    return Run(scope, "estimated", macs, model.cycles, max(model.bytes_read, model.bytes_written))


def _simulated_run(scope: str, macs: int, playback: Playback) -> Run:
    simulation = playback.simulation
    return Run(scope, "simulated", macs, simulation.cycles, max(simulation.memory_bytes))


def _figures(network: Network, run: Run, model: Estimate) -> Iterator[tuple[str, str]]:
    yield f"Cycles, {run.source}", f"{run.cycles:,}"
    if run.macs:
        yield f"Utilization, {run.source}", f"{run.rate / network.multipliers:.1%}"
    yield "Bottleneck, estimated", model.bottleneck


def _pe_programs(network: Network, drawn: Network) -> dict[str, Any]:
    """Plain data for programs.js: the program of each PE that is drawn or is last along an axis.

    PEs share most of their text, so a program refers to its pieces by their numbers in `texts`.
    """
    axes = zip(drawn.array, network.array, strict=True)
    coordinates = (sorted({*range(shown), count - 1}) for shown, count in axes)
    places: list[Place] = list(itertools.product(*coordinates))
    texts: dict[str, int] = {}

    def number(text: str) -> int:
        return texts.setdefault(text, len(texts))

    pes = {
        pe_name(place): {
            nest.heading: {
                "loops": number(nest.loops),
                "processes": [list(map(number, vars(p).values())) for p in nest.processes],
            }
            for nest in nests
        }
        for place, nests in zip(places, pe_listings(network, places), strict=True)
    }
    return {"pes": pes, "texts": list(texts)}


def _notes(
    network: Network, drawn: Network, sample: Network | None, one_round: bool
) -> Iterator[str]:
    if one_round:
        yield "The page shows one round, with every size at its largest."
    if drawn is not network:
        yield (
            "The picture, what stays and moves, the timeline and the PEs' time are of a stand-in: "
            f"the same mapping on {drawing.pe_count(drawn)}. The figures at the top, the roofline, "
            f"the schedule and the programs are of the whole array of {drawing.pe_count(network)}."
        )
    if sample is None:
        yield "No problem that this design takes is short enough to play, so it has no timeline."
    elif _sizes(sample) != _sizes(network):
        yield (
            "The animation, the timeline and the PEs' time simulate a smaller problem: "
            f"{_sizes(sample)}. Its share of stalls may differ."
        )
