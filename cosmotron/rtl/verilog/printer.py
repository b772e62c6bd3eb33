"""Prints a `Netlist` as one Verilog-2005 module.

Amaranth's own route, through Yosys, gives every operator a wire and every register three. That is
several times the text to read, to generate and to compile. Here a result that is used once stands
where it is used, and all operands have exactly their operator's width.
"""

from __future__ import annotations

import itertools
import re
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

from cosmotron.ir.reserved import RESERVED
from cosmotron.rtl.verilog.netlist import Netlist, Nets, Word

_LONGEST_INLINE = 72
_LINE_WIDTH = 120
_COMBINATIONAL = ("operator", "match", "branch", "choice")
_REDUCTIONS = {"b": "|", "r|": "|", "r&": "&", "r^": "^"}
# Vivado may take a RAM whose read address comes from a register for a block RAM, and then loses a
# write to the address being read. Yosys gets that right, and is left free to choose.
_DISTRIBUTED = ("`ifndef YOSYS", '(* ram_style = "distributed" *)', "`endif")


def port_name(name: str) -> str:
    safe = re.sub(r"\W+", "_", name).replace("__", "_")
    return f"{safe}_" if safe in RESERVED else safe


def print_module(name: str, netlist: Netlist) -> str:
    return _Printer(netlist).module(name)


def _bits(width: int) -> str:
    return f"[{width - 1}:0] " if width > 1 else ""


def _slice(name: str, start: int, length: int, width: int) -> str:
    if length == width:
        return name
    return f"{name}[{start}]" if length == 1 else f"{name}[{start + length - 1}:{start}]"


def _constant(value: int, width: int) -> str:
    return f"{width}'d{value}" if value < 256 else f"{width}'h{value:x}"


def _concatenate(lowest_first: list[str]) -> str:
    parts = [
        text if (count := len(list(same))) == 1 else f"{{{count}{{{text}}}}}"
        for text, same in itertools.groupby(reversed(lowest_first))
    ]
    return parts[0] if len(parts) == 1 else f"{{{', '.join(parts)}}}"


