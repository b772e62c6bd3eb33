"""Lays tensors out in a flat memory image, as a host would."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cosmotron.formats.format import FP16
from cosmotron.formats.packing import from_bits, to_bits
from cosmotron.lang.system import System, Tensor
from cosmotron.registers import RegisterMap

PAGE = 4096
LINE = 64
NEAR_PAGE_END = 0xFC0


@dataclass(frozen=True)
class Placement:
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In bytes, for every axis. The last is the size of an element."""

    @property
    def end(self) -> int:
        return self.address + self.shape[0] * self.strides[0]

    def view(self, memory: np.ndarray) -> np.ndarray:
        """The tensor's bit patterns, in place in an array of bytes."""
        return np.ndarray(
            self.shape, f"<u{self.strides[-1]}", memory.data, self.address, self.strides
        )


@dataclass(frozen=True)
class Image:
    """The memory at the start of a run."""

    system: System
    placements: Mapping[str, Placement]
    memory: np.ndarray

    def register_writes(
        self, registers: RegisterMap, sizes: Mapping[str, int] | None = None
    ) -> list[tuple[int, int]]:
        """The writes that set up the run. `sizes` overrides the true ones."""
        values: dict[str, float] = {p.name: p.value for p in self.system.params.values()}
        values |= {size.name: size.value for size in self.system.sizes.values()}
        return registers.writes(
            {name: place.address for name, place in self.placements.items()},
            {name: place.strides for name, place in self.placements.items()},
            {**values, **(sizes or {})},
        )

    def outputs(self, memory: np.ndarray) -> dict[str, np.ndarray]:
        """The outputs in the memory that a run left, in the model's types."""
        outputs = {}
        for tensor in self.system.outputs:
            values = from_bits(self.placements[tensor.name].view(memory).copy(), tensor.format)
            outputs[tensor.name] = values.astype(np.float16) if tensor.format == FP16 else values
        return outputs


def dense_image(system: System, inputs: Mapping[str, np.ndarray]) -> Image:
    """Each tensor contiguous from the start of a page, and zero everywhere else."""
    placements: dict[str, Placement] = {}
    end = 0
    for tensor in system.tensors.values():
        placements[tensor.name] = _place(system, tensor, end, [0] * len(tensor.shape))
        end = _next_page(placements[tensor.name].end)
    return _filled(system, placements, np.zeros(end, np.uint8), inputs)


def guarded_image(
    system: System, inputs: Mapping[str, np.ndarray], rng: np.random.Generator, layout: str
) -> Image:
    """Tensors amid random bytes, which the outputs hold at first too.

    `layout` is `aligned`, `page-end` (each tensor starts one line before the end of a page) or
    `scattered` (any address that suits the element, and gaps between rows).
    """
    placements: dict[str, Placement] = {}
    end = PAGE
    for tensor in system.tensors.values():
        element = tensor.format.bits // 8
        offset = NEAR_PAGE_END if layout == "page-end" else 0
        gaps = [0] * len(tensor.shape)
        if layout == "scattered":
            offset = element * int(rng.integers(PAGE // element))
            gaps = [element * int(rng.integers(1, 8)) for _ in gaps]
        placements[tensor.name] = _place(system, tensor, end + offset, gaps)
        end = _next_page(placements[tensor.name].end + LINE)
    return _filled(system, placements, rng.integers(256, size=end, dtype=np.uint8), inputs)


def _next_page(address: int) -> int:
    return -(-address // PAGE) * PAGE


def _place(system: System, tensor: Tensor, address: int, gaps: list[int]) -> Placement:
    shape = system.shape(tensor.name)
    strides = [tensor.format.bits // 8]
    for length, gap in zip(shape[:0:-1], gaps, strict=False):
        strides.insert(0, length * strides[0] + gap)
    return Placement(address, shape, tuple(strides))


def _filled(
    system: System,
    placements: Mapping[str, Placement],
    memory: np.ndarray,
    inputs: Mapping[str, np.ndarray],
) -> Image:
    for tensor in system.inputs:
        placements[tensor.name].view(memory)[...] = to_bits(inputs[tensor.name], tensor.format)
    return Image(system, placements, memory)
