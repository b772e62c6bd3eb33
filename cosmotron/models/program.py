"""A model as a few kernels and the steps that run them, before anything has an address."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cosmotron.formats.format import Format
from cosmotron.lang.python.spec import PythonSpec


@dataclass(frozen=True)
class Buffer:
    """A run of elements in the accelerator's memory. It should start on a line of the bus."""

    format: Format
    length: int
    data: NDArray[Any] | None = field(default=None, repr=False, compare=False)
    """Its values before the first run, one an element. Such a buffer never shares its place.

    Steps may write to a part of it: that is how an activation gets a border of padding.
    """


@dataclass(frozen=True)
class View:
    """A tensor within a buffer. The offset and the strides count elements, and are not negative."""

    buffer: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def within(self, elements: NDArray[Any]) -> NDArray[Any]:
        """This part of the buffer's elements, without a copy."""
        strides = [stride * elements.itemsize for stride in self.strides]
        return np.lib.stride_tricks.as_strided(elements[self.offset :], self.shape, strides)


@dataclass(frozen=True)
class Value:
    """A tensor of the graph, with the shape and the type that the graph gives it."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    view: View | None
    """Its elements in row-major order, under any strides and perhaps with an axis split in several.

    An input has none if it is empty, or if no step reads it.
    """


@dataclass(frozen=True)
class Step:
    """One run of a kernel."""

    layer: str
    """A layer may take several steps in a row."""
    nodes: tuple[str, ...]
    """The graph's nodes that it computes."""
    kernel: str
    tensors: Mapping[str, View]
    """For each of the kernel's tensors in memory. The last axis has a stride of 1."""
    values: Mapping[str, float]
    """Every size and parameter of the kernel."""
    macs: int = 0
    """Its share of the graph's MatMul, Gemm and Conv nodes, counted by their shapes."""
    produces: Mapping[str, Value] = field(default_factory=dict)
    """The graph's tensors that are complete after this step."""


@dataclass(frozen=True)
class HostPart:
    """The nodes that depend on positions and masks alone. The host evaluates them at each run."""

    nodes: tuple[str, ...]
    values: Mapping[str, Value]
    """The results that steps read."""
    model: bytes = field(repr=False)
    """An ONNX model that gives them, each within the range of its buffer's format."""


@dataclass(frozen=True)
class Program:
    """A model at one shape of its inputs."""

    name: str
    kernels: Mapping[str, PythonSpec]
    """With formats but no mapping. Each has the sizes of its heaviest step.

    Kernels of one name differ at most in their run-time sizes, whatever program they come from.
    """
    buffers: Mapping[str, Buffer]
    steps: tuple[Step, ...]
    inputs: Mapping[str, Value]
    outputs: Mapping[str, Value]
    host: HostPart | None = None
    state: Mapping[str, str] = field(default_factory=dict)
    """Each input that an output continues, as past keys and present ones.

    Both lie at the start of one buffer, which has the input's name. Their strides do not depend on
    the length, so the output of one run is in place as the input of the next.
    """
    warnings: tuple[str, ...] = ()

    @property
    def macs(self) -> int:
        return sum(step.macs for step in self.steps)
