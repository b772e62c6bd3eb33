"""Draws specs of matrix products whose outputs and work are known element by element.

The formulas here know nothing of the compiler, and of tiles only how far an offset in tiles goes.
`python -m tests.fuzz.products SEED` prints a spec.
"""

import itertools
import random
import sys
from dataclasses import dataclass

import numpy as np
import yaml

SIZES = {"i": "M", "j": "N", "k": "K", "r": "R"}


@dataclass(frozen=True)
class Subscript:
    """`index + tiles + element(elements + taps * r)`, or without an index the only element."""

    index: str | None
    tiles: int = 0
    elements: int = 0
    taps: int = 0

    def __str__(self):
        inside = " + ".join(["r"] * self.taps + [str(self.elements)] * bool(self.elements))
        parts = [self.index or "0", self.tiles, inside and f"element({inside})"]
        return " + ".join(str(part) for part in parts if part)

    def place(self, point, tile):
        if not self.index:
            return 0
        offset = self.tiles * tile[SIZES[self.index]] + self.elements + self.taps * point["r"]
        return point[self.index] + offset


@dataclass(frozen=True)
class Operand:
    name: str
    subscripts: tuple
    lengths: tuple
    transposed: bool
    pad: int | None
    view_starts: tuple | None

    @property
    def tensor(self):
        return f"{self.name}_whole" if self.view_starts else self.name

    @property
    def shape(self):
        margins = [start + 1 for start in self.view_starts] if self.view_starts else 0
        return np.add(self.lengths, margins).tolist()

    @property
    def indices(self):
        taps = {"r" for subscript in self.subscripts if subscript.taps}
        return taps | {subscript.index for subscript in self.subscripts if subscript.index}

    def __str__(self):
        return f"{self.name}[{', '.join(map(str, self.subscripts))}]{'.T' * self.transposed}"

    def element(self, inputs, point, tile):
        places = [subscript.place(point, tile) for subscript in self.subscripts]
        if not all(0 <= at < length for at, length in zip(places, self.lengths, strict=True)):
            return self.pad
        return inputs[self.tensor][tuple(np.add(places, self.view_starts or 0))]


@dataclass(frozen=True)
class Term:
    """The sum over `k`, and `r` if it has that, of `scale * left @ right` or of `left`'s rows."""

    left: Operand
    right: Operand | None
    scale: int

    @property
    def indices(self):
        return self.left.indices | (self.right.indices if self.right else set())

    def __str__(self):
        value = f"({self.left} @ {self.right})" if self.right else f"rowsum({self.left})"
        value = f"sum(k, {value}{f' * {self.scale}' * (self.scale != 1)})"
        return f"sum(r, {value})" if "r" in self.indices else value


