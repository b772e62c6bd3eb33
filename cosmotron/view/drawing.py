"""Draws a `Layout` as SVG."""

from __future__ import annotations

import math
import textwrap
from collections import Counter
from dataclasses import dataclass

from markupsafe import Markup

from cosmotron.ir.network import Network, Process
from cosmotron.ops.operation import (
    Elementwise,
    Load,
    Matmul,
    MatrixOperation,
    Potrf,
    Reduce,
    Store,
    Trsm,
)
from cosmotron.view.flows import Flow, subject
from cosmotron.view.layout import CHARACTER_WIDTH, EDGE, LONGEST_LABEL, Box, Layout, Point, Wire
from cosmotron.view.markup import counted, render

COLOURS = 8
"""As many as array.css has."""

_MARGIN, _HEADING, _LINE, _NARROWEST = 24, 56, 19, 620
_CORNER = 7


@dataclass(frozen=True)
class Label:
    text: str
    colour: int
    x: float
    y: float

    @property
    def width(self) -> float:
        return len(self.text) * CHARACTER_WIDTH + 10


def draw(layout: Layout, network: Network, *, captions: bool) -> Markup:
    """`layout` may be that of a smaller array than the network's. A page has its own captions."""
    width = max(layout.width, _NARROWEST if captions else 0)
    top = _MARGIN + (_HEADING if captions else 0)
    legend = _legend(layout, width) if captions else []
    legend_top = top + layout.height + 34
    wires = distinct_wires(layout)
    return render(
        "array.svg.j2",
        captions=captions,
        title=title(network),
        subtitle=subtitle(network, layout.network),
        width=math.ceil(width + 2 * _MARGIN),
        height=math.ceil(legend_top + len(legend) * _LINE if legend else legend_top - 10),
        margin=_MARGIN,
        origin=(_MARGIN + (width - layout.width) / 2, top),
        colours=sorted({colour(flow) for flow in layout.flows}),
        boxes=[_box(layout, box, wires) for box in layout.boxes],
        wires=[(wire, colour(wire.flow), _path(wire.points)) for wire in wires],
        labels=_wire_labels(layout, wires),
        legend=[(*line, legend_top + n * _LINE) for n, line in enumerate(legend)],
        legend_indent=_legend_indent(layout),
    )


def title(network: Network) -> str:
    return ", ".join(filter(None, (network.system.name, network.system.mapping.style)))


def shape(network: Network) -> str:
    return " \N{MULTIPLICATION SIGN} ".join(map(str, network.array))


def colour(flow: Flow) -> int:
    return flow.number % COLOURS


def distinct_wires(layout: Layout) -> list[Wire]:
    """Two channels of one flow may share a wire."""
    return list({(w.flow.number, w.points): w for w in layout.wires.values()}.values())


def subtitle(network: Network, drawn: Network) -> str:
    mapping = network.system.mapping
    parts = [
        f"{shape(network)} PE{'s' * (network.pes > 1)} along {' and '.join(mapping.space)}"
        + ("" if drawn.array == network.array else f" (drawn as {shape(drawn)})"),
        counted(network.multipliers, "multiplier"),
        mapping.format.name,
    ]
    return " · ".join(parts)


def short(text: str, most: int = LONGEST_LABEL) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _unit(process: Process) -> str | None:
    match process.operation:
        case Matmul() | Trsm() | Potrf() as operation:
            return type(operation).__name__.lower()
        case Elementwise(name=name):
            return name
        case Reduce(name=name):
            return f"row{name}"
    return None


