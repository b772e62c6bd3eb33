"""The top function's arguments, and what it tells the processes about them."""

from collections.abc import Iterable
from dataclasses import dataclass

from cosmotron.formats.format import INT32
from cosmotron.hls.sizing import Adapter
from cosmotron.hls.spelling import Spelling
from cosmotron.ir.system import System, tile_count
from cosmotron.plan.addressing import addressed_sizes, table_name
from cosmotron.plan.ports import port_name
from cosmotron.plan.registers import Register, RegisterMap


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
    writes: bool
    adapter: Adapter

    @property
    def direction(self) -> str:
        return "write" if self.writes else "read"

    @property
    def unused(self) -> str:
        """The other direction, for which the adapter should keep no buffer."""
        return "read" if self.writes else "write"


@dataclass(frozen=True)
class StartField:
    """A member of the message that starts a process."""

    type: str
    name: str
    value: str


def extent_symbol(size: str) -> str:
    """The symbol for a round's size that may be zero. The size's own symbol is at least 1."""
    return f"{size}.extent"


def stride_names(system: System, array: str, spelling: Spelling) -> list[str]:
    """The identifiers of the strides of an array that a process reads or writes."""
    name = array.partition(".")[0]
    rank = 1 if array == table_name(name) else len(addressed_sizes(system, name))
    return [spelling.name("stride", array, axis) for axis in range(rank - 1)]


class Interface:
    def __init__(self, system: System, registers: RegisterMap, spelling: Spelling) -> None:
        self._system, self._registers, self._spelling = system, registers, spelling
        self.pointers: list[Pointer] = []
        self.offsets = [
            Argument("uint64_t", spelling.name("offset", name), register)
            for name, register in registers.addresses.items()
        ]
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
        return [*self.pointers, *self.offsets, *self.strides, *self.scalars]

    @property
    def fields(self) -> list[StartField]:
        fields = [StartField(param.type, param.name, param.name) for param in self.params]
        for size in self.sizes:
            name, value, symbol = size.register.name, size.name, self._spelling.symbol
            limit, tile = size.register.limit or 0, self._system.sizes[name].tile
            kind = f"Below<{limit + 1}>"
            if name in self._system.round_sizes:
                fields.append(StartField(kind, symbol(extent_symbol(name)), value))
                value = f"greatest({value}, 1)"
            fields.append(StartField(kind, size.name, value))
            tiles = f"({value} + {tile - 1}) / {tile}"
            fields.append(
                StartField(f"Below<{-(-limit // tile) + 1}>", symbol(tile_count(name)), tiles)
            )
        if self._system.rounds:
            empty = (f"{self._spelling.symbol(name)} == 0" for name in self._system.round_sizes)
            fields.append(StartField("bool", "blank", " || ".join(empty) or "false"))
        return fields

    def element_pointers(self, arrays: Iterable[str]) -> list[Argument]:
        """A pointer to the elements of each of these arrays, some of which may come again."""
        found: list[Argument] = []
        for array in arrays:
            name, register = array.partition(".")[0], self._registers.addresses[array]
            tensor = self._system.tensors.get(name) or self._system.memory[name]
            format = INT32 if array == table_name(name) else tensor.format
            kind = f"{'const ' * (not tensor.is_output)}uint{8 * format.stored_bytes}_t*"
            earlier = sum(pointer.register == register for pointer in found)
            parts = (array, earlier) if earlier else (array,)
            found.append(Argument(kind, self._spelling.name("tensor", *parts), register))
        return found

    def stride_names(self, array: str) -> list[str]:
        return [stride.name for stride in self.strides if stride.register.name == array]

    def point(self, array: str, port: int, writes: bool, adapter: Adapter) -> Pointer:
        """Adds a pointer to an array."""
        earlier = sum(pointer.register.name == array for pointer in self.pointers)
        parts = (array, earlier) if earlier else (array,)
        bundle, channel = self._spelling.name("gmem", *parts), None
        if self._system.mapping.port_count > 1:
            bundle = port_name(port).removeprefix("m_axi_")
            channel = sum(pointer.port == port for pointer in self.pointers)
        name, register = self._spelling.name("tensor", *parts), self._registers.addresses[array]
        pointer = Pointer("BusPort", name, register, port, bundle, channel, writes, adapter)
        self.pointers.append(pointer)
        return pointer
