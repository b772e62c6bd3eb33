"""Draws a `Schematic` as SVG."""

from __future__ import annotations

import math
import textwrap
from dataclasses import dataclass

from markupsafe import Markup

from cosmotron.ir.network import Network
from cosmotron.view.contents import LINE_HEIGHT, TAG_GAP, TAG_HEIGHT, row_width
from cosmotron.view.dataflows import Dataflow
from cosmotron.view.labels import CHARACTER_WIDTH, label_width, palette
from cosmotron.view.markup import counted, render
from cosmotron.view.schematic import EDGE, TITLE_HEIGHT, XY, Box, Schematic, Wire

_MARGIN, _HEADING, _LINE, _NARROWEST = 24, 56, 19, 620
_CORNER = 7


@dataclass(frozen=True)
class Label:
    """A dataflow's label, centred at `x` and `y`."""

    dataflow: Dataflow
    x: float
    y: float

    @property
    def width(self) -> float:
        return label_width(self.dataflow.label)


def draw(schematic: Schematic, network: Network, *, captions: bool) -> Markup:
    """The picture, with a heading and a legend if `captions` is set. A page has its own.

    The schematic may be that of a smaller array than the network's.
    """
    width = max(schematic.width, _NARROWEST if captions else 0)
    top = _MARGIN + (_HEADING if captions else 0)
    legend = _legend(schematic, width) if captions else []
    legend_top = top + schematic.height + 34
    # Two channels of one dataflow may share a wire.
    wires = list({(w.dataflow.number, w.corners): w for w in schematic.wires.values()}.values())
    return render(
        "array.svg.j2",
        captions=captions,
        title=title(network),
        subtitle=subtitle(network, schematic.network),
        width=math.ceil(width + 2 * _MARGIN),
        height=math.ceil(legend_top + len(legend) * _LINE if legend else legend_top - 10),
        margin=_MARGIN,
        origin=(_MARGIN + (width - schematic.width) / 2, top),
        colours=palette(len(schematic.dataflows)),
        boxes=[_box(box, wires) for box in schematic.boxes],
        wires=[(wire, _path(wire.corners)) for wire in wires],
        labels=_wire_labels(schematic, wires),
        legend=[(*line, legend_top + n * _LINE) for n, line in enumerate(legend)],
        legend_indent=_legend_indent(schematic),
    )


def bare_width(schematic: Schematic) -> int:
    """The width of the picture without captions."""
    return math.ceil(schematic.width + 2 * _MARGIN)


def title(network: Network) -> str:
    return ", ".join(filter(None, (network.system.name, network.system.mapping.style)))


def pe_count(network: Network) -> str:
    return f"{_shape(network)} PE{'s' * (network.pes > 1)}"


def _shape(network: Network) -> str:
    return " \N{MULTIPLICATION SIGN} ".join(map(str, network.array))


def subtitle(network: Network, drawn: Network) -> str:
    mapping = network.system.mapping
    array = f"{pe_count(network)} along {' and '.join(mapping.space)}"
    if drawn.array != network.array:
        array += f" (drawn as {_shape(drawn)})"
    multipliers = [counted(network.multipliers, "multiplier")] if network.multipliers else []
    return " · ".join([array, *multipliers, mapping.format.name])


def _box(box: Box, wires: list[Wire]) -> dict[str, object]:
    """Places a box's contents. From the top, a PE has its title, operators, status and tags."""
    left, right = box.x, box.x + box.width
    if box.spot.column is None:
        # A bar reaches as far as the wires that land on it.
        ends = [w.corners[0][0] for w in wires if w.sender == box.spot]
        ends += [w.corners[-1][0] for w in wires if w.receiver == box.spot]
        left, right = min([left, *(x - 10 for x in ends)]), max([right, *(x + 10 for x in ends)])
    width = right - left
    lines, rows = box.contents.lines(width), box.contents.tag_rows(width)
    has_title = box.spot.column is not None and box.spot.row != EDGE
    top, bottom = box.y + TITLE_HEIGHT * has_title, box.y + box.height
    if box.kind == "pe":
        text_top, tags_top = top, bottom - 4 - len(rows) * TAG_HEIGHT
    else:
        text_top = tags_top = (top + bottom - box.contents.height(width)) / 2
    tags = []
    for number, row in enumerate(rows):
        x, y = left + (width - row_width(row)) / 2, tags_top + (number + 0.5) * TAG_HEIGHT
        for dataflow in row:
            tags.append(Label(dataflow, x + label_width(dataflow.label) / 2, y))
            x += tags[-1].width + TAG_GAP
    return vars(box) | {
        "x": left,
        "width": width,
        "has_title": has_title,
        "lines": [(line, text_top + 11 + n * LINE_HEIGHT) for n, line in enumerate(lines)],
        "status_y": (text_top + len(lines) * LINE_HEIGHT + tags_top) / 2,
        "tags": tags,
    }


def _path(corners: tuple[XY, ...]) -> str:
    """A line through the corners, with rounded corners."""

    def towards(corner: XY, other: XY) -> str:
        share = min(0.5, _CORNER / (math.dist(corner, other) or 1))
        return _pair(*(a + (b - a) * share for a, b in zip(corner, other, strict=True)))

    bends = (
        f"L{towards(corner, before)}Q{_pair(*corner)} {towards(corner, after)}"
        for before, corner, after in zip(corners, corners[1:], corners[2:], strict=False)
    )
    return f"M{_pair(*corners[0])}{''.join(bends)}L{_pair(*corners[-1])}"


def _pair(x: float, y: float) -> str:
    return f"{round(x, 1):g},{round(y, 1):g}"


def _wire_labels(schematic: Schematic, wires: list[Wire]) -> list[Label]:
    """Names each link, and each bus where it meets a bar."""
    labels: list[Label] = []
    for wire in wires:
        half = len(wire.dataflow.label) * CHARACTER_WIDTH / 2
        (x, y), (to_x, to_y) = wire.corners[0], wire.corners[-1]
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
        if x + half > schematic.width + _MARGIN - 4:
            x -= 2 * half + 12
        label = Label(wire.dataflow, x, y)
        if not any(_collide(label, other) for other in labels):
            labels.append(label)
    return labels


def _collide(one: Label, other: Label) -> bool:
    return abs(one.y - other.y) < 12 and abs(one.x - other.x) < (one.width + other.width) / 2 - 9


def _legend_indent(schematic: Schematic) -> float:
    return max((label_width(dataflow.label) for dataflow in schematic.dataflows), default=0) + 10


def _legend(schematic: Schematic, width: float) -> list[tuple[Label | None, str]]:
    """Its lines. The first line of each dataflow has the label."""
    room = max(20, int((width - _legend_indent(schematic)) / 6.6))
    lines: list[tuple[Label | None, str]] = []
    for dataflow in schematic.dataflows:
        name = "" if dataflow.label == dataflow.name else f"{dataflow.name} "
        parts = textwrap.wrap(name + "; ".join(dataflow.description), room)
        lines += [(None if n else Label(dataflow, 0, 0), part) for n, part in enumerate(parts)]
    return lines
