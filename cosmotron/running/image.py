"""Lays tensors out in a flat memory image, as a host would."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from cosmotron.formats import mx
from cosmotron.formats.format import MX_BLOCK
from cosmotron.formats.packing import from_bits, pack_rows, to_bits, to_host, unpack_rows
from cosmotron.ir.system import System, Tensor
from cosmotron.ops.scales import blocks, in_scale_order, scales_name
from cosmotron.plan.command_list import Command
from cosmotron.plan.registers import RegisterMap, arrays_of

PAGE = 4096
LINE = 64
NEAR_PAGE_END = 0xFC0


@dataclass(frozen=True)
class ArrayPlacement:
    """Where a tensor's elements, or its scales, lie in memory."""

    address: int
    shape: tuple[int, ...]
    """Where a byte holds two elements, it counts as one."""
    strides: tuple[int, ...]
    """In bytes, for every axis. The last is the size of an element."""

    @property
    def end(self) -> int:
        last = sum((n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True))
        return self.address + last + self.strides[-1]

    def view(self, memory: np.ndarray) -> np.ndarray:
        """The tensor's bit patterns, in place in an array of bytes."""
        unsigned = f"<u{self.strides[-1]}"
        return np.ndarray(self.shape, unsigned, memory.data, self.address, self.strides)


class Job(Protocol):
    """What one start of a design works on."""

    @property
    def memory(self) -> np.ndarray: ...

    def register_writes(self, registers: RegisterMap) -> list[tuple[int, int]]: ...

    def spans(self, written: bool = False) -> Mapping[str, range]:
        """The bytes of each array that the design uses, or of each that it writes."""

    def moved(self, origin: int) -> Self:
        """The same job, for a design that sees this memory from that address on."""


@dataclass(frozen=True)
class Image:
    """The memory at the start of a run of one kernel."""

    system: System
    placements: Mapping[str, ArrayPlacement]
    """One for each tensor, and one more for the scales of an MX tensor."""
    memory: np.ndarray

    @property
    def command(self) -> Command:
        values: dict[str, float] = {p.name: p.value for p in self.system.params.values()}
        values |= {size.name: size.value for size in self.system.sizes.values()}
        return Command(
            self.system.name,
            {name: place.address for name, place in self.placements.items()},
            {name: place.strides[:-1] for name, place in self.placements.items()},
            values,
        )

    def register_writes(
        self, registers: RegisterMap, sizes: Mapping[str, int] | None = None
    ) -> list[tuple[int, int]]:
        """The writes that set up the run. `sizes` overrides the true ones."""
        command = self.command
        values = {**command.values, **(sizes or {})}
        return registers.writes(command.addresses, command.strides, values)

    def moved(self, origin: int) -> Self:
        places = self.placements.items()
        return replace(
            self, placements={n: replace(p, address=origin + p.address) for n, p in places}
        )

    def spans(self, written: bool = False) -> dict[str, range]:
        tensors = self.system.memory_outputs if written else self.system.memory.values()
        places = ((name, self.placements[name]) for each in tensors for name in arrays_of(each))
        return {name: range(place.address, place.end) for name, place in places}

    def outputs(self, memory: np.ndarray) -> dict[str, np.ndarray]:
        """The outputs in the memory that a run left, in the model's types."""
        return {t.name: to_host(self.bits(t, memory), t.format) for t in self.system.memory_outputs}

    def bits(self, tensor: Tensor, memory: np.ndarray) -> np.ndarray:
        """A copy of a tensor's bit patterns, as `packing.to_bits` gives them."""
        stored, format = self.placements[tensor.name].view(memory), tensor.format
        elements = unpack_rows(stored, format, self.system.shape(tensor.name)[-1])
        if not format.is_scaled:
            return elements
        scales = self.scales(tensor, memory)
        return to_bits(mx.Quantized(elements, scales, format.name, tensor.blocked_axis), format)

    def values(self, tensor: Tensor) -> Any:
        """What memory holds of an input, as `evaluate.model` takes it."""
        bits, format = self.bits(tensor, self.memory), tensor.format
        if format.is_scaled:
            return mx.from_words(bits, format, tensor.blocked_axis)
        return from_bits(bits, format)

    def store(self, tensor: Tensor, values: np.ndarray, where: np.ndarray | None = None) -> None:
        """Rounds a tensor's values to its format, and puts them, or some, in their place."""
        bits = to_bits(values, tensor.format, tensor.blocked_axis)
        where = np.ones(bits.shape, bool) if where is None else where
        if tensor.format.is_scaled:
            parts = mx.from_words(bits, tensor.format, tensor.blocked_axis)
            bits, firsts = parts.elements, np.arange(0, bits.shape[tensor.blocked_axis], MX_BLOCK)
            blocks_given = where.take(firsts, tensor.blocked_axis)
            np.copyto(self.scales(tensor, self.memory), parts.scales, where=blocks_given)
        stored, given = (pack_rows(each, tensor.format) for each in (bits, where.view(np.uint8)))
        np.copyto(self.placements[tensor.name].view(self.memory), stored, "unsafe", given > 0)

    def scales(self, tensor: Tensor, memory: np.ndarray) -> np.ndarray:
        """An MX tensor's scales in place, with their axes in the tensor's order."""
        view = self.placements[scales_name(tensor.name)].view(memory)
        return view.swapaxes(-1, -2) if tensor.blocked_axis == -1 and view.ndim > 1 else view


