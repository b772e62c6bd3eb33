"""The command list of an accelerator with several kernels, as it lies in memory.

A command is a record of 32-bit words. It has the number of its kernel, a bit for each array that
may be read ahead, and from `FIRST_ARGUMENT` on the kernel's arguments, laid out as its registers.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cosmotron.ir.system import System
from cosmotron.plan.registers import FIRST_ARGUMENT, Register, RegisterMap

KERNEL, READ_AHEAD = 0x0, 0x4
"""The offsets of a record's first two words."""

READ_AHEAD_BITS = 32

LIST_ALIGNMENT = 128
"""In bytes: a word of the widest bus."""

LIST = "commands"
"""The name of the list, as if it were a tensor."""

LIST_REGISTERS = RegisterMap(
    (
        Register("address", LIST, FIRST_ARGUMENT, bits=64),
        Register("count", LIST, FIRST_ARGUMENT + 8),
        Register("status", "status", FIRST_ARGUMENT + 12),
        Register("cycles", "cycles", FIRST_ARGUMENT + 16, bits=64),
        Register("progress", LIST, FIRST_ARGUMENT + 24),
    )
)


@dataclass(frozen=True)
class Command:
    """One run of one kernel."""

    kernel: str
    addresses: Mapping[str, int]
    """In bytes, for each array of the kernel."""
    strides: Mapping[str, Sequence[int]]
    """In bytes, along each axis of an array but the last."""
    values: Mapping[str, float]
    """The run-time sizes and the parameters."""


@dataclass(frozen=True)
class ListFormat:
    arguments: Mapping[str, RegisterMap]
    """Those of each kernel, in the order of the kernels' numbers."""

    @property
    def record_bytes(self) -> int:
        longest = max(registers.status.offset for registers in self.arguments.values())
        return -(-longest // LIST_ALIGNMENT) * LIST_ALIGNMENT

    def number(self, kernel: str) -> int:
        return list(self.arguments).index(kernel)

    def record(self, command: Command, read_ahead: Collection[str]) -> np.ndarray:
        registers = self.arguments[command.kernel]
        words, bits = np.zeros(self.record_bytes // 4, "<u4"), read_ahead_bits(registers)
        words[KERNEL // 4] = self.number(command.kernel)
        words[READ_AHEAD // 4] = sum(1 << bit for name, bit in bits.items() if name in read_ahead)
        for offset, word in registers.writes(command.addresses, command.strides, command.values):
            words[offset // 4] = word
        return words


def read_ahead_bits(arguments: RegisterMap) -> dict[str, int]:
    """The bit of each of a kernel's arrays that has one."""
    return dict(zip(arguments.addresses, range(READ_AHEAD_BITS), strict=False))


def argument_alignments(system: System, arguments: RegisterMap) -> dict[Register, int]:
    """The bytes of which each address and stride of a tensor's elements is a multiple."""
    located = (r for r in arguments.of_kind("address", "stride") if r.name in system.memory)
    return {register: system.memory[register.name].format.stored_bytes for register in located}
