"""Turns a simulation into what the page plays: tiles on wires, and each PE's states in time."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from cosmotron.chiplets.record import Simulation, Span, working_units
from cosmotron.chiplets.simulation import MOST_FIRINGS
from cosmotron.ir.network import Network, Place, Process
from cosmotron.ops.operation import Load, Store
from cosmotron.performance.steps import Steps, first_steps
from cosmotron.view.dataflows import tile_name
from cosmotron.view.schematic import Schematic


class State(NamedTuple):
    kind: str
    """busy, starved, blocked or idle, as the simulator counts them."""
    cause: str
    """Such as "waits for", with the `name` to follow."""
    name: str = ""
    """The tensor or variable that the PE waits for, or has no room for."""


_WORKING = State("busy", "working")
_SLOW = State("starved", "an operand arrives slowly")
_DONE = State("idle", "no work left")

Interval = tuple[int, int, State]
"""A first cycle, the cycle after the last, and the state between them."""


class Playback:
    """A simulated run, arranged by the boxes and wires of the picture."""

    def __init__(self, schematic: Schematic, network: Network, simulation: Simulation) -> None:
        """`network` is the one that the schematic shows, perhaps with smaller sizes."""
        self.schematic, self.network, self.simulation = schematic, network, simulation
        self._spans: dict[tuple[str, Place], list[Span]] = defaultdict(list)
        for span in simulation.spans:
            self._spans[span.process, span.place].append(span)
        self._nests: dict[tuple[str, Place], Steps] = {}
        self._carries = {c.name: tile_name(network, c.sender) for c in network.channels}
        self.units = working_units(network)
        self._pes = {schematic.place(box.spot): box for box in schematic.boxes if box.kind == "pe"}
        self.states = {place: self._states(place) for place in self._pes}

    def shares(self) -> list[tuple[State, float]]:
        """How all PEs together spend the run: work first, then the largest losses."""
        totals: Counter[State] = Counter()
        for intervals in self.states.values():
            for start, end, state in intervals:
                totals[state] += end - start
        ranked = sorted(totals, key=lambda state: (state != _WORKING, -totals[state], state))
        return [(state, totals[state] / totals.total()) for state in ranked]

    def data(self) -> dict[str, Any]:
        """Plain data for player.js. Intervals are flat lists of start, end and state number."""
        states = list(dict.fromkeys([_WORKING, *(state for state, _ in self.shares())]))
        numbers = {state: number for number, state in enumerate(states)}
        pes = [
            {
                "name": box.title,
                "intervals": [n for a, b, s in self.states[place] for n in (a, b, numbers[s])],
                "points": sorted(self._points(place)),
            }
            for place, box in self._pes.items()
        ]
        return {
            "cycles": self.simulation.cycles,
            "step": self.network.step_cycles,
            "indices": list(self.network.system.indices),
            "states": [
                {**s._asdict(), "label": self.schematic.labels.get(s.name, "")} for s in states
            ],
            "pes": pes,
            "memory": list(self._memory()),
            "wires": list(self._wires()),
        }

    def _firings(self, process: Process, place: Place) -> Steps:
        """The values of the loop counters at each firing of one copy of a process."""
        key = process.nest.name, place
        if key not in self._nests:
            known = self.network.system.symbol_values() | self.network.position(process.site, place)
            self._nests[key] = first_steps(process.nest, Steps.single(known), MOST_FIRINGS)
        steps = self._nests[key]
        return steps[np.flatnonzero(steps.of(process.domain))]

    def _states(self, place: Place) -> list[Interval]:
        """The states of one PE, from the first cycle of the run to the last."""
        spans = [span for unit in self.units for span in self._spans[unit.name, place]]
        spans.sort(key=lambda span: -span.start)
        # Later layers cover earlier ones: of two units that wait, the one to fire next is named.
        layers = [(0, self.simulation.cycles, _DONE)]
        layers.append((0, max((span.end for span in spans), default=0), _SLOW))
        for span in (span for span in spans if span.starved_on):
            name = self._carries.get(span.starved_on or "", "")
            own = "its turn" if span.starved_on == "multipliers" else "its loop counters"
            state = State("starved", "waits for" if name else f"waits for {own}", name)
            ready = span.start - span.blocked
            layers.append((ready - span.starved, ready, state))
        for span in (span for span in spans if span.blocked_on):
            name = self._carries.get(span.blocked_on or "", "")
            state = State("blocked", "no room for" if name else "no room for its result", name)
            layers.append((span.start - span.blocked, span.end, state))
        layers += [(span.start, span.start + span.busy, _WORKING) for span in spans]
        return _flattened(layers)

    def _points(self, place: Place) -> set[tuple[int, ...]]:
        """When the PE starts on a point, and the point's indices."""
        starts: dict[tuple[int, ...], int] = {}
        for unit in self.units:
            if spans := self._spans[unit.name, place]:
                steps = self._firings(unit, place)
                points = zip(*(steps.of(index).tolist() for index in unit.point), strict=True)
                for point, span in zip(points, spans, strict=True):
                    starts[point] = min(span.start, starts.get(point, span.start))
        return {(start, *point) for point, start in starts.items()}

    def _memory(self) -> Iterator[dict[str, Any]]:
        """The timeline's row for each tensor that is read or written."""
        numbers = {dataflow.name: dataflow.number for dataflow in self.schematic.dataflows}
        rows: dict[tuple[str, str], list[Interval]] = defaultdict(list)
        for process in self.network.processes:
            if isinstance(move := process.operation, Load | Store):
                verb = "read" if isinstance(move, Load) else "write"
                for place in self.network.places(process):
                    spans = self._spans[process.name, place]
                    rows[verb, move.tensor] += [(s.start, s.end, _WORKING) for s in spans]
        for (verb, tensor), layers in sorted(rows.items(), key=lambda row: row[0][0]):
            yield {
                "name": f"{verb} {self.schematic.labels[tensor]}",
                "dataflow": numbers.get(tensor),
                "intervals": [n for start, end, _ in _flattened(layers) for n in (start, end, 0)],
            }

    def _wires(self) -> Iterator[dict[str, Any]]:
        """Each wire, with the cycles at which each of its tiles sets out and arrives."""
        for channel in self.network.channels:
            for link in self.network.links(channel):
                if wire := self.schematic.wires.get((channel.name, link.place)):
                    sends = self._firings(channel.sender, link.sender).of(channel.send, link.peers)
                    spans = zip(self._spans[channel.sender.name, link.sender], sends, strict=True)
                    yield {
                        "label": wire.dataflow.label,
                        "dataflow": wire.dataflow.number,
                        "corners": [[round(x, 1), round(y, 1)] for x, y in wire.corners],
                        "tiles": [
                            n for span, sent in spans if sent for n in (span.start, span.end)
                        ],
                    }


def _flattened(layers: Sequence[Interval]) -> list[Interval]:
    """Removes overlaps. Where intervals overlap, the last in the list gives the state."""
    cuts = sorted({time for start, end, _ in layers for time in (start, end)})
    numbers = {time: number for number, time in enumerate(cuts)}
    topmost = np.full(len(cuts), -1)
    for layer, (start, end, _) in enumerate(layers):
        topmost[numbers[start] : numbers[end]] = layer
    shown: list[Interval] = []
    for start, end, layer in zip(cuts, cuts[1:], topmost.tolist(), strict=False):
        if layer >= 0:
            state = layers[layer][2]
            if shown and shown[-1][1:] == (start, state):
                start = shown.pop()[0]
            shown.append((start, end, state))
    return shown
