"""Sizes the DMA engine of a process that reads or writes memory."""

import math

import numpy as np

from cosmotron.formats.packing import to_bits
from cosmotron.ops.operation import Load, Store
from cosmotron.ops.stream import power_of_two
from cosmotron.rtl.dma.geometry import Geometry
from cosmotron.schedule.network import Network, Process

_MOST_CACHE_LINES = 256


def geometry(network: Network, process: Process) -> Geometry:
    operation, bus = process.operation, network.system.mapping.bus
    assert isinstance(operation, Load | Store)
    tensor = network.system.tensors[operation.tensor]
    stream = process.output or process.inputs[0]
    pad = int(to_bits(np.array([tensor.pad or 0.0]), tensor.format)[0])
    windows = tuple((window.length, window.fill) for window in operation.windows)
    if isinstance(operation, Store):
        return Geometry(stream, windows, pad, bus)
    return Geometry(
        stream, windows, pad, bus, _cache_lines(process, operation, bus // tensor.format.bits)
    )


def _cache_lines(process: Process, load: Load, line_elements: int) -> int:
    """A line for each row that is read before a loop takes a short step along the rows."""
    *outer, columns = load.windows
    loops, strides = process.nest.loops, dict(columns.start.terms)
    down = {symbol for window in outer for symbol in window.start.symbols}
    rows = math.prod(window.length for window in outer)
    counts = (
        rows * math.prod(inner.maximum + 1 for inner in loops[level + 1 :] if inner.counter in down)
        for level, loop in enumerate(loops)
        if 0 < abs(strides.get(loop.counter, 0)) < line_elements
    )
    return max((power_of_two(count) for count in counts if count <= _MOST_CACHE_LINES), default=0)
