"""Turns one Amaranth module into a graph of words, without constant terms or unread bits.

This is the only file that knows Amaranth's internal netlist, which is why Amaranth is pinned.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any
from unittest.mock import patch

from amaranth import Fragment, Module, Value
from amaranth.hdl import _ir, _nir

from cosmotron.rtl.verilog.folding import fold
from cosmotron.rtl.verilog.words import CombinationalCycle, Graph, Kind, Nets, Word

PROBE = "cosmotron_probe"
"""A signal with this attribute is kept although nothing reads it."""

# Amaranth gives a cell 65,536 output bits, too few for the operands of 4,096 multipliers.
_CELL_SHIFT = 32
_wide_cells = patch.multiple(
    _nir.Net,
    from_cell=classmethod(lambda net, cell, bit: net(cell << _CELL_SHIFT | bit)),
    cell=property(lambda net: net >> _CELL_SHIFT),
    bit=property(lambda net: net % (1 << _CELL_SHIFT)),
)


@dataclass(frozen=True)
class Memory:
    width: int
    init: Sequence[int]
    """A value for each word."""
    flags: list[str]
    """Attributes for synthesis."""


@dataclass
class Instance:
    module: str
    pins: dict[str, Word]


class _Emitter(_ir.NetlistEmitter):
    def emit_signal_fields(self) -> None:
        """Names for the fields of every structure take long to make, and are not printed."""


class Netlist(Graph):
    """A module with its plain submodules flattened into it."""

    def __init__(self, body: Module, ports: Mapping[str, tuple[Value, bool]]) -> None:
        """`ports` gives each port's signal, and whether it is an input."""
        flows = {True: _ir.PortDirection.Input, False: _ir.PortDirection.Output}
        wires = {name: (value, flows[is_input]) for name, (value, is_input) in ports.items()}
        design = Fragment.get(body, None).prepare(ports=wires)
        self._nir = _nir.Netlist()
        with _wide_cells:
            _Emitter(self._nir, design).emit_fragment(design.fragment, None)
        super().__init__(len(self._nir.cells) << _CELL_SHIFT)
        self.copies.update(self._nir.connections)

        self.ports: dict[str, Word] = {}
        self.memories: dict[str, Memory] = {}
        self.instances: dict[str, Instance] = {}
        self.paths: Mapping[str, frozenset[str]] = {}
        """For each output, the inputs that reach it within a cycle."""
        self._updates = {
            cell.data[0] >> _CELL_SHIFT
            for cell in self._nir.cells
            if isinstance(cell, _nir.FlipFlop) and self._assignments_of(cell)
        }
        for number, cell in enumerate(self._nir.cells):
            self._add_cell(number, cell)
        self.ports = {name: self.ports[name] for name in ports}
        for signal, nets in self._nir.signals.items():
            if PROBE in signal.attrs:
                self.add(Word(Kind.PROBE, signal.name, 0, [tuple(nets)]))
        fold(self)
        self.drop_unread()
        self._note_signals({id(value) for value, _ in ports.values()})

    def check_bits_for_loops(self) -> None:
        """Amaranth's own check. It is exact, but slow, and blind to paths through instances."""
        self.resolve(tuple(self._nir.connections))  # Amaranth never returns from a ring of wires.
        with _wide_cells:
            try:
                self._nir.resolve_all_nets()
                self._nir.check_comb_cycles()
            except _nir.CombinationalCycle as error:
                raise CombinationalCycle(str(error)) from None

    def _within(self, module: int, name: str) -> str:
        """A name behind those of the submodules that lead to it."""
        return "_".join([*self._nir.modules[module].name[1:], name])

    def _memory_name(self, number: int) -> str:
        memory = self._nir.cells[number]
        return self._within(memory.module_idx, memory.name)

    def _assignments_of(self, register: Any) -> Any:
        """The cell that lists a register's conditional updates, if it has any."""
        if register.data and register.data[0] > 1:
            cell = self._nir.cells[register.data[0] >> _CELL_SHIFT]
            return cell if isinstance(cell, _nir.AssignmentList) else None
        return None

    def _add_cell(self, number: int, cell: Any) -> None:
        first = number << _CELL_SHIFT

        def add(kind: Kind, label: str, width: int, *inputs: Sequence[int], at: int = 0) -> Word:
            return self.add(Word(kind, label, width, list(map(tuple, inputs)), first=first + at))

        match cell:
            case _nir.Top():
                for name, (start, width) in cell.ports_i.items():
                    self.ports[name] = add(Kind.INPUT, name, width, at=start)
                for name, nets in cell.ports_o.items():
                    self.ports[name] = add(Kind.OUTPUT, name, 0, nets)
            case _nir.Instance():
                pins = {port: add(Kind.PIN_IN, port, 0, n) for port, n in cell.ports_i.items()}
                for port, (start, width) in cell.ports_o.items():
                    pins[port] = add(Kind.PIN_OUT, port, width, at=start)
                name = self._within(cell.module_idx, cell.name)
                for pin in pins.values():
                    pin.instance = name
                self.instances[name] = Instance(cell.type, pins)
            case _nir.Operator():
                add(Kind.OPERATOR, cell.operator, cell.width, *cell.inputs)
            case _nir.FlipFlop() if not cell.arst:
                listed = self._assignments_of(cell)
                updates = [(0, 1, listed.default if listed else cell.data)]
                updates += (
                    [(a.start, a.cond, a.value) for a in listed.assignments] if listed else []
                )
                word = add(Kind.REGISTER, "", len(cell.data), [cell.clk])
                word.init = cell.init % (1 << word.width)
                for start, condition, value in updates:
                    word.starts.append(start)
                    word.inputs += [(condition,), tuple(value)]
            case _nir.Memory():
                flags = [flag for flag, on in cell.attributes.items() if on]
                self.memories[self._memory_name(number)] = Memory(cell.width, cell.init, flags)
            case _nir.AsyncReadPort():
                add(Kind.READ, self._memory_name(cell.memory), cell.width, cell.addr)
            case _nir.SyncReadPort() if not cell.transparent_for:
                name = self._memory_name(cell.memory)
                add(Kind.CLOCKED_READ, name, cell.width, [cell.clk], [cell.en], cell.addr)
            case _nir.SyncWritePort():
                name, start = self._memory_name(cell.memory), 0
                for enable, bits in itertools.groupby(cell.en):
                    data = cell.data[start : start + len(list(bits))]
                    add(Kind.WRITE, name, 0, [cell.clk], [enable], cell.addr, data).starts = [start]
                    start += len(data)
            case _ if number not in self._updates:
                self.copies.update(enumerate(self._as_operators(cell), first))

    def _as_operators(self, cell: Any) -> Nets:
        """The result of one of Amaranth's compound cells, built from plain operators."""
        match cell:
            case _nir.Matches():
                tests = []
                for pattern in cell.patterns:
                    fixed = {n: int(digit) for n, digit in enumerate(pattern[::-1]) if digit != "-"}
                    tested = tuple(cell.value[n] for n in fixed)
                    tests.append(self.operator("==", 1, tested, tuple(fixed.values())))
                return reduce(lambda a, b: self.operator("|", 1, a, b), tests or [(0,)])
            case _nir.PriorityMatch():
                branches: Nets = ()
                remains: Nets = (cell.en,)
                exclusive = self._exclusive_tests(cell.inputs)
                for position, test in enumerate(cell.inputs):
                    enable = (cell.en,) if position < exclusive else remains
                    branches += self.operator("&", 1, enable, (test,))
                    remains = self.operator("&", 1, remains, self.operator("~", 1, (test,)))
                return branches
            case _nir.AssignmentList():
                bits = list(cell.default)
                for update in cell.assignments:
                    span, value = (
                        slice(update.start, update.start + len(update.value)),
                        update.value,
                    )
                    choices = tuple(value), tuple(bits[span])
                    bits[span] = self.operator("m", len(value), (update.cond,), *choices)
                return tuple(bits)
            case _nir.Part() if not cell.value_signed:
                value = (*cell.value, *[0] * (cell.width - len(cell.value)))
                room = cell.stride.bit_length()
                # Shifts and adds, so that no tool sees a multiplier.
                terms = (
                    (*[0] * bit, *cell.offset, *[0] * (room - bit))
                    for bit in range(room)
                    if cell.stride >> bit & 1
                )
                distance = reduce(lambda a, b: self.operator("+", len(a), a, b), terms)
                if cell.stride.bit_count() == 1:
                    distance = distance[:-1]
                return self.operator("u>>", len(value), value, distance)[: cell.width]
        raise NotImplementedError(f"No Verilog is written for {cell!r}")

    def _exclusive_tests(self, tests: Sequence[int]) -> int:
        """How many of a switch's first cases need no priority, since each has values of its own."""
        values: set[str] = set()
        cases = [self._nir.cells[test >> _CELL_SHIFT] for test in tests]
        for count, case in enumerate(cases):
            if not isinstance(case, _nir.Matches) or case.value != cases[0].value:
                return count
            if any("-" in pattern or pattern in values for pattern in case.patterns):
                return count
            values.update(case.patterns)
        return len(cases)

    def _note_signals(self, ports: set[int]) -> None:
        """Tells each word which signals hold it. A signal is named for its innermost module."""
        names = {
            id(signal): (self._nir.signals[signal], self._within(number, signal.name))
            for number, module in sorted(enumerate(self._nir.modules), key=lambda m: len(m[1].name))
            for signal in module.signal_names
            if id(signal) not in ports and not signal.name.startswith("$")
        }
        found: list[tuple[int, Word, str]] = []
        for nets, name in names.values():
            if not nets or not (word := self.owner(self.resolve((nets[0],))[0])) or not word.needed:
                continue
            bits = self.resolve(tuple(nets))
            held = bits[: word.width]
            if word.needed <= len(held) and held == word.nets[: len(held)]:
                net, distance = nets[0], 0
                while net in self.copies:
                    net, distance = self.copies[net], distance + 1
                if not any(bits[word.width :]):
                    found.append((distance, word, name))
            elif "__" not in name and len(list(self.runs(bits))) == 1:
                word.slices.append(name)
        for _, word, name in sorted(found, key=lambda entry: entry[0]):
            word.signals.append(name)
