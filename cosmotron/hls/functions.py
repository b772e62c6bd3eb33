"""The C++ functions of a dataflow region, the streams between them and the calls that copy them."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from cosmotron.hls.spelling import FunctionScope, Spelling, quoted
from cosmotron.ir.network import Nest, Network, Place, Process
from cosmotron.poly.affine import ALWAYS, Condition


@dataclass(frozen=True)
class Wire:
    """A stream of the region, with its name at each copy of the functions that it joins."""

    stem: tuple[str | int, ...]
    """What the functions' parameters are named after."""
    element: str
    depth: int
    names: Sequence[str]


@dataclass(frozen=True)
class Call:
    """One copy of a function, in the region."""

    function: str
    task: str
    """Empty for a function that takes more than streams, which is an ordinary dataflow function."""
    arguments: list[str]
    coordinates: str
    """Empty if the function follows no nest, and so needs no start."""


@dataclass(frozen=True)
class NestType:
    """A struct that steps through a nest."""

    name: str
    title: str
    loops: list[tuple[str, int, str]]
    """Each counter, how many values it has, and the condition on which it steps."""
    constants: list[tuple[str, str]]


def block(head: str, lines: Iterable[str]) -> list[str]:
    return [f"{head} {{", *(f"  {line}" for line in lines), "}"]


def guarded(scope: FunctionScope, guard: Condition, statement: str) -> str:
    return statement if guard == ALWAYS else f"if ({scope.condition(guard)}) {statement}"


@dataclass
class Region:
    network: Network
    spelling: Spelling
    depths: Mapping[str, int]
    """Of each channel's streams."""
    functions: list["Function"] = field(default_factory=list)
    wires: dict[str, Wire] = field(default_factory=dict)
    """By the name of each stream."""

    @cached_property
    def pooled(self) -> dict[str, int]:
        """The products whose work is done in the function of a pool, with its pipeline's depth."""
        return {
            product.name: max(p.matmul_plan.pipeline for p in pool.products)
            for pool in self.network.shared_pools
            for product in pool.products
        }

    def constants(self, scope: FunctionScope) -> list[tuple[str, str]]:
        """The symbols that a scope takes from the start message, each with its member there."""
        symbol, coordinates = self.spelling.symbol, self.network.coordinates
        places = {name: f"place[{axis}]" for axis, name in enumerate(coordinates)}
        return [(symbol(name), places.get(name, symbol(name))) for name in sorted(scope.given)]

    def nest_type(self, nest: Nest) -> NestType:
        scope, symbol = FunctionScope(self.spelling).within(nest, ""), self.spelling.symbol
        loops = [(symbol(n.counter), n.maximum + 1, scope.condition(n.more)) for n in nest.loops]
        name = self.spelling.name("nest", nest.name)
        return NestType(name, quoted(nest.name), loops, self.constants(scope))

    def calls(self) -> list[Call]:
        """In the order in which a region lists them, which is that of the functions."""
        calls, started = [], 0
        for function in self.functions:
            for place, arguments in zip(function.places, function.arguments, strict=True):
                at = dict(zip(function.process.site, place, strict=True))
                axes = (str(at.get(axis, 0)) for axis in range(len(self.network.array)))
                start = [f"starts[{started}]"] if function.nest else []
                started += len(start)
                task = self.spelling.name("task", *function.stem, *place) * function.is_task
                coordinates = f"{{{','.join(axes)}}}" * len(start)
                calls.append(Call(function.name, task, start + arguments, coordinates))
        return calls


