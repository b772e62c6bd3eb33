"""Reads a list of layers in SCALE-Sim's GEMM or convolution format."""

from __future__ import annotations

import codecs
import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cosmotron.errors import CosmotronError, Position
from cosmotron.lang.system import MAX_SIZE, System

_PRODUCT = ("M", "N", "K")
_CONVOLUTION_COLUMNS = 7
_FORMATS = (
    "A row is `name, M, N, K`, or `name, height, width, filter height, filter width, channels, "
    "filters, stride`. A header may name the spec's own sizes instead."
)
_NUMBER = re.compile(r"\+?[0-9]{1,30}(\.[0-9]{0,30})?([eE][-+]?[0-9]{1,2})?")
# A spreadsheet's error, such as #REF! or #N/A, is a cell and no comment.
_COMMENT = re.compile(r"(^|[\s,])#(?!N/A|[A-Z/0]+[!?]).*")
_TOTAL = re.compile(r"(grand )?(total|sum)s?:?", re.IGNORECASE)
_SPARSITY = re.compile(r"\d+:\d+")


@dataclass(frozen=True)
class Layer:
    name: str
    sizes: Mapping[str, int]
    repeats: int = 1


class _Cell(NamedTuple):
    text: str
    position: Position


def read_workload(path: str | Path, system: System) -> list[Layer]:
    """A convolution becomes the matrix product of its unrolled windows."""
    rows = list(_rows(Path(path)))
    header: list[str] = []
    if rows and not any(_NUMBER.fullmatch(cell.text) for cell in rows[0]):
        header = [cell.text for cell in rows.pop(0)]
    if rows and _TOTAL.fullmatch(rows[-1][0].text):
        cause = "this row looks like a total, which would count as a layer"
        raise CosmotronError(cause, rows[-1][0].position, "Remove it, or give it another name.")
    layers = [_layer(row, header, system) for row in rows]
    if not layers:
        raise CosmotronError("this workload has no layers", Position(str(path)), _FORMATS)
    return layers


def _rows(path: Path) -> Iterator[list[_Cell]]:
    """The rows with more than a title, less their trailing empty cells and comments."""
    try:
        data = path.read_bytes()
    except OSError as error:
        cause = f"cannot read this workload: {error.strerror}"
        raise CosmotronError(cause, Position(str(path)), "Check the path.") from None
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if wide else "utf-8-sig", errors="replace")
    for number, line in enumerate(text.splitlines(), start=1):
        line = _COMMENT.sub("", line)
        marks = (mark for part in (line.rstrip(",; \t"), line) for mark in ",;\t" if mark in part)
        delimiter = next(marks, " ")
        reader = csv.reader([line.rstrip(",; \t")], delimiter=delimiter, skipinitialspace=True)
        try:
            texts = [text.strip() for text in next(reader)]
        except csv.Error:
            position = Position(str(path), number)
            raise CosmotronError("this is not a row of a table", position, _FORMATS) from None
        cells, column = [], 0
        for text in texts:
            column = max(line.find(text, column), column)
            cells.append(_Cell(text, Position(str(path), number, column + 1)))
            column += len(text)
        if sum(bool(text) for text in texts) > 1:
            yield cells


def _layer(row: list[_Cell], header: Sequence[str], system: System) -> Layer:
    name, cells = row[0].text, [cell for cell in row[1:] if not _SPARSITY.fullmatch(cell.text)]
    known = {size.lower(): size for size in system.sizes} | {size: size for size in system.sizes}
    named = [known.get(word) or known.get(word.lower()) for word in header]
    if len(named) > 1 and len(set(named)) == len(named):
        columns = dict(zip(named, [row[0], *cells], strict=False))
        label = columns.pop(None, None)
        wanted = len(named) - named.count(None)
        _require(len(columns) == wanted, row, f"{wanted} sizes")
        name = label.text if label else f"line {row[0].position.line}"
        return Layer(name, {str(size): _count(cell) for size, cell in columns.items()})

    if missing := [size for size in _PRODUCT if size not in system.sizes]:
        raise CosmotronError(
            f"this layer is a matrix product, but {system.name} has no size {missing[0]}",
            row[0].position,
            f"Name the spec's sizes in the header: layer, {', '.join(system.sizes)}.",
        )
    if len(cells) < _CONVOLUTION_COLUMNS and len(header) <= _CONVOLUTION_COLUMNS:
        words = [word.upper() for word in header[1:4]]
        order = words if sorted(words) == sorted(_PRODUCT) else _PRODUCT
        _require(len(cells) == 3 or 3 < len(cells) < len(header), row, "3 or 7 numbers")
        return Layer(name, dict(zip(order, map(_count, cells[:3]), strict=True)))
    _require(len(cells) >= _CONVOLUTION_COLUMNS, row, "7 numbers")
    return _convolution(name, cells)


def _convolution(name: str, cells: Sequence[_Cell]) -> Layer:
    height, width, rows, cols, channels, filters, stride = map(_count, cells[:7])
    if rows > height or cols > width:
        cause = f"the filter of {rows} x {cols} is larger than its input of {height} x {width}"
        raise CosmotronError(cause, cells[2].position, "Give the input's size with its padding.")
    # As in SCALE-Sim, a last window that overhangs counts, and DP in a name means depthwise.
    windows = (-(-(height - rows) // stride) + 1) * (-(-(width - cols) // stride) + 1)
    repeats = channels if "DP" in name else 1
    sizes = {"M": windows, "N": filters, "K": rows * cols * channels // repeats}
    if max(sizes.values()) > MAX_SIZE:
        cause = f"this layer unrolls to a size past the limit of {MAX_SIZE:,}"
        raise CosmotronError(cause, cells[0].position, "Split it into several layers.")
    return Layer(name, sizes, repeats)


def _require(holds: bool, row: Sequence[_Cell], wanted: str) -> None:
    if not holds:
        raise CosmotronError(f"this row should have {wanted}", row[0].position, _FORMATS)


def _count(cell: _Cell) -> int:
    value = float(cell.text) if _NUMBER.fullmatch(cell.text) else 0.0
    if value.is_integer() and 1 <= value <= MAX_SIZE:
        return int(value)
    cause = f"{cell.text[:40]!r} is not a whole number from 1 to {MAX_SIZE:,}"
    raise CosmotronError(cause, cell.position, _FORMATS)
