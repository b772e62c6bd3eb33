"""Reads a list of layers in SCALE-Sim's GEMM or convolution format."""

from __future__ import annotations

import codecs
import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cosmotron.errors import CosmotronError, Position
from cosmotron.ir.system import MAX_SIZE, System

_PRODUCT = ("M", "N", "K")
_CONVOLUTION_COLUMNS = 7
_FORMATS = (
    "A row is `name, M, N, K`, or `name, height, width, filter height, filter width, channels, "
    "filters, stride`. A header may name the spec's own sizes instead."
)
_NUMBER = re.compile(r"\+?[0-9]{1,30}(\.[0-9]{0,30})?([eE][-+]?[0-9]{1,2})?")
_DIGITS_ONLY = re.compile(r"[-+]?[0-9][0-9.,;'\s]*")
# 1.000 is a thousand in much of the world, and 024 is the end of 1,024.
_AMBIGUOUS = re.compile(r"\+?[1-9][0-9]{0,2}\.[0-9]{3}|0[0-9]{2}")
_UNSPLIT_ROW = re.compile(r".*(\W\s*[0-9]+){3}\W*")
_NO_SEPARATORS = "Write whole numbers without thousands separators."
# A spreadsheet's error, such as #REF! or #N/A, is a cell and no comment.
_COMMENT = re.compile(r"(^|[\s,])#(?!N/A|[A-Z/0]+[!?]).*")
_TOTAL = re.compile(r"(grand )?(total|sum)s?:?", re.IGNORECASE)
_SPARSITY = re.compile(r"\d+:\d+")


@dataclass(frozen=True)
class Layer:
    """One problem of a workload, which runs `repeats` times."""

    name: str
    sizes: Mapping[str, int]
    repeats: int = 1


class _Cell(NamedTuple):
    text: str
    position: Position


class _Row(NamedTuple):
    cells: list[_Cell]
    """Less the trailing empty ones."""
    width: int
    """With them."""


def read_workload(path: str | Path, system: System) -> list[Layer]:
    """The layers in a file. A convolution becomes the matrix product of its unrolled windows."""
    rows = list(_rows(Path(path)))
    header = _Row([], 0)
    if rows and not any(_is_numeric(cell) for cell in rows[0].cells):
        header = rows.pop(0)
    if rows and _TOTAL.fullmatch((last := rows[-1].cells[0]).text):
        cause = "this row looks like a total, which would count as a layer"
        raise CosmotronError(cause, last.position, "Remove it, or give it another name.")
    named = _named_columns(header.cells, system)
    layers = [
        _named_layer(row, header, named) if named else _layer(row, header, system) for row in rows
    ]
    if not layers:
        raise CosmotronError("this workload has no layers", Position(str(path)), _FORMATS)
    return layers


def _rows(path: Path) -> Iterator[_Row]:
    """The rows with more than a title, less their comments."""
    try:
        data = path.read_bytes()
    except OSError as error:
        cause = f"cannot read this workload: {error.strerror}"
        raise CosmotronError(cause, Position(str(path)), "Check the path.") from None
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if wide else "utf-8-sig", errors="replace")
    for number, line in enumerate(text.splitlines(), start=1):
        line = _COMMENT.sub("", line)
        try:
            texts = _split(line)
        except csv.Error:
            position = Position(str(path), number)
            raise CosmotronError("this is not a row of a table", position, _FORMATS) from None
        cells, column = [], 0
        for text in texts:
            column = max(line.find(text, column), column)
            cells.append(_Cell(text, Position(str(path), number, column + 1)))
            column += len(text)
        while cells and not cells[-1].text:
            cells.pop()
        if sum(bool(text) for text in texts) > 1:
            yield _Row(cells, len(texts))
        elif cells and _UNSPLIT_ROW.fullmatch(cells[-1].text[-200:]):
            cause = f"{cells[-1].text[:40]!r} is one cell, but looks like a layer"
            raise CosmotronError(cause, cells[-1].position, "Put commas between unquoted cells.")


def _split(line: str) -> list[str]:
    """A line's cells, split at the delimiter that gives most of them.

    A comma loses a tie, since it may stand in a number.
    """

    def at(mark: str) -> list[str]:
        return [
            text.strip() for text in next(csv.reader([line], delimiter=mark, skipinitialspace=True))
        ]

    line = re.sub(r"\t(?=[,;])|(?<=[,;])\t", " ", line)
    present = (mark for mark in ";\t," if mark in line)
    return max(map(at, list(present) or " "), key=lambda texts: sum(map(bool, texts)))


