"""What `run` adds on the `chiplets` target."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from cosmotron.cli import output

if TYPE_CHECKING:
    from cosmotron.chiplets import Simulation

_MOST_PES = 64


def write_trace(simulation: Simulation, path: Path) -> None:
    from cosmotron.chiplets.trace import trace_text
    from cosmotron.inputs.output_files import replacing

    with replacing(path) as scratch:
        scratch.write_text(trace_text(simulation), encoding="utf-8")


def lines(simulation: Simulation) -> list[str]:
    pes = [["PE", "busy", "starved", "blocked", "idle"]]
    for place, time in list(simulation.pes.items())[:_MOST_PES]:
        shares = (f"{cycles / simulation.cycles:.1%}" for cycles in vars(time).values())
        pes.append([str(list(place)), *shares])
    if len(simulation.pes) > _MOST_PES:
        pes.append(["...", "", "", "", "--json lists them all"])
    sizes: Counter[str] = Counter()
    for link in simulation.links:
        sizes[link.channel] += link.bytes
    links = [("Link", "bytes, over all copies"), *((name, f"{n:,}") for name, n in sizes.items())]
    memory = "Memory: {:,} bytes read, {:,} written.".format(*simulation.memory_bytes)
    return [*output.columns(pes, "  "), "", *output.columns(links, "  "), memory]