def _indented(line: str) -> str:
    if len(line) <= _LINE_WIDTH:
        return f"  {line}"
    return textwrap.fill(
        line,
        _LINE_WIDTH,
        initial_indent="  ",
        subsequent_indent=" " * 8,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _bare(text: str) -> str:
    """An expression without its outer brackets."""
    return text[1:-1] if text.startswith("(") else text


class _Printer:
    def __init__(self, netlist: Netlist) -> None:
        self.netlist = netlist
        self.inputs = [word for word in netlist.words if word.kind == "input"]
        self.names: dict[Word, str] = {word: port_name(word.detail) for word in self.inputs}
        self._outputs = {*map(port_name, netlist.outputs), *netlist.probes}
        self._taken = {*self.names.values(), *self._outputs}
        self._numbers: dict[str, int] = {}
        self._inlined: dict[Word, str] = {}
        self._pending: list[Word] = []
        self.declarations: list[str] = []
        self.assignments: list[str] = []
        self.clocked: dict[str, list[str]] = {}
        self.memories = {
            number: self._fresh("_".join([*netlist.path(memory.module_idx), memory.name]))
            for number, memory in netlist.memories.items()
        }

    def module(self, name: str) -> str:
        netlist = self.netlist
        instances = [
            line for cell, pins in netlist.instances for line in self._instance(cell, pins)
        ]
        contents = [line for number in netlist.memories for line in self._memory(number)]
        for write in netlist.writes:
            self._write(write)
        self.declarations += [
            f"wire {_bits(len(n))}{probe};" for probe, n in netlist.probes.items()
        ]
        for port, nets in (netlist.outputs | netlist.probes).items():
            self.assignments.append(f"assign {port_name(port)} = {_bare(self.text(nets))};")
        while self._pending:
            self._define(self._pending.pop())

        ports = [f"input wire {_bits(word.width)}{self.names[word]}" for word in self.inputs]
        ports += [f"output wire {_bits(len(n))}{port_name(p)}" for p, n in netlist.outputs.items()]
        blocks = [
            [f"always @(posedge {clock}) begin", *(f"  {line}" for line in lines), "end"]
            for clock, lines in self.clocked.items()
        ]
        sections = [self.declarations, contents, self.assignments[::-1], *blocks, instances]
        body = "\n\n".join("\n".join(map(_indented, lines)) for lines in sections if lines)
        return f"module {name} (\n  " + ",\n  ".join(ports) + f"\n);\n{body}\nendmodule\n"

    def _fresh(self, wish: str) -> str:
        name = stem = port_name(wish)
        while name in self._taken:
            self._numbers[stem] = self._numbers.get(stem, 0) + 1
            name = f"{stem}_{self._numbers[stem]}"
        self._taken.add(name)
        return name

    def text(self, nets: Nets) -> str:
        """An expression of exactly that width. No bits at all read as one zero."""
        parts = [
            self._reference(word, start, length) if word else _constant(start, length)
            for word, start, length in self.netlist.runs(nets)
        ]
        return _concatenate(parts) if parts else "1'd0"

    def _reference(self, word: Word, start: int, length: int) -> str:
        if word not in self.names:
            anonymous = word.name is None or port_name(word.name) in self._outputs
            if anonymous and self._is_used_once(word) and length == word.needed:
                text = self._inlined[word] = self._inlined.get(word) or self._expression(word)
                if len(text) <= _LONGEST_INLINE:
                    return text
            self.names[word] = self._fresh(word.name or "t")
            self._pending.append(word)
        return _slice(self.names[word], start, length, self._width(word))

    @staticmethod
    def _is_used_once(word: Word) -> bool:
        return word.kind in _COMBINATIONAL and word.uses == [(0, word.needed)]

    @staticmethod
    def _width(word: Word) -> int:
        if word.kind == "part":
            return max(word.width, len(word.cell.value))
        return word.needed or word.width

    def _define(self, word: Word) -> None:
        name, cell, width = self.names[word], word.cell, self._width(word)
        if word.kind == "register":
            self.declarations.append(
                f"reg {_bits(width)}{name} = {_constant(cell.init % (1 << width), width)};"
            )
            self._at_clock(cell.clk, self._updates(word))
        elif word.kind == "clocked read":
            self.declarations.append(f"reg {_bits(width)}{name} = {_constant(0, width)};")
            self._at_clock(cell.clk, [self._when(cell.en, f"{name} <= {self._element(cell)};")])
        else:
            self.declarations.append(f"wire {_bits(width)}{name};")
            if word.kind != "pin":
                value = self._inlined.get(word) or self._expression(word)
                self.assignments.append(f"assign {name} = {_bare(value)};")

    def _at_clock(self, clock: int, lines: Iterable[str]) -> None:
        self.clocked.setdefault(self.text([clock]), []).extend(lines)

    def _when(self, condition: int, statement: str) -> str:
        return statement if condition == 1 else f"if ({_bare(self.text([condition]))}) {statement}"

    def _updates(self, register: Word) -> Iterator[str]:
        """A register's assignments. Later ones win, in Verilog as in Amaranth."""
        name, data = self.names[register], register.cell.data
        source, *_ = next(self.netlist.runs(data))
        whole = source and source.width == len(data) and len(list(self.netlist.runs(data))) == 1
        if not (source and whole and source.kind == "choice" and self._is_used_once(source)):
            yield f"{name} <= {_bare(self.text(data))};"
            return
        if (default := _bare(self.text(source.cell.default))) != name:
            yield f"{name} <= {default};"
        for update in source.cell.assignments:
            if value := update.value[: len(data) - update.start]:
                target = _slice(name, update.start, len(value), len(data))
                yield self._when(update.cond, f"{target} <= {_bare(self.text(value))};")

    def _expression(self, word: Word) -> str:
        """In brackets, unless it is a single term."""
        cell = word.cell
        match word.kind:
            case "operator":
                return self._operator(cell.operator, word.operands())
            case "choice":
                return self._choice(cell)
            case "read":
                return self._element(cell)
            case "part":
                return self._part(word)
            case "match":
                return self._match(cell, word.operands()[0])
        enable, chosen, earlier = word.operands()
        terms = [self.text(nets) for nets in (enable, chosen) if list(nets) != [1]]
        terms += [f"~{self._any(earlier)}"] if earlier else []
        terms = [term for term in terms if term != "1'd1"] or ["1'd1"]
        return terms[0] if len(terms) == 1 and not earlier else f"({' & '.join(terms)})"

    def _any(self, nets: Nets) -> str:
        return self.text(nets) if len(nets) == 1 else f"(|{self.text(nets)})"

    def _operator(self, symbol: str, operands: list[Nets]) -> str:
        if symbol in _REDUCTIONS:
            if len(operands[0]) > 1:
                return f"({_REDUCTIONS[symbol]}{self.text(operands[0])})"
            return self.text(operands[0] or [int(symbol == "r&")])
        if symbol in ("u>=", "u<") and not any(operands[1]):
            return _constant(int(symbol == "u>="), 1)
        if symbol in ("u<=", "u>") and not any(operands[0]):
            return _constant(int(symbol == "u<="), 1)
        first, *rest = map(self.text, operands)
        if not rest:
            return f"({symbol}{first})"
        if symbol == "m":
            return f"({first} ? {rest[0]} : {rest[1]})"
        if symbol == "s>>":
            return f"$unsigned($signed({first}) >>> {rest[0]})"
        if symbol in ("s<", "s>", "s<=", "s>="):
            return f"($signed({first}) {symbol[1:]} $signed({rest[0]}))"
        if symbol[0] == "s" or (symbol in ("u//", "u%") and max(operands[1]) != 1):
            raise NotImplementedError("division by anything but an unsigned constant")
        return f"({first} {symbol.lstrip('u').replace('//', '/')} {rest[0]})"

    def _match(self, cell: Any, tested: Nets) -> str:
        positions = [n for n in range(len(cell.value)) if any(p[~n] != "-" for p in cell.patterns)]
        if not tested:
            return _constant(int(bool(cell.patterns)), 1)
        value, width = self.text(tested), len(tested)
        tests = []
        for pattern in cell.patterns:
            digits = "".join(pattern[~n] for n in reversed(positions))
            mask = "".join("0" if digit == "-" else "1" for digit in digits)
            masked = f"({value} & {width}'b{mask})" if "-" in digits else value
            tests.append(f"{masked} == {width}'b{digits.replace('-', '0')}")
        return f"({' || '.join(tests)})"

    def _choice(self, cell: Any) -> str:
        """Nested conditionals, for each stretch of bits that the same assignments cover."""
        width = len(cell.default)
        spans = [(a, a.start, min(a.start + len(a.value), width)) for a in cell.assignments]
        edges = sorted({0, width, *(min(edge, width) for _, *ends in spans for edge in ends)})
        parts = []
        for low, high in itertools.pairwise(edges):
            text = self.text(cell.default[low:high])
            for update, start, stop in spans:
                if start <= low and high <= stop:
                    value = self.text(update.value[low - start : high - start])
                    always = update.cond == 1
                    text = value if always else f"({self.text([update.cond])} ? {value} : {text})"
            parts.append(text)
        return _concatenate(parts)

    def _part(self, word: Word) -> str:
        cell = word.cell
        if cell.value_signed:
            raise NotImplementedError("a variable part of a signed value")
        value = self.text([*cell.value, *[0] * (self._width(word) - len(cell.value))])
        room = cell.stride.bit_length()
        # Shifts and adds, so that no tool sees a multiplier.
        terms = [
            self.text([*[0] * bit, *cell.offset, *[0] * (room - bit)])
            for bit in range(room)
            if cell.stride >> bit & 1
        ]
        amount = terms[0] if len(terms) == 1 else f"({' + '.join(terms)})"
        return f"({value} >> {amount})"

    def _element(self, port: Any) -> str:
        return f"{self.memories[port.memory]}[{_bare(self.text(port.addr))}]"

    def _memory(self, number: int) -> Iterator[str]:
        memory, name = self.netlist.memories[number], self.memories[number]
        self.declarations += [f"(* {flag} *)" for flag, on in memory.attributes.items() if on]
        if self.netlist.is_unclocked_ram(number):
            self.declarations += _DISTRIBUTED
        self.declarations.append(f"reg {_bits(memory.width)}{name} [0:{memory.depth - 1}];")
        if any(memory.init):
            yield "initial begin"
            yield from (
                f"  {name}[{n}] = {_constant(v, memory.width)};" for n, v in enumerate(memory.init)
            )
            yield "end"
        else:
            index = self._fresh(f"{name}_index")
            self.declarations.append(f"integer {index};")
            loop = f"for ({index} = 0; {index} < {memory.depth}; {index} = {index} + 1)"
            yield f"initial {loop} {name}[{index}] = {_constant(0, memory.width)};"

    def _write(self, port: Any) -> None:
        start = 0
        for enable, bits in itertools.groupby(port.en):
            length = len(list(bits))
            target = _slice(self._element(port), start, length, len(port.en))
            value = _bare(self.text(port.data[start : start + length]))
            self._at_clock(port.clk, [self._when(enable, f"{target} <= {value};")])
            start += length

    def _instance(self, cell: Any, pins: list[Word]) -> Iterator[str]:
        name = self._fresh("_".join([*self.netlist.path(cell.module_idx), cell.name]))
        for pin in pins:
            if pin not in self.names:
                pin.name = f"{name}_{pin.detail}"
        wires = {port: _bare(self.text(nets)) for port, nets in cell.ports_i.items()}
        wires |= {pin.detail: self._reference(pin, 0, pin.width) for pin in pins}
        yield f"{cell.type} {name} ("
        lines = [f"  .{port_name(port)}({wire})," for port, wire in wires.items()]
        yield from (*lines[:-1], lines[-1].removesuffix(","), ");")
