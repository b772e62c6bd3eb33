"""The top function's arguments, and what it tells the processes about them."""

import math
from dataclasses import dataclass

from cosmotron.formats.format import MxFormat
from cosmotron.hls.spelling import Spelling
from cosmotron.hls.wiring import Copy
from cosmotron.lang.system import System, Tensor, tile_count
from cosmotron.ops.operation import Load, Store
from cosmotron.ops.scales import blocks, scales_name
from cosmotron.registers import Register, RegisterMap


@dataclass(frozen=True)
class Argument:
    type: str
    name: str
    register: Register
    """The register of the RTL design that holds the same value."""


@dataclass(frozen=True)
class Pointer(Argument):
    bundle: str
    depth: int
    """Elements at the spec's own sizes, for cosimulation."""


@dataclass(frozen=True)
class Field:
    """A member of the message that starts a process."""

    type: str
    name: str
    value: str


def pointer_type(tensor: Tensor) -> str:
    return f"{'' if tensor.is_output else 'const '}uint{8 * tensor.format.stored_bytes}_t*"


def arrays(tensor: Tensor) -> dict[str, str]:
    """The arrays in memory that hold a tensor, by the name of a process's pointer to each."""
    scales = {"scales": scales_name(tensor.name)} if isinstance(tensor.format, MxFormat) else {}
    return {"tensor": tensor.name, **scales}


def stride_names(tensor: Tensor, array: str, spelling: Spelling) -> list[str]:
    return [spelling.name("stride", array, axis) for axis in range(len(tensor.shape) - 1)]


class Interface:
    def __init__(self, system: System, registers: RegisterMap, spelling: Spelling) -> None:
        self._system, self._registers, self._spelling = system, registers, spelling
        self.pointers: list[Pointer] = []
        self.strides = [
            Argument("uint32_t", name, register)
            for tensor in system.tensors.values()
            for array in arrays(tensor).values()
            for name, register in zip(
                stride_names(tensor, array, spelling), registers.strides[array], strict=True
            )
        ]
        self.sizes = [
            Argument("uint32_t", spelling.symbol(name), register)
            for name, register in registers.sizes.items()
        ]
        self.params = [
            Argument("int32_t" if r.kind == "integer" else "uint32_t", spelling.symbol(name), r)
            for name, r in registers.params.items()
        ]

    @property
    def scalars(self) -> list[Argument]:
        return self.sizes + self.params

    @property
    def arguments(self) -> list[Argument]:
        return [*self.pointers, *self.strides, *self.scalars]

    @property
    def fields(self) -> list[Field]:
        fields = [Field(scalar.type, scalar.name, scalar.name) for scalar in self.scalars]
        for size in self.sizes:
            tile = self._system.sizes[size.register.name].tile
            name = self._spelling.symbol(tile_count(size.register.name))
            fields.append(Field("uint32_t", name, f"({size.name} + {tile - 1}) / {tile}"))
        return fields

    def connect(self, copy: Copy) -> list[str]:
        """Gives a load or a store bundles of its own, and returns its pointers and its strides."""
        operation = copy.process.operation
        if not isinstance(operation, Load | Store):
            return []
        tensor = self._system.tensors[operation.tensor]
        return [name for array in arrays(tensor).values() for name in self._point(tensor, array)]

    def _point(self, tensor: Tensor, array: str) -> list[str]:
        earlier = sum(pointer.register.name == array for pointer in self.pointers)
        parts = (array, earlier) if earlier else (array,)
        shape = list(self._system.shape(tensor.name))
        if array != tensor.name:
            shape[tensor.blocked_axis] = blocks(shape[tensor.blocked_axis])
        pointer = Pointer(
            type=pointer_type(tensor),
            name=self._spelling.name("tensor", *parts),
            register=self._registers.addresses[array],
            bundle=self._spelling.name("gmem", *parts),
            depth=math.prod(shape),
        )
        self.pointers.append(pointer)
        return [pointer.name, *stride_names(tensor, array, self._spelling)]
