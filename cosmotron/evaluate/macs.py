"""Counts the multiply-accumulates that a problem needs, from valid counts alone."""

from collections.abc import Sequence

import numpy as np

from cosmotron.evaluate.plan import grid_of, make_plan
from cosmotron.evaluate.sweep import Sweep, without_values
from cosmotron.lang.system import Expression, Read, System, affines
from cosmotron.ops import meaning
from cosmotron.ops.meaning import Symbols, Tiles
from cosmotron.ops.operation import Load, Matmul, Potrf, Source, Store, Trsm


def useful_macs(system: System) -> int:
    """The work of the needed tiles, without padding.

    A product counts rows x columns x depth, a solve n^2 r / 2 and a factorization n^3 / 6.
    """
    parts = (part for equation in system.equations for part in equation.value.walk())
    if not any(isinstance(part.operation, Matmul | Trsm | Potrf) for part in parts):
        return 0
    return _Counter(system).total()


class _Counter(Sweep):
    def __init__(self, system: System) -> None:
        super().__init__(make_plan(grid_of(system)), None)
        self._sixths = 0
        self._weights = {index: self._weigh(index) for index in self.grid.batch}

    def total(self) -> int:
        self.run({index: np.flatnonzero(weights) for index, weights in self._weights.items()})
        return (self._sixths + 3) // 6

    def _weigh(self, index: str) -> np.ndarray:
        """For each value of a batch index, how many values it stands for.

        A run of values whose tiles have the same valid counts is counted at its first.
        """
        count, indices = self.grid.batch[index], set(self.system.indices)
        symbols = self.grid.constants | dict.fromkeys(indices, 0) | {index: np.arange(count)}
        changes = np.zeros(count - 1, bool)
        for part in (part for e in self.system.equations for part in e.value.walk()):
            if not isinstance(part.operation, Source):
                continue
            for bound in _bounds(part.operation):
                if index in bound and len(bound & indices) > 1:
                    return np.ones(count, np.int64)
            if any(index in bound for bound in _bounds(part.operation)):
                tiles = self.apply(part, (), symbols)
                changes |= (np.diff(tiles.rows) != 0) | (np.diff(tiles.cols) != 0)
        firsts = np.flatnonzero(np.concatenate([[True], changes]))
        weights = np.zeros(count, np.int64)
        weights[firsts] = np.diff(firsts, append=count)
        return weights

    def apply(self, expression: Expression, operands: Sequence[Tiles], symbols: Symbols) -> Tiles:
        operation, type = expression.operation, expression.type
        assert not isinstance(operation, Read)
        if isinstance(operation, Source):
            shape = self.system.shape(operation.tensor) if isinstance(operation, Load) else ()
            return without_values(*meaning.produced_counts(operation, type, symbols, shape), type)
        rows, cols = meaning.computed_counts(operation, operands, type)
        match operation:
            case Matmul():
                a, b = meaning.contracted_last(operation, operands)
                self._add(6, [rows, cols, np.minimum(a.cols, b.cols)], symbols)
            case Trsm():
                self._add(3, [rows, rows, cols], symbols)
            case Potrf():
                self._add(1, [rows, rows, rows], symbols)
        return without_values(rows, cols, type)

    def _add(self, sixths: int, factors: list[np.ndarray], symbols: Symbols) -> None:
        factors += [weights[symbols[index]] for index, weights in self._weights.items()]
        # float64 is exact to 2^53 and, unlike int64, does not wrap round beyond that.
        self._sixths += sixths * int(np.prod(factors, axis=0, dtype=np.float64).sum())

    def write(self, target: Store, tiles: Tiles, symbols: Symbols) -> None:
        """Storing multiplies nothing."""


def _bounds(source: Source) -> list[frozenset[str]]:
    """For each axis of a source's tile that can be cut short, the symbols that decide it."""
    if isinstance(source, Load):
        return [w.start.symbols for w in source.windows if w.length > 1 and not w.fill]
    values = affines(source)
    return [values[0].symbols | values[1].symbols] if len(values) == 2 else []
