"""Reads YAML as `Located` data. Unlike in YAML 1.1, keys are strings and integers decimal."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from cosmotron.errors import CosmotronError, Position
from cosmotron.inputs import limits
from cosmotron.inputs.located import Located

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_INTEGER = re.compile(r"[-+]?[0-9](_?[0-9]){0,30}")
_REAL = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
# Editors and web pages put these in place of a space.
_ODD_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u3000]")
_CODE_FENCE = re.compile(r"^```\w*$", re.MULTILINE)


def read_file(path: Path) -> Located:
    place = Position(str(path))
    try:
        with path.open("rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        cause = f"cannot read this file: {error.strerror}"
        raise CosmotronError(cause, place, "Give the path of a YAML file.") from None
    if len(data) > limits.FILE_BYTES:
        cause = f"the file is larger than {limits.FILE_BYTES // 1024} KiB"
        raise CosmotronError(cause, place, "A spec holds equations only; tensors go to `run`.")
    return read_text(_decode(data), place)


def read_text(text: str, start: Position) -> Located:
    """Reads text whose first character stands at `start`."""
    text = _ODD_SPACES.sub(" ", re.sub(r"\r+\n|\r", "\n", text))
    text = re.sub(r"[ \t]+$", "", text.lstrip("\ufeff").rstrip("\x1a"), flags=re.MULTILINE)
    reader = _Reader(_CODE_FENCE.sub("", text), start)
    try:
        return reader.document()
    except yaml.MarkedYAMLError as error:
        raise reader.syntax_error(error) from None
    except yaml.reader.ReaderError as error:
        before = reader.text[: error.position]
        place = reader.place(before.count("\n"), len(before.rpartition("\n")[2]))
        cause = f"the character U+{ord(reader.text[error.position]):04X} is not allowed in YAML"
        raise CosmotronError(cause, place, "Save the file as plain text in UTF-8.") from None


def _decode(data: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return data.decode(encoding, errors="replace")
    if b"\0" in data[:2]:
        return data.decode("utf-16-be" if data[0] == 0 else "utf-16-le", errors="replace")
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        # Only comments may go beyond ASCII, so a wrong guess at the code page does no harm.
        return data.decode("cp1252", errors="replace")


def _scalar(text: str) -> Any:
    if text in ("", "~", "null"):
        return None
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if len(text) < 100 and _REAL.fullmatch(text) else text


class _Reader:
    def __init__(self, text: str, start: Position) -> None:
        self.text = text
        self.start = start
        self.events: Iterator[Any] = yaml.parse(text, Loader=yaml.SafeLoader)
        self.anchors: dict[str, tuple[Located, int]] = {}
        self.aliases = 0
        self.values = 0

    def place(self, line: int, column: int) -> Position:
        first_column = self.start.column if line == 0 else 1
        return Position(self.start.file, self.start.line + line, first_column + column)

    def position(self, event: Any) -> Position:
        return self.place(event.start_mark.line, event.start_mark.column)

    def written(self, event: Any) -> str:
        return self.text[event.start_mark.index : event.end_mark.index]

    def document(self) -> Located:
        root = Located(None, self.start)
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                node = self.node(event, depth=0)
                if node.value is not None and root.value is not None:
                    cause = "a second YAML document starts here"
                    raise CosmotronError(cause, node.position, "Keep one document in a file.")
                root = root if node.value is None else node
        return root

    def node(self, event: Any, depth: int) -> Located:
        position = self.position(event)
        if depth > limits.NESTING:
            cause = f"lists and maps are nested more than {limits.NESTING} deep"
            raise CosmotronError(cause, position, "No key needs that; check the brackets.")
        if isinstance(event, yaml.AliasEvent):
            return self.alias(str(event.anchor), position)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise CosmotronError("YAML tags are not supported", position, "Remove the tag.")
        before = self.values
        self.count(1, position)
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style or event.tag else _scalar(event.value)
            node = Located(value, position, written=self.written(event))
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Located([self.node(item, depth + 1) for item in self.members()], position)
        else:
            node = Located(self.entries(depth + 1), position)
        if event.anchor:
            self.anchors[event.anchor] = (node, self.values - before)
        return node

    def members(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def entries(self, depth: int) -> dict[str, Located]:
        entries: dict[str, Located] = {}
        for event in self.members():
            place = self.position(event)
            if not isinstance(event, yaml.ScalarEvent):
                raise CosmotronError("a key must be a name", place, "Write `name: value`.")
            if event.value in entries:
                first = entries[event.value].key
                remedy = f"It is also at line {first.line}, column {first.column}. Keep one."
                raise CosmotronError(f"duplicate key {event.value!r}", place, remedy)
            child = self.node(next(self.events), depth)
            if child.value is not None or child.written:
                entries[event.value] = replace(child, key_position=place)
            elif ":" in event.value:
                cause = f"YAML reads {event.value!r} as one name"
                raise CosmotronError(cause, place, "Put a space after the colon.")
            elif depth > 1:  # An empty section at the top is as good as none.
                cause = f"the key {event.value!r} has no value"
                raise CosmotronError(cause, place, "Give it one, or remove it.")
        return _with_merge_key(entries)

    def alias(self, anchor: str, position: Position) -> Located:
        if anchor not in self.anchors:
            cause = f"the alias *{anchor} has no complete anchor before it"
            raise CosmotronError(cause, position, f"Mark an earlier value with &{anchor}.")
        self.aliases += 1
        if self.aliases > limits.ALIASES:
            cause = f"more than {limits.ALIASES} YAML aliases"
            raise CosmotronError(cause, position, "Write the values out.")
        node, values = self.anchors[anchor]
        self.count(values, position)
        if _height(node) > limits.NESTING:
            cause = f"aliases nest lists and maps more than {limits.NESTING} deep"
            raise CosmotronError(cause, position, "Write the values out.")
        return node

    def count(self, values: int, position: Position) -> None:
        self.values += values
        if self.values > limits.VALUES:
            cause = f"more than {limits.VALUES} values, counting those that aliases repeat"
            raise CosmotronError(cause, position, "Make the file smaller.")

    def syntax_error(self, error: yaml.MarkedYAMLError) -> CosmotronError:
        mark = error.problem_mark or error.context_mark
        place = self.place(mark.line, mark.column) if mark else self.start
        remedy = "Check the indentation and brackets, and the space after each colon."
        if mark and "\t" in self.text.split("\n")[min(mark.line, self.text.count("\n"))]:
            remedy = "YAML does not allow a tab here; use spaces."
        elif error.context and error.context_mark:
            remedy = f"This came {error.context} from line {error.context_mark.line + 1}. {remedy}"
        return CosmotronError(f"not valid YAML: {error.problem}", place, remedy)


def _height(node: Located) -> int:
    if not isinstance(node.value, dict | list):
        return 0
    children = node.value.values() if isinstance(node.value, dict) else node.value
    return 1 + max(map(_height, children), default=0)


def _with_merge_key(entries: dict[str, Located]) -> dict[str, Located]:
    """Expands `<<: *base`. A map's own keys win, then the earlier bases."""
    merge = entries.pop("<<", None)
    if merge is not None:
        for base in merge.value if isinstance(merge.value, list) else [merge]:
            if not isinstance(base.value, dict):
                raise CosmotronError("`<<` merges maps only", merge.key, "Write `<<: *anchor`.")
            entries = base.value | entries
    return entries
