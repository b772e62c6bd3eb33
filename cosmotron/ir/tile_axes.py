"""Finds the sizes along which the rows and the columns of each tile run.

In `C[i,j] = sum(k, A[i,k] @ B[k,j])` the subscripts say that a tile of `A` is M by K and one of
`B` K by N. The shape rule of `@` then makes the product M by N.
"""

from collections.abc import Hashable, Iterator

from networkx.utils import UnionFind

from cosmotron.ir.network import Network, Process
from cosmotron.ops.operation import Count, Load, Matmul, Potrf, Store, Transpose, Trsm, Window

Axes = tuple[frozenset[str], ...]
"""For a tile's rows and for its columns, the sizes whose tile length that axis has. There are none
for an axis of length 1, or for one that is taken whole with `:`."""


def tile_axes(network: Network) -> dict[str, Axes]:
    """The axes of the tile that each process gives or stores, by the name of the process."""
    same = UnionFind()
    for process in network.processes:
        for one, other in _equal_axes(network, process):
            same.union(one, other)
    sizes = {size: same[size] for size in network.system.sizes}
    return {
        process.name: tuple(
            frozenset(size for size in sizes if sizes[size] == same[process.name, axis])
            for axis in (0, 1)
        )
        for process in network.processes
    }


def _equal_axes(network: Network, process: Process) -> Iterator[tuple[Hashable, Hashable]]:
    """Pairs that must be equally long. Each member is a size, or a process's name and an axis."""
    *operands, result = _shape_rule(process)
    tile = (process.output or process.inputs[0]).tile
    axes = [((process.name, 0), result[0], tile.rows), ((process.name, 1), result[1], tile.cols)]
    for port, letters in enumerate(operands):
        operand = process.inputs[port].tile
        for channel in network.incoming(process, port):
            for axis, length in enumerate((operand.rows, operand.cols)):
                axes.append(((channel.sender.name, axis), letters[axis], length))
    first: dict[str, Hashable] = {}
    yield from ((axis, first.setdefault(letter, axis)) for axis, letter, n in axes if n > 1)

    system = network.system
    match process.operation:
        case Load(tensor, windows) | Store(tensor, windows):
            subscripts = zip(
                (1, 0), windows[::-1], system.tensors[tensor].shape[::-1], strict=False
            )
            found = [(axis, window, [size]) for axis, window, size in subscripts]
        case Count(start):
            found = [(int(tile.rows == 1), Window(start, tile.rows * tile.cols), [])]
        case _:
            return
    for axis, window, sizes in found:
        sizes += (system.indices[i] for c, i in network.order.items() if c in window.start.symbols)
        tiled = (size for size in sizes if system.sizes[size].tile == window.length > 1)
        yield from (((process.name, axis), size) for size in tiled)


def _shape_rule(process: Process) -> list[str]:
    """A letter for each axis of the operands and then of the result, as in `einsum`."""
    match process.operation:
        case Matmul(transpose_a=a, transpose_b=b):
            return ["km" if a else "mk", "nk" if b else "kn", "mn"]
        case Transpose():
            return ["nm", "mn"]
        case Potrf():
            return ["mm", "mm"]
        case Trsm():
            return ["mm", "mn", "mn"]
    return ["mn"] * (len(process.inputs) + 1)
