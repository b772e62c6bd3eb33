import numpy as np
import pytest

from cosmotron.formats.format import FP16
from cosmotron.ops.meaning import Tiles
from cosmotron.rtl.units.fill import Fill
from tests.rtl.streams import assert_tiles, at_random, exchange, random_tiles
from tests.rtl.units.check import stream


@pytest.mark.parametrize(
    ("output", "counting"),
    [
        (stream(3, 5, 2), False),
        (stream(2, 2, 2, FP16), False),
        (stream(1, 1, 1), True),
        (stream(1, 7, 2), True),
        (stream(1, 3, 4), True),
        (stream(5, 1, 1), True),
    ],
    ids=str,
)
def test_fill(output, counting):
    tile = output.tile
    starts = np.array([0, -3, 17, 1 << 24, -(1 << 31), 5] * 2 if counting else [0.1, -np.inf, 3])
    words = starts.astype(np.int32 if counting else np.float32).view(np.uint32)
    steps = np.arange(tile.rows * tile.cols).reshape(tile.rows, tile.cols) * counting
    valid = random_tiles(np.random.default_rng(0), tile, len(starts))
    expected = Tiles((starts[:, None, None] + steps).astype(np.float32), valid.rows, valid.cols)
    for patterns in ({"offer": at_random, "accept": at_random(3)}, {}):
        fill = Fill(output, counting)
        layout = fill.command.payload.shape()
        commands = [
            layout.const({"value": word, "last_row": rows - 1, "last_col": cols - 1}).as_bits()
            for word, rows, cols in np.stack([words, valid.rows, valid.cols], 1).tolist()
        ]
        count = len(starts) * output.beats
        received = exchange(fill, [(fill.command, commands)], fill.o, count, **patterns)
        assert_tiles(received.items, output, expected)
    assert received.cycles[-1] - received.cycles[0] == count - 1
