"""Where Yosys puts a memory: in block RAM, in LUT RAM or in flip-flops, whichever it prices lowest.

The shapes and prices are those of its libraries for UltraScale+ and ECP5. UltraRAM is left out.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple


class Placement(NamedTuple):
    block_rams: int = 0
    """Of 18 Kbit."""
    luts: int = 0
    """That hold bits."""
    flip_flops: int = 0
    pages: int = 1
    """Stretches of addresses, among which logic chooses the word that is read."""


class _Shape(NamedTuple):
    words: int
    bits: int
    price: float
    block_rams: int = 0
    luts: int = 0


_BYTE = 9
"""The bits of a block RAM that share a write enable."""

_BLOCK = [(16384, 1), (8192, 2), (4096, 4), (2048, 9), (1024, 18), (512, 36)]
_SHAPES = {
    "xilinx": [
        _Shape(32, 14, 16, luts=8),
        _Shape(64, 7, 16, luts=8),
        *(_Shape(words, bits, 129, block_rams=1) for words, bits in _BLOCK),
        *(_Shape(2 * words, bits, 257, block_rams=2) for words, bits in [*_BLOCK, (256, 72)]),
    ],
    "ecp5": [
        _Shape(16, 4, 4, luts=6),
        *(_Shape(words, bits, 128, block_rams=1) for words, bits in _BLOCK),
    ],
}
_PRICE_OF_A_REGISTER = 2
"""Behind a LUT RAM whose read has a clock."""


@cache
def place(family: str, bits: int, words: int, pieces: int, clocked: bool) -> Placement:
    """A word is `pieces` of `bits`, each with a write enable. Block RAM needs a clocked read."""
    width = bits * pieces
    options = [(float(width * words), Placement(flip_flops=width * words, pages=words))]
    for shape in _SHAPES[family]:
        pages = _ceil(words, shape.words)
        price = ((pages - 1) * width + (pages > 1) * pages * pieces) / 2
        if shape.luts:
            count = pages * pieces * _ceil(bits, shape.bits)
            # Xilinx's are priced by the bits that are used.
            paid = pages * width / shape.bits if family == "xilinx" else count
            price += paid * shape.price + clocked * _PRICE_OF_A_REGISTER
            options.append((price, Placement(0, count * shape.luts, clocked * width, pages)))
        elif clocked:
            byte = min(_BYTE, shape.bits)
            count = _ceil(pages * pieces * _ceil(bits, byte) * byte, shape.bits)
            price += count * shape.price
            options.append((price, Placement(count * shape.block_rams, pages=pages)))
    return min(options)[1]


def _ceil(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)