class Function:
    """A function that does a process's work, or one part of it, for its copies at `places`.

    It may do that part for some `others` too.
    """

    def __init__(
        self,
        region: Region,
        process: Process,
        places: list[Place],
        *part: str,
        role: str = "",
        others: Sequence[Process] = (),
    ) -> None:
        self.region, self.process, self.places = region, process, places
        self.served = (process, *others)
        self.spelling = region.spelling
        self.stem = (process.name, *part)
        self.name = self.spelling.name("process", *self.stem, *places[0])
        self.comments = [quoted(line) for p in self.served for line in p.comment.splitlines()]
        self.comments += [note for note in (role, _whereabouts(places)) if note]
        self.parameters: list[str] = []
        self.arguments: list[list[str]] = [[] for _ in places]
        self.statements: list[str] = []
        self.is_task = True
        self.nest = ""
        self.stack_bytes = 0
        """What its memories take in C simulation, beyond a few tiles."""
        self._scope = FunctionScope(self.spelling)
        self._cursors: dict[str, Nest] = {}
        self._walks: list[str] = []
        region.functions.append(self)

    @property
    def constants(self) -> list[tuple[str, str]]:
        return self.region.constants(self._scope)

    def acting_for(self, process: Process) -> "Function":
        """The same function, whose cursors now follow one of its other processes."""
        view = copy.copy(self)
        view.process = process
        return view

    def scope(self, cursor: str = "at") -> FunctionScope:
        """Spells expressions at one of the function's places in its nest."""
        return self._scope.within(self.process.nest, cursor)

    def takes(self, kind: str, name: str, arguments: Sequence[str] = ()) -> str:
        """Adds a parameter. Unless it has `arguments`, the top function has one of that name."""
        self.parameters.append(f"{kind} {name}")
        self.is_task &= kind.startswith("hls::stream")
        given = arguments or [name] * len(self.places)
        for earlier, argument in zip(self.arguments, given, strict=True):
            earlier.append(argument)
        return name

    def reads(self, wire: Wire) -> str:
        return self._connect(wire, "in")

    def writes(self, wire: Wire) -> str:
        self.region.wires |= dict.fromkeys(wire.names, wire)
        return self._connect(wire, "out")

    def calls(self, name: str, reads: list[Wire], writes: list[Wire], *first: str) -> None:
        """Leaves its work to a function of the library, which takes these streams."""
        arguments = [*first, *map(self.reads, reads), *map(self.writes, writes)]
        self.statements += [f"{name}(", f"    {', '.join(arguments)});"]

    def wire(self, element: str, depth: int, *stem: str | int) -> Wire:
        """A new stream to another function of the same copies."""
        names = [self.spelling.name("link", self.process.name, *stem, *at) for at in self.places]
        return Wire(stem, element, depth, names)

    def _connect(self, wire: Wire, role: str) -> str:
        name = self.spelling.name(role, *wire.stem)
        return self.takes(f"hls::stream<{wire.element}>&", name, wire.names)

    def walk(self, body: list[str], ready: str = "", cursor: str = "at") -> None:
        """Adds to the loop: it does `body` at the process's steps, and passes over the others."""
        domain = self.process.domain
        lines = block(f"if ({ready})", body) if ready else body
        if domain != ALWAYS:
            idle = f"!({self.scope(cursor).condition(domain)})"
            work = block(f"}} else if ({ready})" if ready else "} else", body)
            lines = [f"if ({idle}) {{", f"  {cursor}.advance(start);", *work]
        if cursor != "at":
            self._cursors[cursor] = self.process.nest
            lines = block(f"if (!{cursor}.ended)", lines)
        self._walks += lines

    def in_loop(self, *lines: str) -> None:
        self._walks += lines

    def loop(self, depth: int, also_while: str = "", has_place: bool = True) -> None:
        """Closes the loop. It takes `depth` cycles from an iteration's reads to its writes.

        It runs until `at` has ended or, if it has no such place, until all other cursors have.
        """
        self.nest = self.spelling.name("nest", self.process.nest.name)
        self.parameters.insert(0, "hls::stream<Start>& starts")
        if has_place:
            declared = f"{self.nest} {', '.join(f'{at}(start)' for at in ['at', *self._cursors])}"
            running = ["!at.ended"]
        else:
            declared, running = "", [f"!{cursor}.ended" for cursor in self._cursors]
            self.statements += (
                f"{self.spelling.name('nest', nest.name)} {cursor}(start);"
                for cursor, nest in self._cursors.items()
            )
        head = f"for ({declared}; {' || '.join(filter(None, [*running, also_while]))};)"
        opening = ["#pragma HLS pipeline II=1 style=flp", f"COSMOTRON_CYCLE({depth});"]
        self.statements += block(head, opening + self._walks)


def _whereabouts(places: list[Place]) -> str:
    first, last = list(places[0]), list(places[-1])
    if len(places) > 1:
        return f"{len(places)} copies, from {first} to {last}."
    return f"At {first}." if first else ""
