"""How a network's names, expressions, types and numbers are spelt in C++."""

import copy
import re
from collections.abc import Hashable

import numpy as np

from cosmotron.formats.format import Format
from cosmotron.formats.packing import to_bits
from cosmotron.ir.network import Nest, Network
from cosmotron.ir.system import tile_count
from cosmotron.ops.stream import Stream
from cosmotron.poly.affine import Affine, Condition, Piecewise

FLOOR = "floor_div({}, {})"


def quoted(text: str) -> str:
    """A user's text for a `//` comment: one line of ASCII that cannot end in a backslash."""
    line = re.sub(r"[^ -~]", lambda match: ascii(match[0])[1:-1], " ".join(text.split()))
    return f"`{line}`"


def literal(value: float, format: Format) -> str:
    """The bit pattern of a number."""
    return f"0x{int(to_bits(np.array([value], np.float64), format)[0]):x}u"


class Spelling:
    """Every identifier that comes from the spec ends in its role, as in `M_size` or `a_0_link`.

    No keyword, macro or name in our own headers ends that way, so none can clash with it. They
    also differ in more than case, since Vitis turns them into VHDL too.
    """

    def __init__(self, network: Network) -> None:
        self._identifiers: dict[Hashable, str] = {}
        self._taken: set[str] = set()
        self.stream_types: dict[str, Stream] = {}
        system = network.system
        self._roles = {name: (name, "param") for name in system.params}
        for size in system.sizes:
            self._roles |= {size: (size, "size"), tile_count(size): (size, "tiles")}
        self._roles |= {name: (name, "coordinate") for name in network.coordinates}

    def name(self, role: str, *parts: str | int) -> str:
        """The same identifier for the same arguments, and another for any others."""
        key = (role, *parts)
        if key not in self._identifiers:
            stem = "_".join(re.findall(r"[A-Za-z0-9]+", " ".join(map(str, parts))))
            stem = stem if stem[:1].isalpha() else f"n{stem}"
            identifier, version = f"{stem}_{role}", 1
            while identifier.lower() in self._taken:
                version += 1
                identifier = f"{stem}_v{version}_{role}"
            self._taken.add(identifier.lower())
            self._identifiers[key] = identifier
        return self._identifiers[key]

    def symbol(self, symbol: str) -> str:
        name, role = self._roles.get(symbol, (symbol, "value" if "." in symbol else "counter"))
        return self.name(role, name)

    def stream(self, stream: Stream) -> str:
        tile = stream.tile
        name = self.name("beats", tile.format.name, f"{tile.rows}x{tile.cols}", f"by{stream.lanes}")
        self.stream_types[name] = stream
        return name


class FunctionScope:
    """Spells the expressions of one function, and notes which symbols they use."""

    def __init__(self, spelling: Spelling) -> None:
        self.spelling = spelling
        self._used: set[str] = set()
        self._declared: set[str] = set()
        self._counters: dict[str, str] = {}

    @property
    def given(self) -> set[str]:
        """The symbols that it uses and that are neither counters nor its own."""
        return self._used - self._declared

    def within(self, nest: Nest, cursor: str) -> "FunctionScope":
        """The same scope, with the counters of a nest as members of `cursor`, if one is named."""
        inner, prefix = copy.copy(self), f"{cursor}." if cursor else ""
        inner._counters = {n.counter: prefix + self.spelling.symbol(n.counter) for n in nest.loops}
        return inner

    def declare(self, symbol: str, value: str) -> str:
        """The statement that gives a symbol its value inside the function."""
        self._declared.add(symbol)
        return f"const Index {self.spelling.symbol(symbol)} = {value};"

    def _symbol(self, symbol: str) -> str:
        if symbol in self._counters:
            return self._counters[symbol]
        self._used.add(symbol)
        return self.spelling.symbol(symbol)

    def affine(self, expression: Affine) -> str:
        return expression.render(self._symbol, FLOOR)

    def condition(self, condition: Condition) -> str:
        return condition.render(self._symbol, FLOOR, "&&", "||")

    def piecewise(self, expression: Piecewise) -> str:
        *guarded, (_, otherwise) = expression.pieces
        choices = (f"({self.condition(test)}) ? {self.affine(value)} : " for test, value in guarded)
        return "".join(choices) + self.affine(otherwise)
