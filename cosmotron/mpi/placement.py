"""How tensors are tiled and distributed over ranks, how tiles travel, and the loop order."""

from collections.abc import Iterator, Mapping, Sequence

from cosmotron.ir.system import Equation, Read, System, Tensor
from cosmotron.ops.operation import Load, Store
from cosmotron.poly.affine import Affine


def accesses(system: System, tensor: str) -> list[Load | Store]:
    found = (
        operation
        for equation in system.equations
        for operation in (equation.target, *(part.operation for part in equation.value.walk()))
    )
    return [each for each in found if isinstance(each, Load | Store) and each.tensor == tensor]


def tile_of(system: System, tensor: Tensor) -> tuple[int, ...]:
    """A tensor's tile: its longest window along each axis, so no window spans over two tiles."""
    own = accesses(system, tensor.name)
    return tuple(
        max((access.windows[axis].reach for access in own), default=system.sizes[size].tile)
        for axis, size in enumerate(tensor.shape)
    )


def dealt_axes(system: System, tensor: Tensor) -> tuple[int, ...]:
    """For each space index, the tensor's axis that is distributed cyclically along it.

    If the index addresses an axis, that one is chosen, so that tiles lie where they are used.
    Otherwise another is, so that the ranks still share the tensor.
    """
    space, tile = system.mapping.space, tile_of(system, tensor)
    starts = [
        (axis, window.start)
        for access in accesses(system, tensor.name)
        for axis, window in enumerate(access.windows)
    ]
    chosen: dict[str, int] = {}
    for exactly in (True, False):
        for index in space:
            for axis, start in starts:
                fits = start == Affine.of(index) * tile[axis] if exactly else index in start.symbols
                if fits and axis not in chosen.values():
                    chosen.setdefault(index, axis)
    moving = {axis for axis, start in starts if not start.symbols.isdisjoint(system.indices)}
    for index in space:
        taken = set(chosen.values())
        axes = range(len(tensor.shape))
        chosen.setdefault(index, max(axes, key=lambda a: (a in moving, a not in taken, a)))
    return tuple(chosen[index] for index in space)


def broadcast_names(system: System, moves: Mapping[str, str]) -> list[str]:
    """The inputs that the mapping broadcasts, and the variables that a row reads at one point."""
    names = [name for name, move in {**moves, **system.mapping.move}.items() if move == "broadcast"]
    for equation, read in _reads(system):
        point = dict(zip(system.indices, read.point, strict=True))
        for index in system.mapping.space:
            if index not in dict(point[index].terms) and not _fixes(equation, index):
                names.append(read.variable)
    return sorted(set(names))


def time_order(system: System) -> Sequence[str]:
    """The indices outside `space`, outermost first, ordered to free received tiles early."""
    space = system.mapping.space
    if system.mapping.order:
        return [index for index in system.mapping.order if index not in space]
    addresses = [
        {symbol for window in access.windows for symbol in window.start.symbols}
        for tensor in system.inputs
        for access in accesses(system, tensor.name)
    ]
    shared = [symbols for symbols in addresses if not symbols.issuperset(space)]
    carried = {
        index
        for equation, read in _reads(system)
        for index, at in zip(system.indices, read.point, strict=True)
        if at != Affine.of(index)
    }
    return sorted(
        (index for index in system.indices if index not in space),
        key=lambda index: (any(index not in symbols for symbols in shared), index in carried),
    )


def _reads(system: System) -> Iterator[tuple[Equation, Read]]:
    for equation in system.equations:
        for part in equation.value.walk():
            if isinstance(equation.target, str) and isinstance(part.operation, Read):
                yield equation, part.operation


def _fixes(equation: Equation, index: str) -> bool:
    return all(
        any(c.equality and index in dict(c.expression.terms) for c in clause)
        for clause in equation.guard.clauses
    )
