"""Where a round's views lie in memory, in terms of the address and stride registers."""

from dataclasses import dataclass

from cosmotron.formats.format import INT32
from cosmotron.ir.rounds import Paging
from cosmotron.ir.system import System
from cosmotron.ops.scales import in_scale_order, scales_name
from cosmotron.poly.affine import Affine


@dataclass(frozen=True)
class ArrayPart:
    """A part of an array. An axis's stride is its register, or `element_bytes` for the last."""

    array: str
    element_bytes: int
    offsets: tuple[Affine, ...]
    """The part starts at the array's address plus each of these times its axis's stride."""
    steps: tuple[tuple[int, ...], ...] = ()
    """Such factors for each stride of the part. Pages count as a first axis of their own."""


def paging_of(system: System, tensor: str) -> Paging | None:
    view = system.rounds.views.get(tensor) if system.rounds else None
    return view.paging if view else None


def addressed_sizes(system: System, tensor: str) -> list[str]:
    """The size of each axis of a tensor of a round, after that of its pages if it has any."""
    shape = list(system.tensors[tensor].shape)
    if system.rounds and (paging := paging_of(system, tensor)):
        shape.insert(0, system.memory[system.rounds.views[tensor].tensor].shape[paging.page_axis])
    return shape


def table_name(view: str) -> str:
    """The name of a paged view's row of page numbers, among the arrays of a round."""
    return f"{view}.pages"


def table_entry(table: str, subscripts: tuple[Affine, ...]) -> ArrayPart:
    return ArrayPart(table, INT32.stored_bytes, subscripts)


def round_arrays(system: System) -> dict[str, ArrayPart]:
    """Each view, its scales if it has any, and its page numbers if it is paged."""
    arrays = {}
    for name, view in system.rounds.views.items() if system.rounds else ():
        tensor, steps = system.tensors[name], list(view.steps)
        if paging := view.paging:
            steps.insert(0, tuple(int(n == paging.page_axis) for n in range(len(view.offsets))))
            arrays[table_name(name)] = table_entry(paging.table, paging.first)
        size, packed = tensor.format.stored_bytes, tensor.format.packed
        start = (*view.offsets[:-1], view.offsets[-1] // packed)
        strides = tuple((*step[:-1], step[-1] // packed) for step in steps[:-1])
        arrays[name] = ArrayPart(view.tensor, size, start, strides)
        if tensor.format.is_scaled:
            axis = tensor.blocked_axis
            offsets = tuple(in_scale_order(view.offsets, axis, Affine()))
            turned = [tuple(in_scale_order(s, axis, 0)) for s in in_scale_order(steps, axis, ())]
            scales = ArrayPart(scales_name(view.tensor), 1, offsets, tuple(turned[:-1]))
            arrays[scales_name(name)] = scales
    return arrays
