"""One Amaranth module as a graph of words, without the bits that nothing reads.

This is the only file that knows Amaranth's internal netlist, which is why Amaranth is pinned.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from unittest.mock import patch

from amaranth import Fragment, Module, Value
from amaranth.hdl import _ir, _nir

CombinationalCycle = _nir.CombinationalCycle

Nets = Sequence[int]
"""Bits, lowest first. 0 and 1 are constants; any other is a bit of some `Word`."""

PROBE = "cosmotron_probe"
"""A signal with this attribute is kept although nothing reads it."""

# The low bits of these results depend only on the low bits of their operands.
_TRUNCATES = {"+": 2, "-": 2, "*": 2, "&": 2, "|": 2, "^": 2, "~": 1, "<<": 1}


@dataclass(eq=False)
class Word:
    """The result of an operator, or the output of a register, a memory, an instance or a port."""

    kind: str
    cell: Any
    width: int
    name: str | None = None
    detail: Any = None
    """A port's name, or which branch of a switch this is."""
    needed: int = 0
    """How many of its low bits are read."""
    uses: list[tuple[int, int]] = field(default_factory=list)
    """The start and the length of each slice that is read."""
    sources: set[Word] = field(default_factory=set)
    """The words that its operands come from."""

    def operands(self) -> list[Nets]:
        cell, width = self.cell, self.needed
        match self.kind:
            case "operator" if cell.operator == "m":
                return [cell.inputs[0], cell.inputs[1][:width], cell.inputs[2][:width]]
            case "operator":
                cut = _TRUNCATES.get(cell.operator, 0)
                return [nets[:width] if n < cut else nets for n, nets in enumerate(cell.inputs)]
            case "part":
                return [cell.value, cell.offset]
            case "match":
                tested = [
                    n for n in range(len(cell.value)) if any(p[~n] != "-" for p in cell.patterns)
                ]
                return [[cell.value[n] for n in tested]]
            case "branch":
                return [[cell.en], [cell.inputs[self.detail]], cell.inputs[: self.detail]]
            case "choice":
                return [cell.default, *(n for a in cell.assignments for n in ([a.cond], a.value))]
            case "register":
                return [[cell.clk], cell.data]
            case "read":
                return [cell.addr]
            case "clocked read":
                return [cell.addr, [cell.clk], [cell.en]]
        return []

    def copied(self) -> int:
        """The one bit that this word only repeats, or else 0."""
        cell = self.cell
        match self.kind:
            case "operator" if cell.operator in ("b", "r|", "r&") and len(cell.inputs[0]) == 1:
                return cell.inputs[0][0]
            case "match" if [pattern.strip("-") for pattern in cell.patterns] == ["1"]:
                return cell.value[~cell.patterns[0].index("1")]
            case "branch" if cell.en == 1 and self.detail == 0:
                return cell.inputs[0]
        return 0

    @property
    def truncates(self) -> bool:
        return self.kind == "operator" and self.cell.operator in (*_TRUNCATES, "m")


Run = tuple[Word | None, int, int]
"""A word, a start and a length; or None, a constant's value and its length."""

_KINDS: dict[type, tuple[str, Callable[[Any], int]]] = {
    _nir.Operator: ("operator", lambda cell: cell.width),
    _nir.Part: ("part", lambda cell: cell.width),
    _nir.Matches: ("match", lambda cell: 1),
    _nir.AssignmentList: ("choice", lambda cell: len(cell.default)),
    _nir.FlipFlop: ("register", lambda cell: len(cell.data)),
    _nir.AsyncReadPort: ("read", lambda cell: cell.width),
    _nir.SyncReadPort: ("clocked read", lambda cell: cell.width),
}


# Amaranth gives a cell 65,536 output bits, too few for the operands of 4,096 multipliers.
_CELL_SHIFT = 32
_wide_cells = patch.multiple(
    _nir.Net,
    from_cell=classmethod(lambda net, cell, bit: net(cell << _CELL_SHIFT | bit)),
    cell=property(lambda net: net >> _CELL_SHIFT),
    bit=property(lambda net: net % (1 << _CELL_SHIFT)),
)


def _origin(net: int, copies: Mapping[Any, Any]) -> Any:
    """The net at the start of a chain of plain copies."""
    for _ in range(len(copies) + 1):
        if net not in copies:
            return net
        net = copies[net]
    raise CombinationalCycle("Combinational cycle: a signal is a copy of itself")


class _Nets(_nir.Netlist):
    def resolve_net(self, net: int) -> Any:
        """Amaranth's never returns from a ring of wires."""
        return net if net >= 0 else _origin(net, self.connections)


class _Emitter(_ir.NetlistEmitter):
    def emit_signal_fields(self) -> None:
        """Names for the fields of every structure take long to make, and are not printed."""