def dense_image(
    system: System,
    inputs: Mapping[str, np.ndarray],
    strided: Mapping[str, np.ndarray] | None = None,
) -> Image:
    """Places each tensor at the start of a page, in memory that is otherwise zero.

    A tensor is contiguous, unless `strided` has a numpy slice for it whose strides it can keep.
    """
    placements: dict[str, ArrayPlacement] = {}
    end = 0
    for name, shape, element in _arrays(system):
        placements[name] = _place(shape, element, end, [0] * len(shape))
        is_packed = name in system.memory and system.memory[name].format.packed > 1
        if not is_packed and (steps := _element_steps((strided or {}).get(name))):
            placements[name] = ArrayPlacement(end, shape, tuple(element * step for step in steps))
        end = next_page(placements[name].end)
    return _filled(system, placements, np.zeros(end, np.uint8), inputs)


def dense_placements(
    system: System, start: int, tensors: Iterable[Tensor]
) -> dict[str, ArrayPlacement]:
    """Some tensors' arrays without gaps, each at the start of a page."""
    placements = {}
    for name, shape, element in _arrays(system, tensors):
        placements[name] = _place(shape, element, start, [0] * len(shape))
        start = next_page(placements[name].end)
    return placements


def commanded_image(system: System, command: Command, memory: np.ndarray) -> Image:
    """The tensors where a command says that they lie. `system` has the command's sizes."""
    placements = {}
    for name, shape, element in _arrays(system):
        strides = (*command.strides[name][: len(shape) - 1], element)
        placements[name] = ArrayPlacement(command.addresses[name], shape, strides)
    return Image(system, placements, memory)


def guarded_image(
    system: System, inputs: Mapping[str, np.ndarray], rng: np.random.Generator, layout: str
) -> Image:
    """Places the tensors in memory that is full of random bytes, so that stray writes show.

    `layout` is `aligned`, `page-end` (each tensor starts one line before the end of a page) or
    `scattered` (any address that suits the element, and gaps between rows).
    """
    placements: dict[str, ArrayPlacement] = {}
    end = PAGE
    for name, shape, element in _arrays(system):
        offset = NEAR_PAGE_END if layout == "page-end" else 0
        gaps = [0] * len(shape)
        if layout == "scattered":
            offset = element * int(rng.integers(PAGE // element))
            gaps = [element * int(rng.integers(1, 8)) for _ in gaps]
        placements[name] = _place(shape, element, end + offset, gaps)
        end = next_page(placements[name].end + LINE)
    return _filled(system, placements, rng.integers(256, size=end, dtype=np.uint8), inputs)


def _element_steps(view: object) -> list[int] | None:
    """A numpy slice's strides in elements, or None if it is dense or the hardware cannot follow."""
    if not isinstance(view, np.ndarray) or view.flags.c_contiguous:
        return None
    steps = [stride // view.itemsize for stride in view.strides]
    whole = not any(stride % view.itemsize for stride in view.strides)
    return steps if whole and steps[-1] == 1 and 0 < min(steps) <= max(steps) < 1 << 28 else None


def next_page(address: int) -> int:
    return -(-address // PAGE) * PAGE


def _arrays(
    system: System, tensors: Iterable[Tensor] = ()
) -> Iterator[tuple[str, tuple[int, ...], int]]:
    """The name, the shape and the bytes an element of each array of these tensors, or of all."""
    for tensor in tensors or system.memory.values():
        shape = system.shape(tensor.name)
        row = -(-shape[-1] // tensor.format.packed)
        yield tensor.name, (*shape[:-1], row), tensor.format.stored_bytes
        if tensor.format.is_scaled:
            *leading, length, lines = in_scale_order(shape, tensor.blocked_axis, 1)
            yield scales_name(tensor.name), (*leading, blocks(length), lines)[: len(shape)], 1


def _place(shape: tuple[int, ...], element: int, address: int, gaps: list[int]) -> ArrayPlacement:
    strides = [element]
    for length, gap in zip(shape[:0:-1], gaps, strict=False):
        strides.insert(0, length * strides[0] + gap)
    return ArrayPlacement(address, shape, tuple(strides))


def _filled(
    system: System,
    placements: Mapping[str, ArrayPlacement],
    memory: np.ndarray,
    inputs: Mapping[str, np.ndarray],
) -> Image:
    image = Image(system, placements, memory)
    for tensor in system.memory_inputs:
        image.store(tensor, inputs[tensor.name])
    return image