def _named_columns(header: Sequence[_Cell], system: System) -> list[str | None]:
    """The size in each column, if the header goes by the spec's sizes, and else nothing."""
    known = {size.lower(): size for size in system.sizes} | {size: size for size in system.sizes}
    named = [known.get(cell.text) or known.get(cell.text.lower()) for cell in header]
    if named.count(None) > 1 and not set(_PRODUCT) <= set(named):
        return []
    for column, size in enumerate(named):
        if size and size in named[:column]:
            cause = f"the header names the size {size} twice"
            raise CosmotronError(cause, header[column].position, "Keep one of the columns.")
    return named


def _named_layer(row: _Row, header: _Row, named: Sequence[str | None]) -> Layer:
    columns = {size: column for column, size in enumerate(named) if size}
    _require(len(row.cells) > max(columns.values()), row, f"{len(columns)} sizes")
    label = row.cells[named.index(None) :][:1] if None in named else []
    _check_unused(row, header, [*label, *(row.cells[column] for column in columns.values())])
    name = label[0].text if label else f"line {row.cells[0].position.line}"
    return Layer(name, {size: _count(row.cells[column]) for size, column in columns.items()})


def _layer(row: _Row, header: _Row, system: System) -> Layer:
    name, *cells = row.cells
    if missing := [size for size in _PRODUCT if size not in system.sizes]:
        raise CosmotronError(
            f"this layer is a matrix product, but {system.name} has no size {missing[0]}",
            name.position,
            f"Name the spec's sizes in the header: layer, {', '.join(system.sizes)}.",
        )
    if len(cells) >= _CONVOLUTION_COLUMNS or len(header.cells) > _CONVOLUTION_COLUMNS:
        _require(len(cells) >= _CONVOLUTION_COLUMNS, row, "7 numbers")
        _check_unused(row, header, row.cells[: 1 + _CONVOLUTION_COLUMNS])
        return _convolution(name.text, cells)
    for size, title in zip(_PRODUCT, header.cells[1:], strict=False):
        if title.text.upper() in _PRODUCT and title.text.upper() != size:
            cause = f"the column {title.text} stands where {size} belongs"
            raise CosmotronError(cause, title.position, "Name all of M, N and K in the header.")
    _require(len(cells) >= len(_PRODUCT), row, "3 or 7 numbers")
    _check_unused(row, header, row.cells[: 1 + len(_PRODUCT)])
    return Layer(name.text, dict(zip(_PRODUCT, map(_count, cells), strict=False)))


def _check_unused(row: _Row, header: _Row, used: Iterable[_Cell]) -> None:
    """Refuses a cell that is left over, as when a comma in a number has shifted the rest."""
    titles, taken = [cell.text.lower() for cell in header.cells], set(used)
    for column, cell in enumerate(row.cells):
        if cell in taken or not cell.text or _SPARSITY.fullmatch(cell.text):
            continue
        if column < len(titles):
            for_ratios = "sparsity" in titles[column] and len(cell.text) > 2
            if not (cell.text.isdigit() and (for_ratios or row.width > header.width)):
                continue
        cause = f"{cell.text[:40]!r} is a cell too many"
        raise CosmotronError(cause, cell.position, f"{_NO_SEPARATORS} {_FORMATS}")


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


def _require(holds: bool, row: _Row, wanted: str) -> None:
    if not holds:
        raise CosmotronError(f"this row should have {wanted}", row.cells[0].position, _FORMATS)


def _is_numeric(cell: _Cell) -> bool:
    return bool(_NUMBER.fullmatch(cell.text) or _DIGITS_ONLY.fullmatch(cell.text))


def _count(cell: _Cell) -> int:
    if _AMBIGUOUS.fullmatch(cell.text):
        cause = f"{cell.text!r} may be written with a thousands separator"
        raise CosmotronError(cause, cell.position, _NO_SEPARATORS)
    value = float(cell.text) if _NUMBER.fullmatch(cell.text) else 0.0
    if value.is_integer() and 1 <= value <= MAX_SIZE:
        return int(value)
    cause = f"{cell.text[:40]!r} is not a whole number from 1 to {MAX_SIZE:,}"
    raise CosmotronError(
        cause,
        cell.position,
        _NO_SEPARATORS if _is_numeric(cell) and not cell.text.isdigit() else _FORMATS,
    )
