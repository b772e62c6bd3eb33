"""Reads Matrix Market files strictly: every value as written, or a refusal with the line.

scipy's reader takes as much of a number as it understands, and zero for a missing one.
"""

import gzip
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from cosmotron.errors import CosmotronError, Position

MAX_DENSE_ELEMENTS = 1 << 28
"""A sparse matrix is made dense, so a small file could otherwise ask for any amount of memory."""

_BANNER = re.compile(
    r"%%?matrixmarket matrix (coordinate|array) (real|double|(?:unsigned-)?integer|pattern|complex)"
    r" (general|symmetric|skew-symmetric|hermitian)"
)
_MIRROR_SIGN = {"general": 0, "symmetric": 1, "hermitian": 1, "skew-symmetric": -1}
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")
_REAL = re.compile(r"[-+]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)([edq][-+]?[0-9]+)?|nan|inf|infinity)")


def read_matrix_market(path: Path) -> np.ndarray:
    """The dense matrix: int64 for the field `integer`, and float64 otherwise."""
    opened = gzip.open if path.suffix.lower() == ".gz" else open
    with opened(path, "rt", encoding="utf-8-sig", errors="replace") as lines:
        return _Reader(path, lines).matrix()


class _Reader:
    def __init__(self, path: Path, lines: Iterable[str]) -> None:
        self.path, self.line = path, 1
        self.rows = self._rows(lines)
        banner = _BANNER.fullmatch(" ".join(next(self.rows, [])))
        if not banner or banner.groups()[:2] == ("array", "pattern"):
            remedy = "Start the file like `%%MatrixMarket matrix coordinate real general`."
            raise self._error("This is not the banner of a Matrix Market matrix.", remedy)
        self.sparse, self.field = banner[1] == "coordinate", banner[2]
        self.mirror_sign = _MIRROR_SIGN[banner[3]]
        if self.field == "complex":
            raise self._error("The matrix is complex.", "Give a matrix of real numbers.")

    def matrix(self) -> np.ndarray:
        height, width, count = self._size()
        matrix = np.zeros((height, width), np.int64 if "integer" in self.field else np.float64)
        if self.sparse:
            entries = self._sparse_entries(height, width, count)
        else:
            entries = self._dense_entries(height, width)
        for row, column, value in entries:
            if self.mirror_sign:
                matrix[column, row] = self.mirror_sign * value
            matrix[row, column] = value
        if next(self.rows, None):
            cause = "This entry is one more than the size line declares."
            raise self._error(cause, "Mend the size line, or the symmetry in the banner.")
        return matrix

    def _rows(self, lines: Iterable[str]) -> Iterator[list[str]]:
        """The words of the banner, and then of each line that is no comment."""
        started = False
        for self.line, text in enumerate(lines, 1):
            if words := (text.partition("%")[0] if started else text).lower().split():
                started = True
                yield words

    def _next(self, *parts: str) -> list[str]:
        words = next(self.rows, None)
        if words is None or len(words) != len(parts):
            wanted = f"`{' '.join(parts)}`"
            if words is None:
                cause = f"The file ends here, where {wanted} should follow."
                raise self._error(cause, "It is cut short, or its size line is wrong.")
            cause = f"This line should be {wanted}, but is `{' '.join(words)[:60]}`."
            raise self._error(cause, "Put spaces between the numbers, and none within them.")
        return words

    def _size(self) -> tuple[int, int, int]:
        """Rows, columns and, if it is sparse, entries."""
        words = self._next("rows", "columns", *["entries"] * self.sparse)
        height, width, *count = (self._whole(word, 0, 10**18) for word in words)
        if max(height, 1) * max(width, 1) > MAX_DENSE_ELEMENTS:
            cause = f"A {height} x {width} matrix is too large to hold densely."
            raise self._error(cause, f"The limit is {MAX_DENSE_ELEMENTS:,} elements.")
        if self.mirror_sign and height != width:
            cause = f"A {height} x {width} matrix cannot be symmetric."
            raise self._error(cause, "Write `general` in the banner.")
        return height, width, sum(count)

    def _dense_entries(self, height: int, width: int) -> Iterator[tuple[int, int, float]]:
        """Column by column. A symmetric matrix has only its lower triangle."""
        for column in range(width):
            first = {0: 0, 1: column, -1: column + 1}[self.mirror_sign]
            for row in range(first, height):
                yield row, column, self._value(self._next("value")[0])

    def _sparse_entries(
        self, height: int, width: int, count: int
    ) -> Iterator[tuple[int, int, float]]:
        given = np.zeros((height, width), bool)
        parts = ["row", "column", *["value"] * (self.field != "pattern")]
        for _ in range(count):
            words = self._next(*parts)
            row, column = self._whole(words[0], 1, height) - 1, self._whole(words[1], 1, width) - 1
            value = self._value(words[2]) if words[2:] else 1
            if given[row, column] or (self.mirror_sign and given[column, row]):
                cause = f"An earlier line has already given the entry ({row + 1}, {column + 1})."
                remedy = "Give each entry once, and of a symmetric matrix only one triangle."
                raise self._error(cause, remedy)
            if self.mirror_sign < 0 and row == column and value:
                cause = "A skew-symmetric matrix has zeros on its diagonal."
                raise self._error(cause, "Remove the entry, or mend the banner.")
            given[row, column] = True
            yield row, column, value

    def _whole(self, word: str, low: int, high: int) -> int:
        if _INTEGER.fullmatch(word) and low <= int(word) <= high:
            return int(word)
        cause = f"'{word[:40]}' is not a whole number from {low} to {high:,}."
        raise self._error(cause, "Rows and columns count from 1, up to those of the size line.")

    def _value(self, word: str) -> float:
        if "integer" in self.field:
            if not _INTEGER.fullmatch(word):
                cause = f"'{word[:40]}' is not an integer of up to 18 digits."
                raise self._error(cause, "Write digits only, or `real` in the banner.")
            return int(word)
        if not _REAL.fullmatch(word):
            raise self._error(f"'{word[:40]}' is not a number.", "Write it like -4.5 or 1.5e+02.")
        value = float(word.replace("d", "e").replace("q", "e"))
        if math.isinf(value) and "inf" not in word:
            raise self._error(f"'{word[:40]}' is too large for float64.", "Check its exponent.")
        return value

    def _error(self, cause: str, remedy: str) -> CosmotronError:
        return CosmotronError(cause, Position(str(self.path), self.line), remedy)
