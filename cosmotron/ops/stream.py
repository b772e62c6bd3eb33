"""How a tile is cut into beats."""

from dataclasses import dataclass

from cosmotron.ops.operation import TileType


def power_of_two(at_least: int) -> int:
    return 1 << max(at_least - 1, 0).bit_length()


@dataclass(frozen=True)
class Stream:
    """Tiles of one type as row-major beats of `lanes` elements. No beat holds two rows.

    `lanes` is a power of two, at most `power_of_two(tile.cols)`. Every row takes all its beats,
    however few of its elements are valid; the others hold anything. A tile may end after any row
    from its last valid one on. A product's does so at once.
    """

    tile: TileType
    lanes: int

    @property
    def row_beats(self) -> int:
        return -(-self.tile.cols // self.lanes)

    @property
    def beats(self) -> int:
        return self.tile.rows * self.row_beats

    def __str__(self) -> str:
        return f"{self.tile} by {self.lanes}"


def distinct_lanes(inputs: tuple[Stream, ...], output: Stream) -> int:
    """Those that an element-wise operator needs: none past the tile's edge."""
    return min(output.lanes, max(tiles.tile.cols for tiles in inputs))
