"""The shape of what one loader or storer moves, and the sizes that follow from it."""

from dataclasses import dataclass

from amaranth import signed
from amaranth.lib import data, stream
from amaranth.lib.wiring import In, Member

from cosmotron.ir.system import MAX_SIZE
from cosmotron.ops.stream import Stream, power_of_two

ADDRESS_BITS = 64
STRIDE_BITS = 32
START_BITS = 32
EXTENT_BITS = MAX_SIZE.bit_length()


@dataclass(frozen=True)
class Geometry:
    """Tiles cut from a tensor. A line is one aligned word of the bus."""

    stream: Stream
    windows: tuple[tuple[int, bool], ...]
    """The `length` and `fill` of each axis's `Window`."""
    pad_bits: int
    """The bit pattern of an element outside the tensor."""
    bus: int
    cache_lines: int = 0

    def __post_init__(self) -> None:
        tile = self.stream.tile
        lengths = [1, *(length for length, _ in self.windows)]
        if lengths[-2:] != [tile.rows, tile.cols] or any(n != 1 for n in lengths[:-2]):
            raise ValueError(f"windows of lengths {lengths[1:]} do not cut a {tile} tile")
        if self.stream.lanes > self.line_elements:
            raise ValueError(f"a beat of {self.stream} is wider than the {self.bus}-bit bus")
        if self.cache_lines and self.cache_lines != power_of_two(self.cache_lines):
            raise ValueError(f"cache_lines must be a power of two, not {self.cache_lines}")

    @property
    def rank(self) -> int:
        return len(self.windows)

    @property
    def element_bits(self) -> int:
        return self.stream.tile.format.bits

    @property
    def line_elements(self) -> int:
        return self.bus // self.element_bits

    @property
    def line_bits(self) -> int:
        """The width of a line's number: its address without the bytes inside it."""
        return ADDRESS_BITS - (self.bus // 8 - 1).bit_length()

    @property
    def row_lines(self) -> int:
        """The lines in one aligned row of a tile."""
        return -(-self.stream.tile.cols // self.line_elements)

    @property
    def burst_lines(self) -> int:
        """The longest burst: a row where that is short, since buffers must hold whole bursts."""
        return max(4, min(self.row_lines, 16, 4096 // self.bus))

    def tensor_ports(self) -> dict[str, Member]:
        """Where the tensor lies, which must not change while tiles move, and which tile to move."""
        command = data.StructLayout({"start": data.ArrayLayout(signed(START_BITS), self.rank)})
        return {
            "address": In(ADDRESS_BITS),
            "strides": In(STRIDE_BITS).array(self.rank - 1),
            "extents": In(EXTENT_BITS).array(self.rank),
            "command": In(stream.Signature(command)),
        }
