"""The wires that carry a `Stream`."""

from amaranth.lib import data, stream

from cosmotron.ops.stream import Stream


def beat_layout(tiles: Stream) -> data.StructLayout:
    """One beat. Its tags are the same throughout a tile, except for `last`.

    `last_row` and `last_col` are the numbers of the last valid row and column, so an axis of
    length 1 needs no bits. `last` marks the tile's final beat.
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