class Netlist:
    """A module with its plain submodules flattened into it."""

    def __init__(self, body: Module, ports: Mapping[str, tuple[Value, bool]]) -> None:
        """`ports` gives each port's signal, and whether it is an input."""
        flows = {True: _ir.PortDirection.Input, False: _ir.PortDirection.Output}
        wires = {name: (value, flows[is_input]) for name, (value, is_input) in ports.items()}
        design = Fragment.get(body, None).prepare(ports=wires)
        self._nir = _Nets()
        with _wide_cells:
            _Emitter(self._nir, design).emit_fragment(design.fragment, None)
            self._nir.resolve_all_nets()

        self.words: list[Word] = []
        self.memories: dict[int, Any] = {}
        self.writes: list[Any] = []
        self.instances: list[tuple[Any, list[Word]]] = []
        self.outputs: dict[str, Nets] = dict(self._nir.top.ports_o)
        self.probes: dict[str, Nets] = {}
        self.paths: Mapping[str, frozenset[str]] = {}
        """For each output, the inputs that reach it within a cycle."""
        self._bits: dict[int, tuple[Word, int]] = {}
        for number, cell in enumerate(self._nir.cells):
            self._add_cell(number, cell)
        self._skip_plain_tests()
        self._mark_needed()
        self._name_words()

    def path(self, module: int) -> list[str]:
        """The names of the submodules that lead to one."""
        return list(self._nir.modules[module].name[1:])

    def is_unclocked_ram(self, memory: int) -> bool:
        """Whether a memory is written, and read without a clock."""
        written = any(port.memory == memory for port in self.writes)
        return written and any(w.kind == "read" and w.cell.memory == memory for w in self.words)

    def words_of(self, nets: Nets) -> set[Word]:
        return {word for word, _, _ in self.runs(nets) if word}

    def check_bits_for_loops(self) -> None:
        """Amaranth's own check. It is exact, but slow, and blind to paths through instances."""
        with _wide_cells:
            self._nir.check_comb_cycles()

    def _add(self, number: int, start: int, word: Word) -> Word:
        first = number << _CELL_SHIFT | start
        self._bits.update((first + bit, (word, bit)) for bit in range(word.width))
        self.words.append(word)
        return word

    def _add_cell(self, number: int, cell: Any) -> None:
        match cell:
            case _nir.Top():
                for name, (start, width) in cell.ports_i.items():
                    self._add(number, start, Word("input", cell, width, detail=name))
            case _nir.Instance():
                outputs = [
                    self._add(number, start, Word("pin", cell, width, detail=name))
                    for name, (start, width) in cell.ports_o.items()
                ]
                self.instances.append((cell, outputs))
            case _nir.PriorityMatch():
                for branch in range(len(cell.inputs)):
                    self._add(number, branch, Word("branch", cell, 1, detail=branch))
            case _nir.Memory():
                self.memories[number] = cell
            case _nir.SyncWritePort():
                self.writes.append(cell)
            case _:
                if getattr(cell, "transparent_for", ()) or getattr(cell, "arst", 0):
                    raise NotImplementedError("transparent reads and asynchronous resets")
                kind, width = _KINDS[type(cell)]
                self._add(number, 0, Word(kind, cell, width(cell)))

    def _skip_plain_tests(self) -> None:
        """`If(x)` is three cells that all give x. Their readers get x itself."""
        same = {net: bit for net, (word, _) in self._bits.items() if (bit := word.copied()) > 1}
        for net in same:
            self._bits[net] = self._bits[_origin(net, same)]

    def runs(self, nets: Nets) -> Iterator[Run]:
        """The bits as slices of words and as constants, lowest first."""
        nets, at = tuple(nets), 0
        while at < len(nets):
            first, length = nets[at], 1
            if first < 2:
                while at + length < len(nets) and nets[at + length] < 2:
                    length += 1
                yield None, sum(nets[at + n] << n for n in range(length)), length
            else:
                word, start = self._bits[first]
                most = min(word.width - start, len(nets) - at)
                while length < most and self._bits.get(nets[at + length]) == (word, start + length):
                    length += 1
                yield word, start, length
            at += length

    def _roots(self) -> Iterator[Nets]:
        yield from self.outputs.values()
        yield from self.probes.values()
        for cell, _ in self.instances:
            yield from cell.ports_i.values()
        for write in self.writes:
            yield from (write.addr, write.data, [write.clk])
            yield from ([enable] for enable in dict.fromkeys(write.en))

    def _mark_needed(self) -> None:
        for signal, nets in self._nir.signals.items():
            if PROBE in signal.attrs:
                self.probes[signal.name] = nets
        pending = list(self._roots())
        while pending:
            for word, start, length in self.runs(pending.pop()):
                if word and start + length > word.needed:
                    word.needed = start + length if word.truncates else word.width
                    pending += word.operands()
        operands = ((word, nets) for word in self.words if word.needed for nets in word.operands())
        for reader, nets in [*((None, nets) for nets in self._roots()), *operands]:
            for word, start, length in self.runs(nets):
                if word:
                    word.uses.append((start, length))
                    if reader:
                        reader.sources.add(word)

    def _name_words(self) -> None:
        """A word takes the name of a signal that holds just it, in the module that drives it."""
        for number, module in enumerate(self._nir.modules):
            for signal, name in module.signal_names.items():
                nets = self._nir.signals.get(signal)
                if not nets or nets[0] < 2 or name.startswith("$"):
                    continue
                word, start, length = next(self.runs(nets))
                whole = word and not start and word.needed <= length == len(nets)
                if word and whole and word.name is None and word.cell.module_idx == number:
                    word.name = "_".join([*self.path(number), name.partition("$")[0]])
