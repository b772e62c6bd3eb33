"""Moves each RAM out of the module that uses it, into one that a macro can replace."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import gcd

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from cosmotron.rtl.verilog.datasheet import Datasheet, counted
from cosmotron.rtl.verilog.netlist import Instance, Netlist
from cosmotron.rtl.verilog.words import Kind, Word

FEWEST_MACRO_WORDS = 32
"""A shallower memory that is read without a clock is a few registers, and stays where it is."""

_NO_COLLISIONS = "no_rw_check"


@dataclass(frozen=True)
class RamShape:
    words: int
    width: int
    lanes: int
    """The equal parts of a word that each have a write enable."""
    read_ports: int
    clocked: bool
    """Whether it is read on the clock."""
    flags: tuple[str, ...]

    @property
    def readers(self) -> list[str]:
        """What the ports of each read port start with."""
        return ["read"] if self.read_ports == 1 else [f"read{n}" for n in range(self.read_ports)]


class Ram(wiring.Component):
    """A memory with one write port, and nothing else. It has no reset."""

    def __init__(self, shape: RamShape) -> None:
        self.shape, address = shape, In(ceil_log2(shape.words))
        members = {"write_enable": In(shape.lanes), "write_address": address}
        members["write_data"] = In(shape.width)
        for reader in shape.readers:
            members |= {f"{reader}_enable": In(1)} if shape.clocked else {}
            members |= {f"{reader}_address": address, f"{reader}_data": Out(shape.width)}
        super().__init__(members)

    @property
    def datasheet(self) -> Datasheet:
        shape = self.shape
        collides = _NO_COLLISIONS not in shape.flags
        lane = counted(shape.width // shape.lanes, "bit")
        lines = [
            f"A RAM of {counted(shape.words, 'word')} of {counted(shape.width, 'bit')}, with one "
            f"write port and {counted(shape.read_ports, 'read port')}. It may power up with any "
            "contents.",
            f"Each bit of write_enable writes {lane} of the word at the rising edge of clk.",
        ]
        if shape.clocked:
            lines += [
                "Read data follows one cycle after its enable, and holds until the next read.",
                "A word that is read while it is written must give its old value."
                if collides
                else "A word that is read while it is written may give anything, but is written.",
            ]
        else:
            lines += ["Read data follows its address within the cycle."]
        words = [
            f"{shape.words}x{shape.width}",
            f"{shape.lanes}lanes" * (shape.lanes > 1),
            f"{shape.read_ports}reads" * (shape.read_ports > 1),
            "read_first" * collides if shape.clocked else "unclocked",
        ]
        return Datasheet("ram", "_".join(filter(None, words)), lines)

    def elaborate(self, platform: object) -> Module:
        m, shape = Module(), self.shape
        attrs = dict.fromkeys(shape.flags, 1)
        m.submodules.words = words = Memory(
            shape=shape.width, depth=shape.words, init=[], attrs=attrs
        )
        write = words.write_port(granularity=shape.width // shape.lanes)
        m.d.comb += write.en.eq(self.write_enable), write.addr.eq(self.write_address)
        m.d.comb += write.data.eq(self.write_data)
        for reader in shape.readers:
            read = words.read_port(domain="sync" if shape.clocked else "comb")
            m.d.comb += read.addr.eq(getattr(self, f"{reader}_address"))
            m.d.comb += getattr(self, f"{reader}_data").eq(read.data)
            if shape.clocked:
                m.d.comb += read.en.eq(getattr(self, f"{reader}_enable"))
        return m


def move_rams(netlist: Netlist, module_for: Callable[[RamShape], str]) -> None:
    """Replaces each memory that a `Ram` can stand for by an instance of that module."""
    found = list(_rams(netlist))
    for label, shape, writes, reads in found:
        clock, _, address, _ = writes[0].inputs
        lane = shape.width // shape.lanes
        given = {"clk": clock, "write_address": address, "write_enable": (), "write_data": ()}
        for write in writes:
            _, enable, _, data = write.inputs
            given["write_enable"] += enable * (len(data) // lane)
            given["write_data"] += data
            netlist.words.remove(write)
        pins = {}
        for reader, read in zip(shape.readers, reads, strict=True):
            given |= {f"{reader}_enable": read.inputs[1]} if shape.clocked else {}
            given[f"{reader}_address"] = read.inputs[-1]
            read.kind, read.label, read.inputs = Kind.PIN_OUT, f"{reader}_data", []
            read.instance, pins[read.label] = label, read
        for port, nets in given.items():
            if nets:
                pins[port] = netlist.add(Word(Kind.PIN_IN, port, 0, [nets], instance=label))
        del netlist.memories[label]
        netlist.instances[label] = Instance(module_for(shape), pins)
    if found:
        netlist.note_uses()


def _rams(netlist: Netlist) -> Iterator[tuple[str, RamShape, Sequence[Word], Sequence[Word]]]:
    """The label, the shape, the writes from the lowest lane up, and the reads of each RAM."""
    for label, memory in netlist.memories.items():
        ports = [word for word in netlist.words if word.label == label]
        writes = [word for word in ports if word.kind is Kind.WRITE]
        reads = [word for word in ports if word.kind in (Kind.READ, Kind.CLOCKED_READ)]
        widths, kinds = [len(write.inputs[3]) for write in writes], {read.kind for read in reads}
        has_one_write_port = sum(widths) == memory.width > 0
        if not has_one_write_port or len(kinds) != 1 or any(memory.init):
            continue
        words, clocked = len(memory.init), Kind.CLOCKED_READ in kinds
        if clocked or words >= FEWEST_MACRO_WORDS:
            lanes = memory.width // gcd(*widths)
            flags = tuple(flag for flag in memory.flags if clocked or flag != _NO_COLLISIONS)
            shape = RamShape(words, memory.width, lanes, len(reads), clocked, flags)
            yield label, shape, writes, reads
