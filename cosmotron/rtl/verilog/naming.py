"""Decides which words get a wire or a register of their own, and what each is called.

A word takes the first of these names that is free:

1. that of a signal in the Amaranth source that holds just it, unless other words have it too;
2. that of the port or the pin that it drives;
3. what it computes, as `count_is_zero` or `command_fires`; or `x_uncut` if `x` is a slice of it;
4. what it is for, as `count_next` or `exponent_s3_sum`.

Only a word for which all of these are taken gets a number.
"""

import itertools
import re
from collections import Counter, deque
from collections.abc import Iterator

from cosmotron.ir.reserved import RESERVED
from cosmotron.rtl.verilog.netlist import Netlist
from cosmotron.rtl.verilog.words import CLOCKED, SINKS, Kind, Nets, Use, Word, value_of

_LONGEST_DERIVED = 56
_MOST_READERS_TRIED = 8
_LONGEST_CHAIN = 48
"""Of operators in one expression, each within the next. Parsers have their limits."""

_VERBS = {
    **{"+": "plus", "-": "minus", "*": "times", "&": "and", "|": "or", "^": "xor"},
    **{"==": "is", "!=": "is_not", "<": "below", "<=": "at_most", ">": "above", ">=": "at_least"},
    **{"<<": "shifted_left_by", ">>": "shifted_right_by", "//": "over", "%": "mod"},
}
_PREFIXES = {"~": "not", "-": "minus", "r|": "any", "r&": "all", "r^": "parity"}
_NOUNS = {"+": "sum", "-": "difference", "*": "product", "//": "quotient", "%": "remainder"}
_NOUNS |= {"<<": "shifted", ">>": "shifted", "m": "choice", "~": "inverse"}
_MEMORY_PINS = {
    Kind.READ: ["read_address"],
    Kind.CLOCKED_READ: ["clock", "read_enable", "read_address"],
    Kind.WRITE: ["clock", "write_enable", "write_address", "write_data"],
}


def verilog_name(name: str) -> str:
    safe = re.sub(r"[\W_]{2,}|\W", "_", name)
    safe = f"value_{safe}" if safe[0].isdigit() else safe
    return f"{safe}_" if safe in RESERVED else safe


def free_name(wish: str, taken: set[str]) -> str:
    """Takes that name, or else that name with a number."""
    stem = verilog_name(wish)
    numbered = (f"{stem.rstrip('_')}_{number}" for number in itertools.count(2))
    name = next(n for n in itertools.chain([stem], numbered) if n not in taken)
    taken.add(name)
    return name


