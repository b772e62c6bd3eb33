"""The wires that carry a `Stream`."""

from amaranth.lib import data, stream

from cosmotron.ops.operation import TileType
from cosmotron.ops.stream import Stream
from cosmotron.rtl.verilog.datasheet import counted


def beat_layout(tiles: Stream) -> data.StructLayout:
    """One beat. Its tags are the same throughout a tile, except for `last`.

    `last_row` and `last_col` are the numbers of the last valid row and column, so an axis of
    length 1 needs no bits. `last` marks the tile's final beat, which may come early: see `Stream`.
    """
    tile = tiles.tile
    return data.StructLayout(
        {
            "data": data.ArrayLayout(tile.format.bits, tiles.lanes),
            "last_row": range(tile.rows),
            "last_col": range(tile.cols),
            "last": 1,
        }
    )


def beat_stream(tiles: Stream) -> stream.Signature:
    return stream.Signature(beat_layout(tiles))


def tile_shape(tile: TileType) -> str:
    """A tile's type as part of a module's name."""
    return f"{tile.rows}x{tile.cols}_{tile.format}"


def describe_beats(port: str, tiles: Stream) -> str:
    """A line for a module's header: what a port carries, and which bits hold what."""
    fields = [
        f"{name} [{field.offset + field.width - 1}:{field.offset}]"
        for name, field in beat_layout(tiles)
        if field.width
    ]
    return (
        f"{port}: {tiles.tile} tiles in {counted(tiles.beats, 'beat')} of "
        f"{counted(tiles.lanes, 'element')}; {', '.join(fields)}."
    )
