"""What is written in a box of the picture, and how much room that takes. Nothing is cut short."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from cosmotron.ir.network import Process
from cosmotron.ops.operation import Compute, Elementwise, MatrixOperation, Reduce
from cosmotron.view.dataflows import Dataflow
from cosmotron.view.labels import label_width

TEXT_WIDTH = 6.6
"""Of a character of plain text, with some to spare."""
LINE_HEIGHT = 14
TAG_HEIGHT, TAG_GAP = 19, 3
_PADDING = 10


@dataclass(frozen=True)
class Contents:
    phrases: tuple[str, ...] = ()
    """Plain text, such as operators. A line never breaks inside a phrase."""
    tags: tuple[Dataflow, ...] = ()
    """The tensors and variables that the box holds. Each is drawn as a coloured label."""

    def width(self, preferred: float) -> float:
        """Enough for all tags in a row and the text in two lines, as far as `preferred` allows."""
        tags = [label_width(tag.label) + TAG_GAP for tag in self.tags]
        phrases = [(len(phrase) + 2) * TEXT_WIDTH for phrase in self.phrases]
        wanted = min(max(sum(tags), sum(phrases) / 2) + _PADDING, preferred)
        return max(wanted, max(tags + phrases, default=0) + _PADDING)

    def height(self, width: float) -> int:
        return len(self.lines(width)) * LINE_HEIGHT + len(self.tag_rows(width)) * TAG_HEIGHT

    def lines(self, width: float) -> list[str]:
        text = ", ".join(phrase.replace(" ", "\N{NO-BREAK SPACE}") for phrase in self.phrases)
        wrapped = textwrap.wrap(text, int((width - _PADDING) / TEXT_WIDTH), break_long_words=False)
        return [line.replace("\N{NO-BREAK SPACE}", " ") for line in wrapped]

    def tag_rows(self, width: float) -> list[list[Dataflow]]:
        rows: list[list[Dataflow]] = []
        for tag in self.tags:
            if not rows or row_width([*rows[-1], tag]) > width - _PADDING:
                rows.append([])
            rows[-1].append(tag)
        return rows


def row_width(tags: Iterable[Dataflow]) -> float:
    return sum(label_width(tag.label) + TAG_GAP for tag in tags) - TAG_GAP


def operators(processes: Iterable[Process]) -> tuple[str, ...]:
    """Each kind of operator among the processes, with its count. Matrix units come first."""
    found = [p.operation for p in processes if isinstance(p.operation, Compute)]
    found.sort(key=lambda operation: not isinstance(operation, MatrixOperation))
    counts = Counter(map(_operator_name, found))
    return tuple(name if count == 1 else f"{count} {name}" for name, count in counts.items())


def _operator_name(operation: Compute) -> str:
    match operation:
        case Elementwise(name=name):
            return name
        case Reduce(name=name):
            return f"row{name}"
    return type(operation).__name__.lower()
