"""The top function's arguments, and what it tells the processes about them."""

import math
from dataclasses import dataclass

from cosmotron.formats.format import INT32
from cosmotron.hls.spelling import Spelling
from cosmotron.hls.wiring import Copy
from cosmotron.ir.network import Network, Process
from cosmotron.ir.system import System, tile_count
from cosmotron.ops.operation import Load, Store
from cosmotron.ops.scales import blocks, scales_name
from cosmotron.plan.addressing import addressed_sizes, paging_of, table_name
from cosmotron.plan.ports import TABLE_PORT, port_name, ports_of
from cosmotron.plan.registers import Register, RegisterMap, arrays_of


@dataclass(frozen=True)
class Argument:
    type: str
    name: str
    register: Register
    """The register of the RTL design that holds the same value."""


@dataclass(frozen=True)
class Pointer(Argument):
    port: int
    """The master of the RTL design that it stands for."""
    bundle: str
    channel: int | None
    """Tells it from the other pointers of its bundle, if the mapping asks for several ports."""
    depth: int
    """Elements at the spec's own sizes, for cosimulation."""


@dataclass(frozen=True)
class StartField:
    """A member of the message that starts a process."""

    type: str
    name: str
    value: str


def extent_symbol(size: str) -> str:
    """The symbol for a round's size that may be zero. The size's own symbol is at least 1."""
    return f"{size}.extent"


def arrays(system: System, tensor: str) -> dict[str, str]:
    """The arrays in memory that hold a tensor, by the name of a process's pointer to each."""
    found = dict(zip(("tensor", "scales"), arrays_of(system.tensors[tensor]), strict=False))
    return found | ({"pages": table_name(tensor)} if paging_of(system, tensor) else {})


def further_pointers(network: Network, process: Process) -> list[str]:
    """The names of a spread load's pointers to its tensor, after the first."""
    return [f"tensor_{number}" for number in range(1, len(ports_of(network, process)))]


def pointer_type(system: System, array: str) -> str:
    name = array.partition(".")[0]
    tensor = system.tensors.get(name) or system.memory[name]
    size = INT32.stored_bytes if array == table_name(name) else tensor.format.stored_bytes
    return f"{'' if tensor.is_output else 'const '}uint{8 * size}_t*"


def stride_names(system: System, array: str, spelling: Spelling) -> list[str]:
    """The identifiers of the strides of an array that a process reads or writes."""
    name = array.partition(".")[0]
    rank = 1 if array == table_name(name) else len(addressed_sizes(system, name))
    return [spelling.name("stride", array, axis) for axis in range(rank - 1)]


class Interface:
    def __init__(self, system: System, registers: RegisterMap, spelling: Spelling) -> None:
        self._system, self._registers, self._spelling = system, registers, spelling
        self.pointers: list[Pointer] = []
        self.strides = [
            Argument("uint32_t", spelling.name("stride", r.name, r.axis or 0), r)
            for r in registers.of_kind("stride")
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
    def fields(self) -> list[StartField]:
        fields = [StartField(param.type, param.name, param.name) for param in self.params]
        for size in self.sizes:
            name, value, symbol = size.register.name, size.name, self._spelling.symbol
            if name in self._system.round_sizes:
                fields.append(StartField(size.type, symbol(extent_symbol(name)), value))
                value = f"greatest({value}, 1)"
            tile = self._system.sizes[name].tile
            fields.append(StartField(size.type, size.name, value))
            tiles = f"({value} + {tile - 1}) / {tile}"
            fields.append(StartField(size.type, symbol(tile_count(name)), tiles))
        if self._system.rounds:
            empty = (f"{self._spelling.symbol(name)} == 0" for name in self._system.round_sizes)
            fields.append(StartField("bool", "blank", " || ".join(empty) or "false"))
        return fields

    def stride_names(self, array: str) -> list[str]:
        return [stride.name for stride in self.strides if stride.register.name == array]

    def connect(self, copy: Copy, network: Network) -> list[str]:
        """Gives a load or a store pointers of its own, and returns them and its strides."""
        operation = copy.process.operation
        if not isinstance(operation, Load | Store):
            return []
        first, *others = ports_of(network, copy.process)
        names = []
        for array in arrays(self._system, operation.tensor).values():
            port = TABLE_PORT if array == table_name(operation.tensor) else first
            names += [self.point(array, port).name, *self.stride_names(array)]
        return names + [self.point(operation.tensor, port).name for port in others]

    def point(self, array: str, port: int) -> Pointer:
        """Adds a pointer to an array."""
        earlier = sum(pointer.register.name == array for pointer in self.pointers)
        parts = (array, earlier) if earlier else (array,)
        name = array.partition(".")[0]
        tensor = self._system.tensors.get(name) or self._system.memory[name]
        shape = list(self._system.shape(name))
        if array == scales_name(name):
            shape[tensor.blocked_axis] = blocks(shape[tensor.blocked_axis])
        elif array == name:
            shape[-1] = -(-shape[-1] // tensor.format.packed)
        bundle, channel = self._spelling.name("gmem", *parts), None
        if self._system.mapping.port_count > 1:
            bundle = port_name(port).removeprefix("m_axi_")
            channel = sum(pointer.port == port for pointer in self.pointers)
        pointer = Pointer(
            type=pointer_type(self._system, array),
            name=self._spelling.name("tensor", *parts),
            register=self._registers.addresses[array],
            port=port,
            bundle=bundle,
            channel=channel,
            depth=math.prod(shape),
        )
        self.pointers.append(pointer)
        return pointer
