"""Counts the multiply-accumulates that a problem needs, without computing a value.

A pass towards the outputs finds each tile's valid rows and columns, and a fingerprint of the
operators and memory tiles that it is made of. A pass back from the outputs finds how many of
those rows and columns are needed. Products with one fingerprint are then counted once.
"""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from cosmotron.evaluate.graph import Grid
from cosmotron.evaluate.order import evaluation_order, grid_of
from cosmotron.evaluate.traversal import Instruction, batch_chunks, program_of, steps_of, symbols_at
from cosmotron.ir.system import Expression, Read, System, affines
from cosmotron.ops import meaning
from cosmotron.ops.meaning import Counts, Symbols, Tiles
from cosmotron.ops.operation import (
    Count,
    Elementwise,
    Load,
    Matmul,
    MatrixOperation,
    Potrf,
    Reduce,
    Source,
    Store,
    TileType,
    Transpose,
    Trsm,
)
from cosmotron.poly.affine import Affine

_TILES_AT_ONCE = 1 << 17
_TILES_KEPT = 1 << 22
_MOST_COMPARED = 1 << 18

_FACTS = np.dtype([("rows", "i2"), ("cols", "i2"), ("fingerprint", "u8"), ("varies", "u1")])
"""What is known of a tile. `varies` has a bit for each sampled index on which it depends."""

_PRODUCT = np.dtype([("fingerprint", "u8"), ("lengths", "i2", 3), ("sixths", "f8")])
"""A product's needed rows, columns and depth, and the sixths of a MAC that each point takes."""


def useful_macs(system: System) -> int:
    """The work that the outputs need: no padding of tiles, and equal products once.

    A product counts rows x columns x depth, a solve n^2 r / 2 and a factorization n^3 / 6.
    """
    parts = system.expressions()
    if not any(isinstance(part.operation, MatrixOperation) for part in parts):
        return 0
    found = [np.empty(0, _PRODUCT), *_Counter(grid_of(system)).products()]
    products = np.concatenate(found)
    products = products[np.argsort(products["fingerprint"])]
    _, firsts = np.unique(products["fingerprint"], return_index=True)
    lengths = np.maximum.reduceat(products["lengths"], firsts)
    # float64 is exact to 2^53 and, unlike int64, does not wrap round beyond that.
    sixths = lengths.prod(axis=1, dtype=np.float64) @ products["sixths"][firsts]
    return (int(sixths) + 3) // 6


@dataclass(frozen=True)
class _Step:
    """One equation at some nodes, and at each point of a chunk of the batch."""

    number: int
    nodes: np.ndarray
    symbols: Symbols


