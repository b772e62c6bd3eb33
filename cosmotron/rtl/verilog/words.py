"""A module as a graph of words: the results of operators, registers, memories and ports."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

Nets = tuple[int, ...]
"""Bits, lowest first. 0 and 1 are constants; any other is a bit of some `Word`."""

# The low bits of these results depend only on the low bits of the operands at these positions.
_TRUNCATED: dict[str, tuple[int, ...]] = dict.fromkeys(("+", "-", "*", "&", "|", "^"), (0, 1))
_TRUNCATED |= {"~": (0,), "<<": (0,), "m": (1, 2)}


class Kind(Enum):
    """What a word is, and what its `inputs` are."""

    OPERATOR = auto()
    """Its operands. `label` is Amaranth's symbol for it, in which `m` is a multiplexer."""
    REGISTER = auto()
    """The clock, then a condition and a value for each of `starts`. Later updates win."""
    READ = auto()
    """The address in the memory `label`."""
    CLOCKED_READ = auto()
    """The clock, the enable and the address."""
    WRITE = auto()
    """The clock, the enable, the address, and the data for the bits from `starts[0]` on."""
    INPUT = auto()
    """None: it is the port `label`."""
    OUTPUT = auto()
    """The value of the port `label`."""
    PROBE = auto()
    """The value of the wire `label`, which only a simulation reads."""
    PIN_IN = auto()
    """The value for the port `label` of an instance."""
    PIN_OUT = auto()
    """None: it comes from the port `label` of an instance."""


SINKS = (Kind.WRITE, Kind.OUTPUT, Kind.PROBE, Kind.PIN_IN)
CLOCKED = (Kind.REGISTER, Kind.CLOCKED_READ)


@dataclass(eq=False)
class Word:
    kind: Kind
    label: str
    width: int
    inputs: list[Nets]
    instance: str = ""
    starts: list[int] = field(default_factory=list)
    init: int = 0
    first: int = 0
    """The net of its lowest bit. The others follow in order."""
    needed: int = 0
    """How many of its low bits are read."""
    uses: list[Use] = field(default_factory=list)
    sources: list[Word] = field(default_factory=list)
    """The words that its operands come from."""
    signals: list[str] = field(default_factory=list)
    """The names of the signals that hold just it, nearest first."""
    slices: list[str] = field(default_factory=list)
    """Those of the signals that hold some of its bits, and nothing else."""

    @property
    def nets(self) -> Nets:
        return tuple(range(self.first, self.first + self.width))

    @property
    def truncates(self) -> bool:
        return self.kind is Kind.OPERATOR and self.label in _TRUNCATED

    def operands(self) -> list[Nets]:
        """Its inputs, without the bits that only its unread bits depend on."""
        cut = _TRUNCATED[self.label] if self.truncates else ()
        return [nets[: self.needed] if n in cut else nets for n, nets in enumerate(self.inputs)]


@dataclass(frozen=True)
class Use:
    """A slice of a word in one operand of its `reader`. `alone` if it is all of that operand."""

    reader: Word
    operand: int
    start: int
    length: int
    alone: bool


Run = tuple[Word | None, int, int]
"""A word, a start and a length; or None, a constant's value and its length."""


def constant(value: int, width: int) -> Nets:
    return tuple(value >> bit & 1 for bit in range(width))


def value_of(nets: Nets) -> int | None:
    """The unsigned value of bits that are all constant."""
    return None if max(nets, default=0) > 1 else sum(bit << n for n, bit in enumerate(nets))


class CombinationalCycle(Exception):
    pass


class Graph:
    """Words, and nets that stand for other nets."""

    def __init__(self, first_free_net: int) -> None:
        self.words: list[Word] = []
        self.copies: dict[int, int] = {}
        self._owners: dict[int, Word] = {}
        self._free = first_free_net

    def add(self, word: Word) -> Word:
        """A word without a `first` net gets new nets."""
        if not word.first:
            word.first, self._free = self._free, self._free + word.width
        self._owners.update(dict.fromkeys(word.nets, word))
        self.words.append(word)
        return word

    def operator(self, symbol: str, width: int, *operands: Nets) -> Nets:
        return self.add(Word(Kind.OPERATOR, symbol, width, list(operands))).nets

    def resolve(self, nets: Nets) -> Nets:
        """The nets at the start of each chain of copies."""
        for _ in range(len(self.copies) + 1):
            if self.copies.keys().isdisjoint(nets):
                return nets
            nets = tuple(map(self.copies.get, nets, nets))
        raise CombinationalCycle("Combinational cycle: a signal is a copy of itself")

    def owner(self, net: int) -> Word | None:
        return self._owners.get(net)

    def runs(self, nets: Nets) -> Iterator[Run]:
        """The bits as slices of words and as constants, lowest first."""
        at = 0
        while at < len(nets):
            first, length = nets[at], 1
            if first < 2:
                while at + length < len(nets) and nets[at + length] < 2:
                    length += 1
                yield None, sum(nets[at + n] << n for n in range(length)), length
            else:
                word = self._owners[first]
                start = first - word.first
                most = min(word.width - start, len(nets) - at)
                while length < most and nets[at + length] == first + length:
                    length += 1
                yield word, start, length
            at += length

    def drop_unread(self) -> None:
        """Keeps the ports and the words that some sink depends on, and notes who reads each."""
        pending = [word for word in self.words if word.kind in SINKS]
        while pending:
            for nets in pending.pop().operands():
                for word, start, length in self.runs(nets):
                    if word and start + length > word.needed:
                        word.needed = start + length if word.truncates else word.width
                        pending.append(word)
        kept = (*SINKS, Kind.INPUT, Kind.PIN_OUT)
        self.words = [word for word in self.words if word.needed or word.kind in kept]
        self.note_uses()

    def note_uses(self) -> None:
        for stale in self.words:
            stale.uses, stale.sources = [], []
        for reader in self.words:
            for operand, nets in enumerate(reader.operands()):
                for word, start, length in self.runs(nets):
                    if word:
                        word.uses.append(Use(reader, operand, start, length, length == len(nets)))
                        reader.sources.append(word)