class Problem:
    """`spec` is plain data, and `inputs` are small integers, so that every format is exact.

    A `busy` problem has tiles so large that its multipliers, not its latencies, set the time.
    """

    def __init__(self, seed, *, busy=False):
        rng = self.rng = random.Random(seed)
        self.sizes = {name: rng.randint(2, 7) for name in "MNK"} | {"R": rng.randint(1, 3)}
        self.tile = {name: rng.randint(1, 4) for name in "MNK"} | {"R": 1}
        if busy:
            self.sizes |= {"M": rng.choice([15, 16]), "N": rng.choice([15, 16]), "K": 47}
            self.tile |= {"M": 8, "N": 8, "K": 16}
        self.operands = []
        taps = rng.random() < 0.5
        lefts = [self._operand(rng.choice(["i", "i", "i", None]), "k", taps) for _ in range(2)]
        rights = [self._operand("k", rng.choice(["j", "j", None]), taps, taps) for _ in range(2)]
        terms = [
            Term(rng.choice(lefts), rng.choice([*rights, *rights, None]), rng.choice([1, 1, 2]))
            for _ in range(rng.randint(1, 3))
        ]
        self.named = {term: f"y{n}" for n, term in enumerate(terms) if rng.random() < 0.5}
        self.results = {
            name: (rng.choice(terms), rng.choice("+*"), rng.choice([*terms, self._added()]))
            for name in "CD"[: rng.randint(1, 2)]
        }
        self.spec = self._spec()
        values = np.random.default_rng(rng.getrandbits(32))
        operands = self._used()[1]
        self.inputs = {
            operand.tensor: values.integers(-2, 3, operand.shape).astype(float)
            for operand in operands
        }

    def _added(self):
        return self._operand("i", "j", taps=False)

    def _operand(self, rows, cols, taps, per_tap=False):
        rng = self.rng
        pad = rng.choice([None, 0, 3]) if rows and cols else None
        axes = [self._axis(index, pad is not None, taps) for index in (rows, cols)]
        transposed = rng.random() < 0.25
        axes = [(Subscript("r"), self.sizes["R"])] * per_tap + axes[:: -1 if transposed else 1]
        starts = (0,) * per_tap + (rng.randint(0, 2), rng.randint(0, 2))
        subscripts, lengths = zip(*axes, strict=True)
        viewed = rng.random() < 0.15
        name = f"X{len(self.operands)}"
        self.operands.append(
            Operand(name, subscripts, lengths, transposed, pad, starts if viewed else None)
        )
        return self.operands[-1]

    def _axis(self, index, padded, taps):
        """A subscript, and a length of the axis for which it is legal."""
        rng = self.rng
        if not index:
            return Subscript(None), 1
        length, kind = self.sizes[SIZES[index]], rng.choice(["plain", "tiles", "elements"])
        if kind == "elements":
            subscript = Subscript(index, 0, rng.randint(-3 * padded, 3), rng.randint(0, taps))
            reach = subscript.elements + subscript.taps * (self.sizes["R"] - 1)
            if not padded:
                return subscript, length + reach + rng.randint(0, 2) * bool(subscript.elements)
        elif kind == "tiles" and padded:
            # An earlier tile is whole, so a sum along it is not one over the index's elements.
            subscript = Subscript(index, rng.choice([1, 1, 2, 9] + [-1, -2] * (index != "k")))
        else:
            subscript = Subscript(index)
        return subscript, length + padded * rng.choice([0, 0, -1, 2])

    def _used(self):
        parts = [part for a, _, b in self.results.values() for part in (a, b)]
        terms = list(dict.fromkeys(part for part in parts if isinstance(part, Term)))
        used = {*parts, *(side for term in terms for side in (term.left, term.right))}
        return terms, [operand for operand in self.operands if operand in used]

    def _spec(self):
        rng, (terms, operands) = self.rng, self._used()
        sizes, tile, inputs, views = dict(self.sizes), dict(self.tile), {}, []
        for operand in operands:
            shape = []
            for subscript, length in zip(operand.subscripts, operand.lengths, strict=True):
                size = SIZES.get(subscript.index, 1)
                if subscript.index and length != sizes[size]:
                    own = f"{operand.name}{size}"
                    sizes[own] = f"{size} + {length - sizes[size]}"
                    tile[own], size = tile[size], own
                shape.append(size)
            inputs[operand.tensor] = shape
            if starts := operand.view_starts:
                inputs[operand.tensor] = operand.shape
                axes = ", ".join(f"a{n} < {size}" for n, size in enumerate(shape))
                places = ", ".join(f"a{n} + {start}" for n, start in enumerate(starts))
                views.append(f"{operand.name}[{axes}] = {operand.tensor}[{places}]")
        outputs = {name: ["M", "N"] for name in self.results}
        space = rng.sample("ijk", rng.randint(1, 2))
        turned = [name for name in (*inputs, *outputs) if rng.random() < 0.2]
        return {
            "name": "products",
            "sizes": sizes,
            "inputs": inputs,
            "outputs": outputs,
            "indices": SIZES,
            **({"views": "\n".join(views)} if views else {}),
            "pad": {o.tensor: o.pad for o in operands if o.pad is not None},
            "recurrences": "\n".join(self._recurrences(terms)),
            "mapping": {
                "format": rng.choice(["fp32", "bf16", "int8"]),
                "space": space,
                "array": [rng.randint(1, 2) for _ in space],
                "tile": tile,
                "multipliers": rng.choice([1, 1, 2]),
                "layout": dict.fromkeys(turned, "column-major"),
                "bus": 64,
            },
        }

    def _recurrences(self, terms):
        yield from (f"let {self.named[term]} = {term}" for term in terms if term in self.named)
        for name, (a, operator, b) in self.results.items():
            # A name from `let` and the same term written out must meet too.
            a, b = (self.named.get(x, x) if self.rng.random() < 0.7 else x for x in (a, b))
            if self.rng.random() < 0.3:
                yield f"{name.lower()}(i,j,k,r) = {a} {operator} {b}"
                yield f"{name}[i,j] = {name.lower()}(i,j,last,last)"
            else:
                yield f"{name}[i,j] = {a} {operator} {b}"

    def _summed(self, term, i, j):
        taps = range(self.sizes["R"] if "r" in term.indices else 1)
        for k, r in itertools.product(range(self.sizes["K"]), taps):
            yield {"i": i, "j": j, "k": k, "r": r}

    def _value(self, part, i, j):
        if isinstance(part, Operand):
            return part.element(self.inputs, {"i": i, "j": j, "r": 0}, self.tile)
        sides = [side for side in (part.left, part.right) if side]
        return part.scale * sum(
            np.prod([side.element(self.inputs, point, self.tile) for side in sides])
            for point in self._summed(part, i, j)
        )

    def outputs(self):
        outputs = {name: np.zeros((self.sizes["M"], self.sizes["N"])) for name in self.results}
        for name, (a, operator, b) in self.results.items():
            for i, j in np.ndindex(outputs[name].shape):
                x, y = self._value(a, i, j), self._value(b, i, j)
                outputs[name][i, j] = x + y if operator == "+" else x * y
        return outputs

    def macs(self):
        """The different pairs of numbers that the outputs need multiplied."""
        pairs = set()
        for term in (term for term in self._used()[0] if term.right):
            for i, j in np.ndindex(self.sizes["M"], self.sizes["N"]):
                for point in self._summed(term, i, j):
                    at = tuple(point[index] for index in sorted(term.indices))
                    pairs.add((term.left.name, term.right.name, at))
        return len(pairs)


if __name__ == "__main__":
    print(yaml.safe_dump(Problem(int(sys.argv[1])).spec, sort_keys=False))
