"""Gives each buffer of a program its address. Activations share theirs, by their lifetimes.

    | weights | state | the list's own constants | activations |

The first two are *resident*: they stay where they are when another list is loaded.
"""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from cosmotron.formats.packing import pack_rows, to_bits
from cosmotron.models.program import Buffer, Program
from cosmotron.running.image import LINE, PAGE


@dataclass(frozen=True)
class Resident:
    """The memory that all lists of a model share. It starts at address 0."""

    weights: np.ndarray = field(repr=False)
    """Bytes. The state follows them, and starts as zeros."""
    addresses: Mapping[str, int]
    """Of each constant by a hash of its content, and of each state by its name and size."""
    end: int


@dataclass(frozen=True)
class MemoryPlan:
    resident: Resident
    constants: np.ndarray = field(repr=False)
    """The bytes from `resident.end` on: what this shape needs and the weights lack."""
    addresses: Mapping[str, int]
    end: int


def plan_memory(program: Program, written: Iterable[str], resident: Resident | None) -> MemoryPlan:
    """`written` are the buffers that steps write. `resident` is that of an earlier list."""
    buffers, lifetimes = program.buffers, _lifetimes(program)
    filled = [n for n in lifetimes if buffers[n].data is not None and n not in program.state]
    changed = {*written, *_buffers_of_host(program)}
    weights = {name: _content_key(buffers[name]) for name in filled if name not in changed}
    state = {name: f"{name}: {_bytes(buffers[name])} bytes" for name in program.state}
    if resident is None:
        distinct = {key: buffers[name] for name, key in weights.items()}
        addresses, image = _in_a_row(distinct, 0)
        sizes = {key: _bytes(buffers[name]) for name, key in state.items()}
        state_addresses, end = _one_after_another(sizes, image.size)
        resident = Resident(image, addresses | state_addresses, _rounded_up(end, PAGE))

    known = resident.addresses
    placed = {name: known[key] for name, key in (weights | state).items() if key in known}
    own = {name: buffers[name] for name in (*filled, *state) if name not in placed}
    own_addresses, constants = _in_a_row(own, resident.end)
    placed |= own_addresses

    start = _rounded_up(resident.end + constants.size, PAGE)
    sizes = {name: _bytes(buffers[name]) for name in lifetimes if name not in placed}
    placed |= _by_lifetimes(sizes, lifetimes, start)
    end = max((placed[name] + size for name, size in sizes.items()), default=start)
    return MemoryPlan(resident, constants, placed, _rounded_up(end, PAGE))


def _buffers_of_host(program: Program) -> list[str]:
    """Those that the host fills before a run."""
    values = [*program.inputs.values(), *(program.host.values.values() if program.host else ())]
    return [value.view.buffer for value in values if value.view]


def _lifetimes(program: Program) -> dict[str, range]:
    """The steps during which each buffer must keep its values. The host acts before and after."""
    uses = [_buffers_of_host(program)]
    for step in program.steps:
        views = [*step.tensors.values(), *(value.view for value in step.produces.values())]
        uses.append([view.buffer for view in views if view])
    uses.append([value.view.buffer for value in program.outputs.values() if value.view])
    lifetimes: dict[str, range] = {}
    for time, names in enumerate(uses):
        for name in names:
            lifetimes[name] = range(lifetimes[name].start if name in lifetimes else time, time + 1)
    return lifetimes


def _by_lifetimes(
    sizes: Mapping[str, int], lifetimes: Mapping[str, range], start: int
) -> dict[str, int]:
    """The largest first, each in the lowest gap among those that live at the same time."""
    addresses: dict[str, int] = {}
    for name in sorted(sizes, key=lambda name: -sizes[name]):
        life, size, address = lifetimes[name], sizes[name], start
        rivals = (
            (at, at + sizes[other])
            for other, at in addresses.items()
            if lifetimes[other].start < life.stop and life.start < lifetimes[other].stop
        )
        for first, end in sorted(rivals):
            if address + size <= first:
                break
            address = max(address, _aligned(end, size))
        addresses[name] = address
    return addresses


def _in_a_row(buffers: Mapping[str, Buffer], start: int) -> tuple[dict[str, int], np.ndarray]:
    """The buffers' addresses, and the bytes from `start` on that hold their data."""
    addresses, end = _one_after_another({n: _bytes(b) for n, b in buffers.items()}, start)
    image = np.zeros(end - start, np.uint8)
    for name, buffer in buffers.items():
        if buffer.data is not None:
            stored = pack_rows(to_bits(buffer.data.ravel(), buffer.format), buffer.format)
            image[addresses[name] - start :][: stored.nbytes] = stored.view(np.uint8)
    return addresses, image


def _one_after_another(sizes: Mapping[str, int], start: int) -> tuple[dict[str, int], int]:
    addresses, end = {}, start
    for name, size in sizes.items():
        addresses[name] = _aligned(end, size)
        end = addresses[name] + size
    return addresses, end


def _content_key(buffer: Buffer) -> str:
    data = np.ascontiguousarray(buffer.data)
    content = hashlib.sha256(f"{buffer.format} {buffer.length} {data.dtype} ".encode())
    content.update(data.ravel().view(np.uint8).data)
    return content.hexdigest()[:32]


def _bytes(buffer: Buffer) -> int:
    return -(-buffer.length // buffer.format.packed) * buffer.format.stored_bytes


def _aligned(address: int, size: int) -> int:
    """A burst ends at the edge of a page, so a large buffer starts on one."""
    return _rounded_up(address, PAGE if size >= PAGE else LINE)


def _rounded_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple
