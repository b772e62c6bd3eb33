"""Gathers the parts of the page, and says where they show less than was asked for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from cosmotron.chiplets import simulate
from cosmotron.evaluate.demand import useful_macs, useful_macs_if_quick
from cosmotron.ir.copies import resolve_copies
from cosmotron.ir.network import Network
from cosmotron.ir.network_text import overview
from cosmotron.performance.estimation import estimate
from cosmotron.performance.machine import Machine
from cosmotron.progress import announce
from cosmotron.view import drawing
from cosmotron.view.film import Film
from cosmotron.view.layout import Layout
from cosmotron.view.markup import render
from cosmotron.view.programs import programs
from cosmotron.view.roofline import Run, draw_roofline
from cosmotron.view.sample import playable


@dataclass(frozen=True)
class Page:
    html: str
    notes: tuple[str, ...]


def build_page(network: Network, layout: Layout) -> Page:
    """`layout` may be that of a smaller array than the network's."""
    sample = playable(layout.network)
    film = None
    if sample:
        announce(f"Simulating {_sizes(sample)}")
        film = Film(layout, sample, simulate(sample))
    whole = _whole_run(network, film)
    runs = [run for run in (whole, _sample_run(network, film)) if run and run.macs and run.traffic]
    peak = network.multipliers
    bandwidth = min(Machine().memory_bandwidth, network.system.mapping.bus / 8)
    pes = [box for box in layout.boxes if box.kind == "pe"]
    notes = tuple(_notes(network, layout.network, sample))
    html = render(
        "page.html.j2",
        title=drawing.title(network),
        subtitle=drawing.subtitle(network, layout.network),
        sizes=_sizes(network),
        figures=list(_figures(network, whole)),
        notes=notes,
        array=drawing.draw(layout, network, captions=False),
        flows=[(flow, drawing.colour(flow)) for flow in layout.flows],
        facts=overview(network).partition("\n\n")[0].splitlines(),
        film=film and film.data(),
        shares=film and [(state, share) for state, share in film.shares() if share >= 0.0005],
        units=film and [unit.name for unit in film.units],
        roofline=runs and draw_roofline(peak, bandwidth, runs),
        peak=peak,
        runs=runs,
        recurrences=network.system.document["recurrences"].strip("\n"),
        programs=programs(network, [layout.place(box.cell) for box in pes]),
        pe_names=[box.title for box in pes],
    )
    return Page(str(html), notes)


def _sizes(network: Network) -> str:
    return ", ".join(f"{name} = {size.value}" for name, size in network.system.sizes.items())


def _is_whole(network: Network, sample: Network) -> bool:
    return sample.array == network.array and _sizes(sample) == _sizes(network)


def _whole_run(network: Network, film: Film | None) -> Run:
    """Its count of multiply-accumulates is 0 where the problem is too large to count them."""
    # Without its copy chains, a system has fewer dependences to search.
    macs = useful_macs_if_quick(resolve_copies(network.system)[0]) or 0
    if film and _is_whole(network, film.network):
        simulation = film.simulation
        return Run(
            "This problem", "simulated", macs, simulation.cycles, max(simulation.memory_bytes)
        )
    model = estimate(network)
    traffic = max(model.bytes_read, model.bytes_written)
    return Run("This problem", "estimated", macs, model.cycles, traffic)


def _sample_run(network: Network, film: Film | None) -> Run | None:
    """The smaller problem, if it ran under the same roof."""
    if not film or film.network.array != network.array or _is_whole(network, film.network):
        return None
    macs, simulation = useful_macs(resolve_copies(film.network.system)[0]), film.simulation
    return Run("The timeline's", "simulated", macs, simulation.cycles, max(simulation.memory_bytes))


def _figures(network: Network, run: Run) -> Iterator[tuple[str, str]]:
    yield f"Cycles, {run.source}", f"{run.cycles:,}"
    if run.macs:
        yield f"Utilization, {run.source}", f"{run.rate / network.multipliers:.1%}"
    yield "Bottleneck, estimated", estimate(network).bottleneck


def _notes(network: Network, drawn: Network, sample: Network | None) -> Iterator[str]:
    if drawn.array != network.array:
        yield (
            f"The picture and the timeline show the same mapping on {drawing.shape(drawn)} PEs. "
            f"All else is of the whole array of {drawing.shape(network)}."
        )
    if sample is None:
        yield "No problem that this design takes is short enough to play, so it has no timeline."
    elif _sizes(sample) != _sizes(network):
        yield (
            f"The animation and the timeline simulate a smaller problem: {_sizes(sample)}. "
            "Its share of stalls may differ."
        )
