"""Where the scales of an MX tensor lie in memory.

They form an array of bytes `[leading axes..., block, line]`, where a line is a row or a column of
the tensor, whichever its blocks run along. So the scales that a tile needs from one block are
contiguous. A vector is one line, and its scales are simply in order.
"""

from collections.abc import Sequence
from typing import TypeVar

from cosmotron.formats.format import MX_BLOCK
from cosmotron.ops.operation import Window
from cosmotron.poly.affine import Affine

T = TypeVar("T")


def scales_name(tensor: str) -> str:
    """The name of the scale array, among registers and in files of tensors."""
    return f"{tensor}.scales"


def elements_name(tensor: str) -> str:
    return f"{tensor}.elements"


def blocks(elements: int) -> int:
    return -(-elements // MX_BLOCK)


def in_scale_order(axes: Sequence[T], blocked_axis: int, one_line: T) -> list[T]:
    """An item for each axis of a tensor, in the order of its scale array: blocked axis, then line.

    `blocked_axis` is -1 or -2. `one_line` stands for the axis of lines that a vector lacks.
    """
    *leading, rows, cols = axes if len(axes) > 1 else [one_line, *axes]
    return [*leading, cols, rows] if blocked_axis == -1 else [*leading, rows, cols]


def scale_windows(windows: Sequence[Window], blocked_axis: int) -> tuple[Window, ...]:
    """The part of the scale array that belongs to a tile."""
    *leading, along, lines = in_scale_order(windows, blocked_axis, Window(Affine(), 1))
    return (*leading, Window(along.start // MX_BLOCK, blocks(along.length)), lines)
