"""Prints a `Netlist` as one Verilog-2005 module.

Amaranth's own route, through Yosys, gives every operator a wire and every register three. That is
several times the text to read, to generate and to compile. Here a result that is used once stands
where it is used, and all operands have exactly their operator's width.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from cosmotron.rtl.verilog.attributes import Requests
from cosmotron.rtl.verilog.naming import Names, free_name
from cosmotron.rtl.verilog.netlist import Instance, Netlist
from cosmotron.rtl.verilog.terms import Term, concatenation, conditional, infix, number, prefix
from cosmotron.rtl.verilog.words import CLOCKED, SINKS, Kind, Nets, Word, value_of

# Vivado may take a RAM whose read address comes from a register for a block RAM, and then loses a
# write to the address being read. Yosys gets that right, and is left free to choose.
_DISTRIBUTED = ("`ifndef YOSYS", '(* ram_style = "distributed" *)', "`endif")

# These vary by device, and take no line of their own, since line numbers sway Yosys's mapping.
_ULTRA_RAM = '`ifndef YOSYS (* ram_style = "ultra" *) `endif '
_USE_DSP = '`ifndef YOSYS (* use_dsp = "yes" *) `endif '


def print_module(
    name: str, netlist: Netlist, module_names: Mapping[str, str], requests: Requests | None = None
) -> str:
    """`module_names` gives the Verilog name of each module that this one places."""
    return _Printer(netlist, module_names, requests or Requests()).module(name)


def _bits(width: int) -> str:
    return f"[{width - 1}:0] " if width > 1 else ""


def _range(start: int, length: int, width: int) -> str:
    if length == width:
        return ""
    return f"[{start}]" if length == 1 else f"[{start + length - 1}:{start}]"


def _width(word: Word) -> int:
    return len(word.inputs[0]) if word.kind in SINKS else word.needed or word.width


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _in_order_of_use(netlist: Netlist) -> Iterator[Word]:
    """Registers and sinks in the order of the source, each behind the logic that feeds it."""
    seen: set[Word] = set()
    roots = [word for word in netlist.words if word.kind in (*CLOCKED, *SINKS)]
    for root in sorted(roots, key=lambda word: word.kind in (Kind.OUTPUT, Kind.PROBE)):
        pending = [(root, iter(root.sources))]
        while pending:
            word, sources = pending[-1]
            if (source := next(sources, None)) is None:
                pending.pop()
                yield word
            elif source.kind in (Kind.OPERATOR, Kind.READ) and source not in seen:
                seen.add(source)
                pending.append((source, iter(source.sources)))


class _Printer:
    def __init__(
        self, netlist: Netlist, module_names: Mapping[str, str], requests: Requests
    ) -> None:
        self.netlist, self.module_names = netlist, module_names
        self.names = Names(netlist)
        self.ultra_rams = requests.ultra_rams
        self.in_dsps = {holder for product in requests.dsps for holder in self._holders(product)}
        self.port_names = {self.names.words[port] for port in netlist.ports.values()}
        self.registers: list[str] = []
        self.wires: list[str] = []
        self.assignments: list[str] = []
        self.clocked: dict[str, list[str]] = defaultdict(list)
        self.resets: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))

    def module(self, name: str) -> str:
        netlist = self.netlist
        for word in _in_order_of_use(netlist):
            self._define(word)
        ports = [
            f"{word.kind.name.lower()} wire {_bits(_width(word))}{self.names.words[word]}"
            for word in netlist.ports.values()
        ]
        instances = [list(self._instance(*entry)) for entry in netlist.instances.items()]
        sections = [
            _indented(self.registers),
            _indented(self.wires),
            *(_indented(self._memory(memory)) for memory in netlist.memories),
            self.assignments,
            *(list(self._always(clock)) for clock in self.clocked),
            *instances,
        ]
        body = "\n\n".join("\n".join(lines) for lines in sections if lines)
        return f"module {name} (\n  " + ",\n  ".join(ports) + f"\n);\n{body}\nendmodule\n"

    def term(self, nets: Nets) -> Term:
        """An expression of exactly that width. No bits at all read as one zero."""
        parts = [
            self._reference(word, start, length) if word else number(start, length)
            for word, start, length in self.netlist.runs(nets or (0,))
        ]
        return parts[0] if len(parts) == 1 else concatenation(parts)

    def _holders(self, word: Word) -> Iterator[Word]:
        """The wires and registers in whose values a word is written out."""
        if word in self.names.words or word.kind is not Kind.OPERATOR:
            yield word
        else:
            for use in word.uses:
                yield from self._holders(use.reader)

    def _reference(self, word: Word, start: int, length: int) -> Term:
        if name := self.names.words.get(word):
            return Term(name + _range(start, length, _width(word)))
        return self._operator(word.label, word.operands())

    def _operator(self, symbol: str, operands: list[Nets]) -> Term:
        first, *rest = map(self.term, operands)
        if symbol == "~" and first.opening == "(" and list(first.joints) == [" == "]:
            return infix(first.parts[0], "!=", first.parts[1])
        if not rest:
            return prefix(symbol.removeprefix("r"), first)
        if symbol == "m":
            return conditional(first, *rest)
        if symbol == "s>>":
            shifted = infix(first.bare.within("$signed(", ")"), ">>>", rest[0])
            return shifted.bare.within("$unsigned(", ")")
        if symbol in ("s<", "s>", "s<=", "s>="):
            left, right = (term.bare.within("$signed(", ")") for term in (first, *rest))
            return infix(left, symbol[1:], right)
        if symbol[0] == "s" or (symbol in ("u//", "u%") and not value_of(operands[1])):
            raise NotImplementedError("division by anything but an unsigned constant")
        return infix(first, symbol.lstrip("u").replace("//", "/"), rest[0])

    def _define(self, word: Word) -> None:
        name, attribute = self.names.words.get(word), _USE_DSP if word in self.in_dsps else ""
        if word.kind is Kind.WRITE:
            clock, enable, address, data = word.inputs
            bits = _range(word.starts[0], len(data), self.netlist.memories[word.label].width)
            self._update(clock, enable, self._element(word, address).text + bits, self.term(data))
        elif name and word.kind in CLOCKED:
            init = number(word.init, word.width).text
            self.registers.append(f"{attribute}reg {_bits(word.width)}{name} = {init};")
            if word.kind is Kind.REGISTER:
                self._register(word, name)
            else:
                clock, enable, address = word.inputs
                self._update(clock, enable, name, self._element(word, address))
        elif name:
            if name not in self.port_names:
                self.wires.append(f"{attribute}wire {_bits(_width(word))}{name};")
            if (value := self._value(word)).text != name:
                self.assignments += value.bare.within(f"assign {name} = ", ";").lines(2)

    def _value(self, word: Word) -> Term:
        if word.kind is Kind.OPERATOR:
            return self._operator(word.label, word.operands())
        [nets] = word.inputs
        return self._element(word, nets) if word.kind is Kind.READ else self.term(nets)

    def _element(self, port: Word, address: Nets) -> Term:
        return self.term(address).bare.within(f"{self.names.memories[port.label]}[", "]")

    def _register(self, register: Word, name: str) -> None:
        """Later updates win, in Verilog as in Amaranth, so a reset can stand behind all others."""
        clock, *rest = register.inputs
        updates = list(zip(register.starts, rest[::2], rest[1::2], strict=True))
        for position, (start, condition, value) in enumerate(updates, 1):
            target = name + _range(start, len(value), register.width)
            is_reset = position == len(updates) > 1 and value_of(value) == register.init
            if is_reset and self.netlist.owner(condition[0]) in self.names.words:
                resets = self.resets[self.term(clock).text][self.term(condition).text]
                resets.append(f"{target} <= {self.term(value).text};")
            else:
                self._update(clock, condition, target, self.term(value))

    def _update(self, clock: Nets, condition: Nets, target: str, value: Term) -> None:
        statement = value.bare.within(f"{target} <= ", ";")
        if condition != (1,):
            test = self.term(condition).bare.within("if (", ")")
            statement = Term.of("", [test, statement], [" "], "")
        self.clocked[self.term(clock).text] += statement.lines(4) if condition != (0,) else []

    def _always(self, clock: str) -> Iterator[str]:
        yield f"  always @(posedge {clock}) begin"
        yield from self.clocked[clock]
        for condition, statements in self.resets[clock].items():
            if len(statements) == 1:
                yield f"    if ({condition}) {statements[0]}"
            else:
                yield f"    if ({condition}) begin"
                yield from (f"      {statement}" for statement in statements)
                yield "    end"
        yield "  end"

    def _memory(self, label: str) -> Iterator[str]:
        memory, name = self.netlist.memories[label], self.names.memories[label]
        ports = {word.kind for word in self.netlist.words if word.label == label}
        depth = len(memory.init)
        yield from (f"(* {flag} *)" for flag in memory.flags)
        if {Kind.WRITE, Kind.READ} <= ports:
            yield from _DISTRIBUTED
        attribute = _ULTRA_RAM if label in self.ultra_rams else ""
        yield f"{attribute}reg {_bits(memory.width)}{name} [0:{depth - 1}];"
        if any(memory.init):
            yield "initial begin"
            for address, value in enumerate(memory.init):
                yield f"  {name}[{address}] = {number(value, memory.width).text};"
            yield "end"
        else:
            index = self.names.fresh(f"{name}_index")
            yield f"integer {index};"
            yield f"initial for ({index} = 0; {index} < {depth}; {index} = {index} + 1)"
            yield f"  {name}[{index}] = {number(0, memory.width).text};"

    def _instance(self, label: str, instance: Instance) -> Iterator[str]:
        yield f"  {self.module_names[instance.module]} {self.names.instances[label]} ("
        taken: set[str] = set()
        for position, (port, pin) in enumerate(instance.pins.items(), 1):
            if pin.kind is Kind.PIN_IN:
                wire = self.term(pin.inputs[0]).bare
            else:
                wire = Term(self.names.words[pin])
                self.wires.append(f"wire {_bits(pin.width)}{wire.text};")
            closing = ")," if position < len(instance.pins) else ")"
            yield from wire.within(f".{free_name(port, taken)}(", closing).lines(4)
        yield "  );"
