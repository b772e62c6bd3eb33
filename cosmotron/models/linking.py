"""Turns a program into a command list, by giving addresses to all that it names."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from cosmotron.models.memory_plan import MemoryPlan, Resident, plan_memory
from cosmotron.models.program import Program, Step, Value, View
from cosmotron.models.stored_tensor import StoredTensor
from cosmotron.plan.command_list import Command
from cosmotron.plan.kernel_set import KernelSet
from cosmotron.running.image import ArrayPlacement

Shapes = Mapping[str, Sequence[int]]


@dataclass(frozen=True)
class Layer:
    name: str
    nodes: tuple[str, ...]
    macs: int
    commands: int
    """How many of the list's commands are its own. They follow those of the layer before."""


@dataclass(frozen=True)
class Checkpoint:
    """A tensor of the graph, which memory holds right after one command."""

    command: int
    layer: str
    name: str
    tensor: StoredTensor


@dataclass(frozen=True)
class Manifest:
    """What a host must know of a list. Addresses count bytes from the start of the weights."""

    inputs: Mapping[str, StoredTensor]
    host_values: Mapping[str, StoredTensor]
    """Further inputs, which the host computes from masks and positions."""
    outputs: Mapping[str, StoredTensor]
    state: Mapping[str, str]
    """Each input that a run leaves in place for the next, with the output that it does so as."""
    host_nodes: tuple[str, ...]
    layers: tuple[Layer, ...]
    checkpoints: tuple[Checkpoint, ...]
    constants_address: int
    constants_bytes: int
    list_address: int
    """All else lies below it."""
    warnings: tuple[str, ...]

    @property
    def macs(self) -> int:
        return sum(layer.macs for layer in self.layers)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: tensor.shape for name, tensor in self.inputs.items()}

    def spans(self) -> Iterator[tuple[Layer, slice]]:
        """Each layer, with its part of the list."""
        ends = itertools.accumulate(layer.commands for layer in self.layers)
        for layer, end in zip(self.layers, ends, strict=True):
            yield layer, slice(end - layer.commands, end)


@dataclass(frozen=True)
class LinkedModel:
    """A model at one shape of its inputs, ready for one accelerator."""

    manifest: Manifest
    commands: tuple[Command, ...]
    resident: Resident
    constants: np.ndarray = field(repr=False)
    host_model: bytes | None = field(repr=False)
    """The ONNX model that gives the host's values."""

    def fresh_memory(self) -> np.ndarray:
        memory = np.zeros(self.manifest.list_address, np.uint8)
        memory[: self.resident.weights.size] = self.resident.weights
        return memory


def link(program: Program, kernel_set: KernelSet, resident: Resident | None) -> LinkedModel:
    """`resident` is that of an earlier list of the same model, whose weights this one shares."""
    written = (
        step.tensors[tensor.name].buffer
        for step in program.steps
        for tensor in kernel_set.kernels[step.kernel].memory_outputs
    )
    plan = plan_memory(program, written, resident)
    linker, host = _Linker(program, plan), program.host
    layers = itertools.groupby(program.steps, lambda step: step.layer)
    manifest = Manifest(
        inputs=linker.tensors(program.inputs),
        host_values=linker.tensors(host.values if host else {}),
        outputs=linker.tensors(program.outputs),
        state=program.state,
        host_nodes=host.nodes if host else (),
        layers=tuple(_layer(name, list(steps)) for name, steps in layers),
        checkpoints=tuple(
            Checkpoint(number, step.layer, name, tensor)
            for number, step in enumerate(program.steps)
            for name, tensor in linker.tensors(step.produces).items()
        ),
        constants_address=plan.resident.end,
        constants_bytes=plan.constants.size,
        list_address=plan.end,
        warnings=program.warnings,
    )
    commands = tuple(map(linker.command, program.steps))
    return LinkedModel(
        manifest, commands, plan.resident, plan.constants, host.model if host else None
    )


def _layer(name: str, steps: Sequence[Step]) -> Layer:
    nodes = tuple(dict.fromkeys(node for step in steps for node in step.nodes))
    return Layer(name, nodes, sum(int(step.macs) for step in steps), len(steps))


@dataclass(frozen=True)
class _Linker:
    program: Program
    plan: MemoryPlan

    def command(self, step: Step) -> Command:
        places = {name: self._place(view) for name, view in step.tensors.items()}
        return Command(
            step.kernel,
            {name: place.address for name, place in places.items()},
            {name: place.strides[:-1] for name, place in places.items()},
            step.values,
        )

    def tensors(self, values: Mapping[str, Value]) -> dict[str, StoredTensor]:
        return {name: self._tensor(value) for name, value in values.items()}

    def _tensor(self, value: Value) -> StoredTensor:
        shape = tuple(map(int, value.shape))
        if value.view is None or 0 in shape:
            return StoredTensor(shape, value.dtype.name)
        format, place = self.program.buffers[value.view.buffer].format, self._place(value.view)
        if place.strides[-1:] != (format.stored_bytes,):  # a placement ends in consecutive elements
            axes, strides = (*place.shape, 1), (*place.strides, format.stored_bytes)
            place = ArrayPlacement(place.address, axes, strides)
        return StoredTensor(shape, value.dtype.name, format.name, place)

    def _place(self, view: View) -> ArrayPlacement:
        format = self.program.buffers[view.buffer].format
        offset, *strides = (int(n) * format.stored_bits // 8 for n in (view.offset, *view.strides))
        address = self.plan.addresses[view.buffer] + offset
        return ArrayPlacement(address, tuple(map(int, view.shape)), tuple(strides))
