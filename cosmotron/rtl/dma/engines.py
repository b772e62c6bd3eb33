"""Sizes the DMA engine of a process that reads or writes memory."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from cosmotron.formats.format import INT8
from cosmotron.formats.packing import to_bits
from cosmotron.ir.network import Network, Process
from cosmotron.ops.operation import Load, Store, TileType, Window
from cosmotron.ops.scales import scale_windows
from cosmotron.ops.stream import Stream, power_of_two
from cosmotron.plan.addressing import paging_of
from cosmotron.poly.affine import Affine
from cosmotron.rtl.dma.bus import read_port, write_port
from cosmotron.rtl.dma.geometry import Geometry
from cosmotron.rtl.dma.loader import Loader
from cosmotron.rtl.dma.paged import PagedGeometry, PagedLoader
from cosmotron.rtl.dma.scaled import ScaledGeometry, ScaledLoader, ScaledStorer
from cosmotron.rtl.dma.storer import Storer
from cosmotron.rtl.verilog.library import shared

_MOST_CACHE_LINES = 256


def geometry(network: Network, process: Process) -> Geometry | ScaledGeometry | PagedGeometry:
    operation = process.operation
    assert isinstance(operation, Load | Store)
    if not (paging := paging_of(network.system, operation.tensor)):
        return _geometry(network, process, operation)
    in_page = replace(operation, windows=(Window(Affine(), 1), *operation.windows))
    return PagedGeometry(_geometry(network, process, in_page), paging.axis, paging.length)


def _geometry(
    network: Network, process: Process, operation: Load | Store
) -> Geometry | ScaledGeometry:
    bus = network.system.mapping.bus
    tensor = network.system.tensors[operation.tensor]
    stream = process.output or process.inputs[0]

    def of_array(tiles: Stream, windows: tuple[Window, ...], pad: int = 0) -> Geometry:
        line_elements = bus // tiles.tile.format.bits
        cache = _cache_lines(process, windows, line_elements) if process.output else 0
        return Geometry(tiles, tuple((w.length, w.fill) for w in windows), pad, bus, cache)

    if not tensor.format.is_scaled:
        pad = int(to_bits(np.array([tensor.pad or 0.0]), tensor.format)[0])
        return of_array(stream, operation.windows, pad)
    codes = replace(stream, tile=replace(stream.tile, format=INT8))
    windows = scale_windows(operation.windows, tensor.blocked_axis)
    blocks, lines = windows[-2].length, windows[-1].length
    lanes = min(stream.lanes, power_of_two(lines))
    scales = of_array(Stream(TileType(blocks, lines, INT8), lanes), windows)
    if process.output:
        # Successive tiles of one block find their scales here.
        scales = replace(scales, cache_lines=max(scales.cache_lines, power_of_two(blocks + 1)))
    return ScaledGeometry(stream, of_array(codes, operation.windows), scales, tensor.blocked_axis)


def engine(network: Network, process: Process) -> Any:
    shape, loads = geometry(network, process), isinstance(process.operation, Load)
    if isinstance(shape, PagedGeometry):
        return shared(PagedLoader, shape)
    if isinstance(shape, ScaledGeometry):
        return shared(ScaledLoader, shape) if loads else shared(ScaledStorer, shape)
    return shared(Loader, shape) if loads else shared(Storer, shape)


def memory_signature(network: Network, process: Process) -> wiring.Signature:
    """An engine's ports that lead out of its cell: where its tensor lies, and the bus."""
    shape = geometry(network, process)
    members = {name: port for name, port in shape.tensor_ports().items() if name != "command"}
    bus = Out((read_port if isinstance(process.operation, Load) else write_port)(shape.bus))
    ports = [name.replace("address", "port") for name in members if name.endswith("address")]
    if isinstance(shape, PagedGeometry):
        members["fault"] = Out(1)
    return wiring.Signature(members | dict.fromkeys(ports, bus))


def _cache_lines(process: Process, windows: tuple[Window, ...], line_elements: int) -> int:
    """A line for each row that is read before a loop takes a short step along the rows."""
    *outer, columns = windows
    loops, strides = process.nest.loops, dict(columns.start.terms)
    down = {symbol for window in outer for symbol in window.start.symbols}
    rows = math.prod(window.length for window in outer)
    counts = (
        rows * math.prod(inner.maximum + 1 for inner in loops[level + 1 :] if inner.counter in down)
        for level, loop in enumerate(loops)
        if 0 < abs(strides.get(loop.counter, 0)) < line_elements
    )
    return max((power_of_two(count) for count in counts if count <= _MOST_CACHE_LINES), default=0)