def _units(box: Box) -> list[str]:
    """Names the matrix units, one a line, and counts the rest if there is no room for them."""
    matrix = [p for p in box.processes if isinstance(p.operation, MatrixOperation)]
    others = [name for p in box.processes if p not in matrix and (name := _unit(p))]
    counts = Counter(filter(None, map(_unit, matrix)))
    names = [name if n == 1 else f"{n} {name}s" for name, n in counts.items()]
    room = int((box.width - 10) / 6.4)
    rest = " ".join(others)
    names.append(rest if len(rest) <= room else counted(len(others), "vector op"))
    unbroken = (name.replace(" ", "\N{NO-BREAK SPACE}") for name in names if name)
    lines = textwrap.wrap(", ".join(unbroken), room)
    most = max(1, int((box.height - 46) // 13))
    return [*lines[: most - 1], short(" ".join(lines[most - 1 :]), room)] if lines[most:] else lines


def _chips(flows: list[Flow], left: float, width: float, y: float) -> list[Label]:
    """A centred row of names, cut short where they would not fit."""
    for most in range(LONGEST_LABEL, 1, -1):
        labels = [Label(short(flow.name, most), colour(flow), 0, y) for flow in flows]
        if sum(label.width + 3 for label in labels) <= width:
            break
    while sum(label.width + 3 for label in labels) > width and len(labels) > 1:
        labels = [*labels[:-2], Label("…", labels[-2].colour, 0, y)]
    x = left + (width - sum(label.width + 3 for label in labels) + 3) / 2
    placed = []
    for label in labels:
        placed.append(Label(label.text, label.colour, x + label.width / 2, y))
        x += label.width + 3
    return placed


def _box(layout: Layout, box: Box, wires: list[Wire]) -> dict[str, object]:
    left, right, caption = box.x, box.x + box.width, box.title
    chips, units, bottom = [], [], box.y + box.height
    if box.kind == "pe":
        units = _units(box)
        kept = [flow for flow in layout.flows if flow.stays]
        chips = _chips(kept, left + 2, box.width - 4, bottom - 17)
    elif box.kind == "feeder":
        names = {subject(layout.network, process) for process in box.processes}
        held = [flow for flow in layout.flows if flow.name in names]
        chips = _chips(held, left, box.width, box.y + box.height / 2)
    else:
        # A bar reaches as far as the wires that land on it.
        ends = [w.points[0][0] for w in wires if w.sender == box.cell]
        ends += [w.points[-1][0] for w in wires if w.receiver == box.cell]
        left, right = min([left, *(x - 10 for x in ends)]), max([right, *(x + 10 for x in ends)])
        moves = [p.operation for p in box.processes if isinstance(p.operation, Load | Store)]
        work = [move.tensor for move in moves] or [_unit(p) or p.name for p in box.processes]
        caption = short(f"{box.title}: {', '.join(dict.fromkeys(work))}", int((right - left) / 7))
    return vars(box) | {
        "x": left,
        "width": right - left,
        "caption": caption,
        "chips": chips,
        "units": units,
    }


def _path(points: tuple[Point, ...]) -> str:
    """A line through the points, with rounded corners."""

    def towards(corner: Point, other: Point) -> str:
        share = min(0.5, _CORNER / (math.dist(corner, other) or 1))
        return _pair(*(a + (b - a) * share for a, b in zip(corner, other, strict=True)))

    bends = (
        f"L{towards(corner, before)}Q{_pair(*corner)} {towards(corner, after)}"
        for before, corner, after in zip(points, points[1:], points[2:], strict=False)
    )
    return f"M{_pair(*points[0])}{''.join(bends)}L{_pair(*points[-1])}"


def _pair(x: float, y: float) -> str:
    return f"{round(x, 1):g},{round(y, 1):g}"


def _wire_labels(layout: Layout, wires: list[Wire]) -> list[Label]:
    """Names each link, and each bus where it meets a bar."""
    labels: dict[Label, None] = {}
    for wire in wires:
        text = short(wire.flow.name)
        half = len(text) * CHARACTER_WIDTH / 2
        (x, y), (to_x, to_y) = wire.points[0], wire.points[-1]
        if EDGE in wire.sender:
            continue  # The feeder bears the name.
        if wire.kind == "link" and y == to_y:
            x, y = (x + to_x) / 2 - 3, y - 8
        elif wire.kind == "link":
            x, y = (x + to_x) / 2 + half + 6, (y + to_y) / 2 - 3
        elif wire.sender.column is None:
            x, y = x + half + 4, y + (10 if to_y > y else -10)
        elif wire.receiver.column is None:
            x, y = to_x + half + 6, to_y - 15
        else:
            continue
        if x + half > layout.width + _MARGIN - 4:
            x -= 2 * half + 12
        label = Label(text, colour(wire.flow), x, y)
        if not any(_collide(label, other) for other in labels):
            labels[label] = None
    return list(labels)


def _collide(one: Label, other: Label) -> bool:
    return abs(one.y - other.y) < 12 and abs(one.x - other.x) < (one.width + other.width) / 2 - 9


def _legend_indent(layout: Layout) -> float:
    longest = max((len(short(flow.name)) for flow in layout.flows), default=0)
    return longest * CHARACTER_WIDTH + 20


def _legend(layout: Layout, width: float) -> list[tuple[Label | None, str]]:
    room = int((width - _legend_indent(layout)) / 6.3)
    lines: list[tuple[Label | None, str]] = []
    for flow in layout.flows:
        name = Label(short(flow.name), colour(flow), 0, 0)
        parts = textwrap.wrap("; ".join(flow.story), room)
        lines += [(None if n else name, part) for n, part in enumerate(parts)]
    return lines
