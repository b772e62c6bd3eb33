"""How much of each tile is valid, and how much of it moves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cosmotron.ir.network import Network, Process
from cosmotron.ops import meaning
from cosmotron.ops.cost import ProductSize
from cosmotron.ops.operation import Compute, Load, Matmul, RowByRow, Source
from cosmotron.ops.stream import Stream
from cosmotron.performance.steps import Steps


class Extent(NamedTuple):
    """The valid rows and columns of a tile."""

    rows: int
    cols: int
    moved: float = 1
    """The share of its beats that move. Below 1 it ends early."""


def whole(tiles: Stream) -> Extent:
    return Extent(tiles.tile.rows, tiles.tile.cols)


def source_counts(network: Network, process: Process, steps: Steps) -> list[np.ndarray]:
    """The valid rows and the valid columns of what a source gives at each step."""
    operation = process.operation
    assert isinstance(operation, Source)
    assert process.output
    sizes = network.system.tensors[operation.tensor].shape if isinstance(operation, Load) else ()
    shape = tuple(steps.values[size] for size in sizes)
    counts = meaning.produced_counts(operation, process.output.tile, steps.values, shape)
    return [np.broadcast_to(count, len(steps)) for count in counts]


def result_extent(process: Process, operands: Sequence[Extent]) -> Extent:
    operation, output = process.operation, process.output
    if output is None or not isinstance(operation, Compute):
        return operands[0]
    counts = meaning.computed_counts(operation, _blanks(process, operands), output.tile)
    rows, cols = (int(count[0]) for count in counts)
    if isinstance(operation, Matmul):
        return Extent(rows, cols, rows / output.tile.rows)
    ends = (operand.moved for operand in operands if isinstance(operation, RowByRow))
    return Extent(rows, cols, min(ends, default=1))


def product_size(process: Process, operands: Sequence[Extent]) -> ProductSize:
    a, b = meaning.contracted_last(process.matmul_plan.operation, _blanks(process, operands))
    return ProductSize(int(a.rows[0]), int(min(a.cols[0], b.cols[0])), int(b.rows[0]))


def _blanks(process: Process, operands: Sequence[Extent]) -> list[meaning.Tiles]:
    shapes = ((1, tiles.tile.rows, tiles.tile.cols) for tiles in process.inputs)
    return [
        meaning.Tiles(np.broadcast_to(0, shape), np.array([rows]), np.array([cols]))
        for shape, (rows, cols, _) in zip(shapes, operands, strict=False)
    ]


def operand_extents(
    network: Network, sources: Mapping[str, Extent]
) -> dict[str, tuple[Extent, ...]]:
    """Roughly what each process takes at a point where the sources give such tiles.

    A tile from another point is taken to be as ragged as that of this one.
    """
    given = {p.name: whole(p.output) for p in network.processes if p.output} | dict(sources)
    taken = {p.name: tuple(map(whole, p.inputs)) for p in network.processes}
    pending = [p for p in network.processes if p.name in sources]
    while pending:
        for channel in network.outgoing(sender := pending.pop()):
            reader, operands = channel.receiver, list(taken[channel.receiver.name])
            old, new = operands[channel.port], given[sender.name]
            least = Extent(
                min(old.rows, new.rows), min(old.cols, new.cols), min(old.moved, new.moved)
            )
            if least != old:
                operands[channel.port] = least
                taken[reader.name] = tuple(operands)
                given[reader.name] = result_extent(reader, operands)
                pending.append(reader)
    return taken