class _Counter:
    def __init__(self, grid: Grid) -> None:
        self.grid, self.system, self.order = grid, grid.system, evaluation_order(grid)
        self.programs = [program_of(equation) for equation in self.system.equations]
        self.weights = _sample_weights(grid)
        needed = np.concatenate([np.empty(0, np.int64), *self.order.wavefronts])
        self.slots = len(needed)
        self.slot = np.zeros(len(self.order.graph.equation), np.int32)
        self.slot[needed] = np.arange(self.slots)

    def products(self) -> Iterator[np.ndarray]:
        for points, batch in self.chunks():
            facts = np.zeros((self.slots, points), _FACTS)
            needs = np.zeros((2, self.slots, points), np.int16)
            steps = list(steps_of(self.order, max(_TILES_AT_ONCE // points, 1)))
            for number, nodes in steps:
                if isinstance(self.system.equations[number].target, str):
                    step = _Step(number, nodes, symbols_at(self.grid, nodes, batch, points))
                    facts[self.slot[nodes]] = self.forward(step, facts)[-1].reshape(-1, points)
            for number, nodes in reversed(steps):
                step = _Step(number, nodes, symbols_at(self.grid, nodes, batch, points))
                yield from self.backward(step, facts, needs)

    def chunks(self) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
        values = {
            index: np.flatnonzero(self.weights[index]) if index in self.weights else np.arange(n)
            for index, n in self.grid.batch.items()
        }
        return batch_chunks(values, max(min(_TILES_AT_ONCE, _TILES_KEPT // (self.slots + 1)), 1))

    def reads(self, step: _Step) -> dict[int, np.ndarray]:
        """For each instruction that reads a variable, the slots that it reads."""
        program = enumerate(self.programs[step.number])
        places = [n for n, each in program if isinstance(each.expression.operation, Read)]
        return dict(zip(places, self.slot[self.order.graph.sources[step.nodes]].T, strict=False))

    def forward(self, step: _Step, facts: np.ndarray) -> list[np.ndarray]:
        """The facts of each instruction's tiles."""
        reads, program = self.reads(step), self.programs[step.number]
        results: list[np.ndarray] = []
        for place, instruction in enumerate(program):
            if place in reads:
                results.append(facts[reads[place]].ravel())
            elif instruction.operands:
                operands = [results[operand] for operand in instruction.operands]
                results.append(_computed(instruction.expression, operands))
            else:
                results.append(self.produced(instruction.expression, step.symbols))
        return results

    def produced(self, source: Expression, symbols: Symbols) -> np.ndarray:
        operation = source.operation
        assert isinstance(operation, Source)
        shape = self.system.shape(operation.tensor) if isinstance(operation, Load) else ()
        facts = _new_facts(source, meaning.produced_counts(operation, source.type, symbols, shape))
        for value in affines(operation):
            # A sample stands for other values too, so it equals only a sample written alike.
            sampled = [t for t in value.terms if Affine((t,)).symbols & self.weights.keys()]
            beside = sorted(Affine(tuple(sampled)).symbols & self.system.indices.keys())
            numbers = [value.evaluate(symbols), *(symbols[index] for index in beside)]
            for number in (_digest(repr(sampled)), *numbers):
                more = np.asarray(number).astype(np.uint64)
                facts["fingerprint"] = _mixed(facts["fingerprint"], more)
            facts["varies"] |= sum(1 << n for n, i in enumerate(self.weights) if i in beside)
        return facts

    def backward(self, step: _Step, facts: np.ndarray, needs: np.ndarray) -> Iterator[np.ndarray]:
        """Hands the needed rows and columns on to the operands, and gives the products."""
        reads, program = self.reads(step), self.programs[step.number]
        results = self.forward(step, facts)
        wanted = np.zeros((len(program), 2, len(results[-1])), np.int16)
        target = self.system.equations[step.number].target
        if isinstance(target, Store):
            wanted[-1, 0], wanted[-1, 1] = _stored(target, self.system, step.symbols)
        else:
            wanted[-1] = needs[:, self.slot[step.nodes]].reshape(2, -1)
        for place, instruction in reversed(list(enumerate(program))):
            rows = np.minimum(wanted[place, 0], results[place]["rows"])
            cols = np.minimum(wanted[place, 1], results[place]["cols"])
            if place in reads:
                for need, count in zip(needs, (rows, cols), strict=True):
                    np.maximum.at(need, reads[place], count.reshape(len(step.nodes), -1))
                continue
            asked, work = _asked(instruction, results, rows, cols)
            for operand, counts in zip(instruction.operands, asked, strict=True):
                np.maximum(wanted[operand], counts, out=wanted[operand])
            if work:
                yield self.product(results[place], *work, step.symbols)

    def product(
        self, facts: np.ndarray, sixths: int, lengths: Sequence[np.ndarray], symbols: Symbols
    ) -> np.ndarray:
        product = np.empty(len(facts), _PRODUCT)
        product["fingerprint"], product["sixths"] = facts["fingerprint"], sixths
        product["lengths"] = np.transpose(lengths)
        for bit, (index, weights) in enumerate(self.weights.items()):
            product["sixths"] *= np.where(facts["varies"] >> bit & 1, weights[symbols[index]], 1)
        return product


def _asked(
    instruction: Instruction, results: Sequence[np.ndarray], rows: np.ndarray, cols: np.ndarray
) -> tuple[list[Counts], tuple[int, list[np.ndarray]] | None]:
    """The rows and columns that an instruction needs of each operand, and its work.

    Only a matrix operation has work: sixths of a MAC for each point, and its three loop lengths.
    """
    operands = [results[operand] for operand in instruction.operands]
    match instruction.expression.operation:
        case Matmul(transpose_a=turn_a, transpose_b=turn_b):
            a, b = operands
            depth = np.minimum(a["rows" if turn_a else "cols"], b["cols" if turn_b else "rows"])
            left = (depth, rows) if turn_a else (rows, depth)
            right = (cols, depth) if turn_b else (depth, cols)
            return [left, right], (6, [rows, cols, depth])
        case Trsm():
            return [(rows, rows), (rows, cols)], (3, [rows, rows, cols])
        case Potrf():
            return [(rows, rows)], (1, [rows, rows, rows])
        case Transpose():
            return [(cols, rows)], None
        case Reduce():
            return [(rows, operands[0]["cols"])], None
    return [(rows, cols)] * len(operands), None


def _stored(store: Store, system: System, symbols: Symbols) -> Counts:
    """The rows and columns of a tile that lie inside its output."""
    *_, rows, cols = (1, *(window.length for window in store.windows))
    tile = TileType(rows, cols, system.tensors[store.tensor].format)
    read_back = Load(store.tensor, store.windows)
    return meaning.produced_counts(read_back, tile, symbols, system.shape(store.tensor))


def _computed(expression: Expression, operands: Sequence[np.ndarray]) -> np.ndarray:
    operation, type = expression.operation, expression.type
    assert not isinstance(operation, Read | Source)
    shapes = [(part.type.rows, part.type.cols) for part in expression.operands]
    if getattr(operation, "name", "") == "convert" and shapes == [(type.rows, type.cols)]:
        return operands[0]
    tiles = [
        Tiles(np.empty((0, *shape)), facts["rows"], facts["cols"])
        for facts, shape in zip(operands, shapes, strict=True)
    ]
    facts = _new_facts(expression, meaning.computed_counts(operation, tiles, type))
    for operand in operands:
        facts["fingerprint"] = _mixed(facts["fingerprint"], operand["fingerprint"])
        facts["varies"] |= operand["varies"]
    return facts


def _new_facts(expression: Expression, counts: Counts) -> np.ndarray:
    """Facts whose fingerprint depends on what the operator computes, not on its unit's size."""
    match operation := expression.operation:
        case Load(tensor=name, windows=windows):
            detail: object = name, [(window.step, window.taps) for window in windows]
        case Reduce(name=name):
            detail = name
        case Elementwise():
            detail = operation.name, operation.immediates
        case Matmul():
            detail = operation.transpose_a, operation.transpose_b
        case Count() | Trsm() | Potrf():
            detail = None
        case _:
            detail = operation
    facts = np.zeros(len(counts[0]), _FACTS)
    facts["rows"], facts["cols"] = counts
    shape = expression.type.rows, expression.type.cols
    facts["fingerprint"] = _digest(repr((type(operation).__name__, detail, shape)))
    return facts


@cache
def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little")


def _mixed(fingerprints: np.ndarray, more: np.ndarray) -> np.ndarray:
    """Each fingerprint extended by a number. The order in which numbers are added matters."""
    mixed = fingerprints * np.uint64(0x9E3779B97F4A7C15) + more
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(factor)
    return mixed ^ mixed >> np.uint64(31)


def _sample_weights(grid: Grid) -> dict[str, np.ndarray]:
    """For the batch indices that need not be enumerated, how many values each value stands for.

    A run of values whose tiles have the same valid counts is counted at its first. That takes
    different values to give different tiles, so an index for which they may not is enumerated,
    unless that is too much work.
    """
    system, indices = grid.system, set(grid.system.indices)
    parts = list(system.expressions())
    sources = [part for part in parts if isinstance(part.operation, Load | Count)]
    stores = [e.target for e in system.equations if isinstance(e.target, Store)]
    starts: dict[object, set[Affine]] = defaultdict(set)
    edges: list[Affine] = []
    for access in (*stores, *(part.operation for part in sources)):
        if isinstance(access, Load | Store):
            for axis, window in enumerate(access.windows):
                starts[access.tensor, axis].add(window.start)
            edges += [w.start for w in access.windows if w.length > 1 and not w.fill]
        elif isinstance(access, Count) and access.stop is not None:
            edges.append(access.stop - access.start)

    def is_plain(index: str, along: set[Affine]) -> bool:
        own = [start for start in along if index in start.symbols]
        rivals = [start for start in along if start.symbols & indices <= {index}]
        return not own or (own == rivals == own[:1] and index not in own[0].divided_symbols)

    enumerated = {i for i in grid.batch if not all(is_plain(i, along) for along in starts.values())}
    if grid.cells * math.prod(grid.batch[index] for index in enumerated) > _MOST_COMPARED:
        enumerated.clear()
    enumerated.update(*(e.symbols for e in edges if len(e.symbols & indices) > 1))
    weights = {}
    for index, count in grid.batch.items():
        if index in enumerated:
            continue
        symbols = grid.constants | dict.fromkeys(indices, 0) | {index: np.arange(count)}
        counts = [_stored(store, system, symbols) for store in stores if _uses(store, index)]
        for part in dict.fromkeys(sources):
            if isinstance(source := part.operation, Load | Count) and _uses(source, index):
                shape = system.shape(source.tensor) if isinstance(source, Load) else ()
                counts.append(meaning.produced_counts(source, part.type, symbols, shape))
        changes = np.zeros(count - 1, bool)
        for rows, cols in counts:
            changes |= (np.diff(rows) != 0) | (np.diff(cols) != 0)
        firsts = np.flatnonzero(np.concatenate([[True], changes]))
        weights[index] = np.zeros(count, np.int64)
        weights[index][firsts] = np.diff(firsts, append=count)
    return weights


def _uses(operation: object, index: str) -> bool:
    return any(index in value.symbols for value in affines(operation))