class Names:
    """`words` has the name of each word that is not written out where it is used."""

    def __init__(self, netlist: Netlist) -> None:
        self._netlist = netlist
        self._taken: set[str] = set()
        probes = [word for word in netlist.words if word.kind is Kind.PROBE]
        self.words = {word: self.fresh(word.label) for word in [*netlist.ports.values(), *probes]}
        self.instances = {name: self.fresh(name) for name in netlist.instances}
        self.memories = {name: self.fresh(name) for name in netlist.memories}
        for word in netlist.words:
            if word.kind is Kind.PIN_OUT:
                self.words[word] = self.fresh(f"{self.instances[word.instance]}_{word.label}")

        inner = [
            word for word in netlist.words if word not in self.words and word.kind not in SINKS
        ]
        self._holders = Counter(name for word in inner for name in set(word.signals))
        declared = [word for word in inner if not self._stands_in_place(word)]
        declared += _chain_breaks(inner, set(declared))
        for wishes in (self._given, self._computed, self._purposes):
            for word in declared:
                if word not in self.words:
                    free = (n for n in map(verilog_name, wishes(word)) if n not in self._taken)
                    if name := self._own_port(word, wishes == self._given) or next(free, None):
                        self.words[word] = name
                        self._taken.add(name)
        for word in declared:
            if word not in self.words:
                self.words[word] = self.fresh(next(self._purposes(word), _noun(word)))

    def fresh(self, wish: str) -> str:
        return free_name(wish, self._taken)

    def _own_signals(self, word: Word) -> list[str]:
        """Amaranth names the members of an interface, as `o__ready`, without saying whose it is."""
        return [name for name in word.signals if self._holders[name] == 1 and "__" not in name]

    def _stands_in_place(self, word: Word) -> bool:
        """Whether an operator is written out where it is used: once, or else a very short one."""
        if word.kind is not Kind.OPERATOR or any("__" not in name for name in word.signals):
            return False
        if any((use.start, use.length) != (0, word.needed) for use in word.uses):
            return False
        if len(word.uses) == 1:
            return True
        is_test = word.label in ("~", "==", "!=", "r|", "r&") and len(word.sources) == 1
        source = word.sources[0] if is_test else word
        return is_test and (source.kind is not Kind.OPERATOR or bool(self._own_signals(source)))

    def _own_port(self, word: Word, wanted: bool) -> str | None:
        """The output that is all of an operator's result, and can stand for it."""
        if wanted and word.kind is Kind.OPERATOR and not self._own_signals(word):
            ports = (use.reader for use in _whole_uses(word) if use.reader.kind is Kind.OUTPUT)
            return next((self.words[port] for port in ports), None)
        return None

    def _given(self, word: Word) -> Iterator[str]:
        yield from self._own_signals(word)
        if word.kind in (Kind.READ, Kind.CLOCKED_READ):
            yield f"{word.label}_read_data"
        for use in _whole_uses(word):
            if use.reader.kind is Kind.OUTPUT and word.kind in CLOCKED:
                yield f"{use.reader.label}_reg"
        members = [name for name in word.signals if self._holders[name] == 1]
        if word.kind is Kind.REGISTER:
            yield from members
        if handshake := self._handshake(word):
            yield handshake
        yield from filter(None, map(self._pin, _whole_uses(word)))
        yield from members

    def _pin(self, use: Use) -> str | None:
        """The name of the input of an instance or of a memory."""
        reader = use.reader
        if reader.kind is Kind.PIN_IN:
            return f"{reader.instance}_{reader.label}"
        if reader.kind in _MEMORY_PINS:
            partial = reader.kind is Kind.WRITE and reader.starts[0] and use.operand != 2
            bits = f"_from_bit{reader.starts[0]}" if partial else ""
            return f"{reader.label}_{_MEMORY_PINS[reader.kind][use.operand]}{bits}"
        return None

    def _handshake(self, word: Word) -> str | None:
        """`x_fires` for `x_valid & x_ready`."""
        if word.kind is Kind.OPERATOR and word.label == "&" and word.width == 1:
            ends = [set(self._aliases(nets)) for nets in word.inputs]
            for valid, ready in (ends, ends[::-1]):
                for name in sorted(valid):
                    if name.endswith("valid") and f"{name[:-5]}ready" in ready:
                        return f"{name[:-5]}fires"
        return None

    def _aliases(self, nets: Nets) -> Iterator[str]:
        if (word := self._netlist.owner(nets[0])) and word.width == 1:
            yield self.words.get(word, "")
            for use in word.uses:
                if use.alone and use.reader.kind in (Kind.PIN_IN, Kind.OUTPUT):
                    yield self._pin(use) or use.reader.label

    def _computed(self, word: Word) -> Iterator[str]:
        yield from (f"{name}_uncut" for name in word.slices)
        if (phrase := self._phrase(word, depth=2)) and len(phrase) <= _LONGEST_DERIVED:
            yield phrase

    def _phrase(self, word: Word, depth: int) -> str | None:
        """An operator in words, if its operands have names."""
        if word.kind is not Kind.OPERATOR or word.label == "m" or not depth:
            return None
        # A name has no brackets, so `not` is all that may stand within another operator.
        operands = [self._operand(nets, depth - 1) for nets in word.operands()]
        match operands:
            case [str(a)]:
                return f"{_PREFIXES[word.label]}_{a}"
            case [str(a), str(b)] if not a[0].isdigit():
                b = "zero" if b == "0" else b
                return f"{a}_{_VERBS[word.label.lstrip('us')]}_{b}"
        return None

    def _operand(self, nets: Nets, depth: int) -> str | None:
        if (value := value_of(nets)) is not None:
            return str(value)
        (word, start, length), *above = self._netlist.runs(nets)
        if not word or any(other or bits for other, bits, _ in above):
            return None
        if word not in self.words:
            return self._phrase(word, depth) if word.label == "~" else None
        if length >= word.needed:
            return self.words[word]
        top = start + length - 1
        return (
            f"{self.words[word]}_bit{start}"
            if length == 1
            else f"{self.words[word]}_{top}to{start}"
        )

    def _purposes(self, word: Word) -> Iterator[str]:
        """Names after the nearest readers that have one."""
        own = [name for name in word.signals if "__" not in name]
        pending, seen, tried = deque(word.uses), {word}, 0
        while pending and tried < _MOST_READERS_TRIED:
            use = pending.popleft()
            if (reader := use.reader) in seen:
                continue
            seen.add(reader)
            if not (target := self._pin(use) or self.words.get(reader)):
                pending += reader.uses
                continue
            tried += 1
            if own:
                yield f"{own[0]}_for_{target}"
            elif reader.kind is Kind.REGISTER and use in _whole_uses(word) and use.operand:
                is_only_update = len(reader.starts) == 1
                if use.operand % 2:
                    yield f"{target}_{'enable' if is_only_update else 'updates'}"
                elif is_only_update:
                    yield f"{target}_next"
            yield f"{target}_{_noun(word)}"


def _whole_uses(word: Word) -> list[Use]:
    return [use for use in word.uses if use.alone and use.length == word.needed]


def _noun(word: Word) -> str:
    if word.kind is Kind.REGISTER and len(word.sources) == 2:
        word = word.sources[1]  # behind the clock
    otherwise = "condition" if word.needed == 1 else "bits"
    return _NOUNS.get(word.label.lstrip("us"), otherwise) if word.needed > 1 else otherwise


def _chain_breaks(words: list[Word], declared: set[Word]) -> list[Word]:
    """The operators that need a wire so that no expression is nested too deeply."""
    in_place = set(words) - declared
    breaks: list[Word] = []
    pending = [
        (word, 1)
        for word in words
        if word in in_place and any(use.reader not in in_place for use in word.uses)
    ]
    while pending:
        word, depth = pending.pop()
        if depth > _LONGEST_CHAIN and len(word.uses) == 1:
            breaks.append(word)
            depth = 0
        pending += [(source, depth + 1) for source in word.sources if source in in_place]
    return breaks
