"""The control registers of a design, as plain data that the RTL, the HLS and the host share."""

from __future__ import annotations

import struct
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from enum import IntEnum
from typing import Any, Literal

from cosmotron.ir.network import Network
from cosmotron.ir.system import MAX_SIZE, Tensor
from cosmotron.ops.scales import scales_name
from cosmotron.plan.addressing import addressed_sizes, paging_of, table_name

CONTROL = 0x00
GLOBAL_INTERRUPT_ENABLE = 0x04
INTERRUPT_ENABLE = 0x08
INTERRUPT_STATUS = 0x0C
FIRST_ARGUMENT = 0x10

Kind = Literal[
    "address", "stride", "size", "integer", "real", "count", "status", "cycles", "progress"
]


class Status(IntEnum):
    """How the last run ended. Where several apply, the lowest code is reported."""

    OK = 0
    SIZE_ZERO = 1
    SIZE_PAST_LIMIT = 2
    READ_ERROR = 3
    WRITE_ERROR = 4
    INDEX_OUT_OF_RANGE = 5
    BAD_COMMAND = 6


@dataclass(frozen=True)
class Register:
    """One value, in 32-bit words with the low word first."""

    kind: Kind
    name: str
    """The array, size or parameter. Only kind, name and axis together are unique."""
    offset: int
    bits: int = 32
    axis: int | None = None
    """Of a stride, which is in bytes."""
    limit: int | None = None
    """The largest value of a size."""
    tile: int | None = None
    """The elements in one tile of a size."""

    @property
    def writable(self) -> bool:
        return self.kind not in ("status", "cycles", "progress")

    @property
    def offsets(self) -> range:
        """The byte offset of each word."""
        return range(self.offset, self.offset + self.bits // 8, 4)

    def words(self, value: float) -> list[tuple[int, int]]:
        """The (offset, word) writes that set this register."""
        bits = int.from_bytes(struct.pack(">f", value)) if self.kind == "real" else int(value)
        return [(at, bits >> 32 * n & 0xFFFFFFFF) for n, at in enumerate(self.offsets)]


@dataclass(frozen=True)
class RegisterMap:
    """Every register from `FIRST_ARGUMENT` on, in rising order."""

    registers: tuple[Register, ...]

    def __iter__(self) -> Iterator[Register]:
        return iter(self.registers)

    def of_kind(self, *kinds: Kind) -> list[Register]:
        return [register for register in self if register.kind in kinds]

    @property
    def addresses(self) -> dict[str, Register]:
        return {register.name: register for register in self.of_kind("address")}

    @property
    def strides(self) -> dict[str, list[Register]]:
        every = self.of_kind("stride")
        return {name: [r for r in every if r.name == name] for name in self.addresses}

    @property
    def sizes(self) -> dict[str, Register]:
        return {register.name: register for register in self.of_kind("size")}

    @property
    def params(self) -> dict[str, Register]:
        return {register.name: register for register in self.of_kind("integer", "real")}

    @property
    def status(self) -> Register:
        return self.of_kind("status")[0]

    @property
    def cycles(self) -> Register:
        return self.of_kind("cycles")[0]

    @property
    def address_bits(self) -> int:
        """The width of the AXI4-Lite address."""
        return self.registers[-1].offsets[-1].bit_length()

    def writes(
        self,
        addresses: Mapping[str, int],
        strides: Mapping[str, Sequence[int]],
        values: Mapping[str, float],
    ) -> list[tuple[int, int]]:
        """The (offset, word) writes that set up a run. `values` has the sizes and parameters."""

        def value(register: Register) -> float:
            if register.axis is not None:
                return strides[register.name][register.axis]
            return (addresses if register.kind == "address" else values)[register.name]

        return [word for r in self if r.writable for word in r.words(value(r))]

    def to_json(self) -> list[dict[str, Any]]:
        return [{k: v for k, v in asdict(r).items() if v is not None} for r in self]

    @staticmethod
    def from_json(entries: Sequence[Mapping[str, Any]]) -> RegisterMap:
        return RegisterMap(tuple(Register(**entry) for entry in entries))


def register_map(network: Network) -> RegisterMap:
    """Tensors, sizes and parameters in the spec's order, then the results."""
    system = network.system
    ranks = {a: len(t.shape) for t in system.memory.values() for a in arrays_of(t)}
    return _registers(network, ranks, system.round_sizes)


def round_arguments(network: Network) -> RegisterMap:
    """What one round is given, as if a host started it: the views, and every size."""
    system = network.system
    ranks: dict[str, int] = {}
    for name, tensor in system.tensors.items():
        ranks |= dict.fromkeys(arrays_of(tensor), len(addressed_sizes(system, name)))
        if paging_of(system, name):
            ranks[table_name(name)] = 1
    return _registers(network, ranks, ())


def arrays_of(tensor: Tensor) -> list[str]:
    """The arrays in memory that hold a tensor."""
    scales = [scales_name(tensor.name)] if tensor.format.is_scaled else []
    return [tensor.name, *scales]


def _registers(
    network: Network, ranks: Mapping[str, int], worked_out: Collection[str]
) -> RegisterMap:
    system = network.system
    registers: list[Register] = []

    def add(kind: Kind, name: str, **details: int) -> None:
        offset = registers[-1].offsets.stop if registers else FIRST_ARGUMENT
        registers.append(Register(kind, name, offset, **details))

    for array, rank in ranks.items():
        add("address", array, bits=64)
        for axis in range(rank - 1):
            add("stride", array, axis=axis)
    for size in system.sizes.values():
        if not size.fixed and size.name not in worked_out:
            add("size", size.name, limit=network.limits.get(size.name, MAX_SIZE), tile=size.tile)
    for param in system.params.values():
        add("integer" if param.integer else "real", param.name)
    add("status", "status")
    add("cycles", "cycles", bits=64)
    return RegisterMap(tuple(registers))
