"""What sliding windows add to the rough model: a merged loader's time, and the reads of strips.

Whatever is typed `Any` is a number, or an array with an entry for each candidate.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cosmotron.ir.network import Network
from cosmotron.ops.operation import Load
from cosmotron.plan.dma import ROOM_IN_STRIPS
from cosmotron.plan.geometry import BLOCK_RAM_DEPTH
from cosmotron.plan.panels import MOST_PANEL_ROWS
from cosmotron.schedule.strips import MOST_HALO, strips

_READS_WEIGHT = 0.25
_LINES_ON_THE_WAY = 200
"""About what a loader's ring needs beside its line buffer."""


def surcharge_for_reads(reads: Any) -> Any:
    """The factor on the cycles of a design with strips that reads its inputs so many times.

    A loader is no faster from its line buffer than from an idle bus, so the cycles do not tell.
    """
    return np.maximum(reads / (1 + MOST_HALO), 1) ** _READS_WEIGHT


def merged_row_cycles(load: Load, rows: Any, line: float) -> Any:
    """The cycles of each row of a tile whose columns are taps, as `plan.merged` has them."""
    *leading, across, cols = load.windows
    pieces = math.prod(len(window.taps) or 1 for window in leading)
    trips = (rows - 1) * across.step + across.tap_reach
    terms = pieces * (len(across.taps) or 1) * len(cols.taps)
    return trips * pieces * math.ceil(len(cols.taps) / line) / rows + math.ceil(terms / line) - 1


def strip_reads(
    network: Network,
    sizes: Mapping[str, int],
    tile: Callable[[str], Any],
    at_once: Mapping[str, Any],
) -> Any:
    """How often a tensor that is walked in strips is read. `at_once` counts tiles of each index."""
    system = network.system
    found = strips(system, network.carried)
    if not found:
        return 1
    load, reads, box = found[0].load, 1.0, {}
    for overlap in (overlap for overlap in found if overlap.load == load):
        size = system.indices[overlap.index]
        step = overlap.advance / system.sizes[size].tile
        width = step * tile(size) * at_once[overlap.index]
        box[overlap.axis] = width + overlap.halo
        if overlap.index != network.strips:
            borders = np.ceil(step * sizes[size] / width) - 1
            reads = reads * (1 + borders * overlap.halo / (step * sizes[size]))
    tensor, last = system.tensors[load.tensor], len(load.windows) - 1
    for axis, window in enumerate(load.windows):
        moving = {system.indices[i]: i for i in at_once if i in window.start.symbols}
        length = math.prod(tile(size) * at_once[i] for size, i in moving.items())
        box.setdefault(axis, length if moving else window.length)
    line, pitch = system.mapping.bus // tensor.format.stored_bits, sizes[tensor.shape[-1]]
    cols = np.minimum(box.pop(last), pitch).astype(int)
    straddling = 1 - np.gcd(cols, math.gcd(pitch, line)) / line
    if all(overlap.axis != last for overlap in found):
        reads = reads * (1 + np.ceil(pitch / cols) * straddling * line / pitch)
    slots = math.prod(2 ** np.ceil(np.log2(length)) for length in box.values())
    lines = math.prod(box.values()) * (2 * np.ceil(cols / line) + 1) + _LINES_ON_THE_WAY
    fits = (slots <= MOST_PANEL_ROWS) & (lines <= ROOM_IN_STRIPS * BLOCK_RAM_DEPTH)
    return np.where(fits, reads, reads * math.prod(1 + overlap.halo for overlap in found))
