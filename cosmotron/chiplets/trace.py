"""A simulation in the Trace Event format, which Perfetto opens. A microsecond is a cycle."""

import json
from collections.abc import Iterator
from typing import Any

from cosmotron.chiplets.record import Simulation
from cosmotron.ir.network import Place


def trace_text(simulation: Simulation) -> str:
    events = (json.dumps(event, separators=(",", ":")) for event in _events(simulation))
    return '{"traceEvents":[\n' + ",\n".join(events) + "\n]}\n"


def _events(simulation: Simulation) -> Iterator[dict[str, Any]]:
    """A group of tracks for each place, and in it a track for each process."""
    groups: dict[Place, int] = {}
    tracks: dict[tuple[Place, str], dict[str, int]] = {}
    for place, process in sorted({(span.place, span.process) for span in simulation.spans}):
        if place not in groups:
            groups[place] = len(groups) + 1
            kind = "PE" if place in simulation.pes else "edge"
            name = f"{kind} {list(place)}" if place else "shared"
            yield {"ph": "M", "name": "process_name", "pid": groups[place], "args": {"name": name}}
        track = tracks[place, process] = {"pid": groups[place], "tid": len(tracks) + 1}
        yield {"ph": "M", "name": "thread_name", **track, "args": {"name": process}}
    for span in simulation.spans:
        ready = span.start - span.blocked
        for kind, name, start, cycles in (
            ("starved", f"starved on {span.starved_on}", ready - span.starved, span.starved),
            ("blocked", f"blocked on {span.blocked_on}", ready, span.blocked),
            ("firing", span.process, span.start, span.end - span.start),
        ):
            if cycles:
                track = tracks[span.place, span.process]
                yield {"ph": "X", "cat": kind, "name": name, "ts": start, "dur": cycles, **track}
