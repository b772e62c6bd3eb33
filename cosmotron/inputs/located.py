"""Plain data in which every value remembers where it was written."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from cosmotron.errors import Position

# What precedes a string's first character: an anchor or a tag, then a quote or a block header.
_OPENING = re.compile(r"""(?:[&!]\S*\s+)*(?:[|>].*|["'])?""")
_ESCAPE = re.compile(r"\\(?:x..|u.{4}|U.{8}|.)", re.DOTALL)


@dataclass(frozen=True, eq=False)
class Located:
    value: Any
    """A dict or a list of nodes, a string, a number or None."""
    position: Position
    key_position: Position | None = None
    written: str = ""
    """A string as its file spells it, with quotes and indentation."""

    @staticmethod
    def of(data: Any, position: Position) -> Located:
        """Wraps plain data, giving every value in it the same position."""
        if isinstance(data, Mapping):
            return Located({str(k): Located.of(v, position) for k, v in data.items()}, position)
        if isinstance(data, list | tuple):
            return Located([Located.of(item, position) for item in data], position)
        return Located(data, position)

    @property
    def key(self) -> Position:
        """Where the key that holds this value was written."""
        return self.key_position or self.position

    def plain(self) -> Any:
        """The data alone. A key with no value is left out."""
        if isinstance(self.value, dict):
            return {k: v.plain() for k, v in self.value.items() if v.value is not None}
        if isinstance(self.value, list):
            return [item.plain() for item in self.value]
        return self.value

    def get(self, key: str) -> Located | None:
        child = self.value.get(key) if isinstance(self.value, dict) else None
        return None if child is None or child.value is None else child

    def at(self, *path: str | int) -> Located:
        """The node at a path, or the last one on the way to it."""
        node = self
        for step in path:
            children = dict(enumerate(node.value)) if isinstance(node.value, list) else node.value
            if not isinstance(children, dict) or step not in children:
                break
            node = children[step]
        return node

    def merged(self, later: Located) -> Located:
        """Layers `later` over this value: two maps merge key by key, and otherwise `later` wins."""
        if not (isinstance(self.value, dict) and isinstance(later.value, dict)):
            return later
        children = dict(self.value)
        for key, child in later.value.items():
            children[key] = children[key].merged(child) if key in children else child
        return replace(self, value=children)

    def under(self, path: Iterable[str]) -> Located:
        """Nests this value in maps: under the path `a, b` it becomes `{a: {b: value}}`."""
        node = self
        for key in reversed(list(path)):
            node = Located({key: node}, self.key)
        return node

    def locate(self, offset: int) -> Position:
        """Where a character of this string stands in its file."""
        if not self._places:
            return self.position
        line, column = self._places[min(offset, len(self._places) - 1)]
        return Position(self.position.file, line, column)

    @cached_property
    def _places(self) -> list[tuple[int, int]]:
        """The line and column of each character of the string.

        YAML changes only white space and escapes, so the other characters pair up in order.
        """
        if not self.written:
            return []
        opening = _OPENING.match(self.written)
        start = opening.end() if opening else 0
        text = self.written
        if text[:start].endswith('"') and "\n" not in text[:start]:
            text = _ESCAPE.sub(_blank_escape, text)
        visible = []
        line, column = self.position.line, self.position.column
        for offset, character in enumerate(text):
            if offset >= start and not character.isspace():
                visible.append((line, column))
            line, column = (line + 1, 1) if character == "\n" else (line, column + 1)
        remaining = iter(visible)
        places = []
        place = (self.position.line, self.position.column)
        for character in f"{self.value} ":
            following = (place[0], place[1] + 1)
            place = following if character.isspace() else next(remaining, following)
            places.append(place)
        return places


def _blank_escape(match: re.Match[str]) -> str:
    """Pads an escape with spaces, leaving one visible character if it stands for one."""
    escape = match.group()
    if escape[1] == "\n":
        return " \n"
    return (" " if escape[1] in "nrt \t" else "?").ljust(len(escape))
