"""How many cycles each operator's unit takes. The RTL is built from the same figures."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from cosmotron.formats.factors import Factors
from cosmotron.formats.format import FP32, MX_BLOCK
from cosmotron.ops.latency import (
    MX_ENCODE_LATENCY,
    PAIR_CORRECTION_LATENCY,
    convert_latency,
    dot_latency,
    elementwise_latency,
    mx_scale_latency,
    reduce_latency,
)
from cosmotron.ops.operation import (
    Elementwise,
    Matmul,
    Operation,
    Potrf,
    Reduce,
    Solve,
    Transpose,
    Trsm,
)
from cosmotron.ops.pairing import DspBits, pair_fits
from cosmotron.ops.stream import Stream

SHALLOW_DEPTH = 32
"""The deepest FIFO that is read without a clock."""

FETCH_LATENCY = 2
"""Cycles from an operand's address to the arithmetic: a RAM, then a register."""

INTAKE_LATENCY = 1
"""The register between a queue, which may be a slow block RAM, and the arithmetic."""

_ROOM_LATENCY = 2
"""Further cycles until a product in a pool learns that a beat has left its FIFO."""


def fifo_latency(depth: int) -> int:
    return 1 if depth <= SHALLOW_DEPTH else 2


def result_depth(pipeline: int, interval: int = 1, burst: int = 1) -> int:
    """The beats of FIFO that keep a pipeline of that latency from ever waiting for a credit.

    Beats leave one every `interval` cycles. They enter at that rate too, but `burst` at a time.
    """

    def depth(round_trip: int) -> int:
        off_phase = interval > 1
        return burst - 1 + _ceil(round_trip - burst + 1, interval) + off_phase

    shallow = depth(pipeline + 2)
    return max(2, shallow if shallow <= SHALLOW_DEPTH else depth(pipeline + 3))


def is_scalar(tiles: Stream) -> bool:
    return tiles.tile.rows == tiles.tile.cols == 1


def quantizes(inputs: tuple[Stream, ...], output: Stream) -> bool:
    """Whether an `Elementwise` on these streams makes MX blocks."""
    return output.tile.format.is_scaled and inputs[0].tile.format != output.tile.format


def block_beats(tiles: Stream) -> int:
    """The beats in the longest MX block of a row."""
    return min(_ceil(MX_BLOCK, tiles.lanes), tiles.row_beats)


def quantizer_wait(tiles: Stream) -> int:
    """Cycles from a block's first beat until its scale leaves its queue, at full rate."""
    return block_beats(tiles) + mx_scale_latency(tiles.lanes) + 1


def elementwise_pipeline(operation: Elementwise, inputs: tuple[Stream, ...], output: Stream) -> int:
    if quantizes(inputs, output):
        return quantizer_wait(output) + MX_ENCODE_LATENCY + operation.stages
    source, target = inputs[0].tile.format, output.tile.format
    if operation.name != "convert":
        arithmetic = elementwise_latency(operation.name, target)
    else:
        arithmetic = 0 if source == target else convert_latency(source, target)
    return INTAKE_LATENCY + arithmetic + operation.stages


def reduce_pipeline(operation: Reduce, tiles: Stream) -> int:
    """Cycles from a row's last beat to its result."""
    arithmetic = reduce_latency(operation.name, tiles.lanes, tiles.row_beats)
    return INTAKE_LATENCY + arithmetic + operation.stages


def factors_of(inputs: tuple[Stream, ...]) -> Factors:
    return Factors(inputs[0].tile.format, inputs[1].tile.format)


def bank_spread(lanes: int, height: int, width: int) -> int:
    """The banks of a tile buffer that one beat goes to, if its windows have this shape."""
    return min(max(lanes // width, 1), height)


@dataclass(frozen=True)
class Dots:
    """The multipliers of a product or of a pool: `lanes` dot products of `group` terms."""

    factors: Factors
    group: int
    lanes: int
    stages: int

    @property
    def multipliers(self) -> int:
        return self.group * self.lanes

    @property
    def correction(self) -> int:
        """The stages that columns need to share DSPs. They are there on any device."""
        return PAIR_CORRECTION_LATENCY if self.factors.is_integer and self.lanes > 1 else 0

    @property
    def latency(self) -> int:
        return dot_latency(self.factors, self.group) + self.correction + self.stages

    def is_paired(self, dsp: DspBits | None) -> bool:
        """Whether every two columns share their DSPs."""
        return self.lanes > 1 and pair_fits(self.factors, dsp)


class ProductSize(NamedTuple):
    """How much of a product is valid."""

    rows: int
    terms: int
    cols: int


@dataclass(frozen=True)
class MatmulPlan:
    """The loops of a matrix product: band of rows, chunk of the contraction, row, beat.

    They cover only the valid part of a tile. A pass is one chunk of one band. A band takes rows
    until its first partial sum leaves the adder in time for the next pass, and a band that runs
    out of rows before that waits.
    """

    operation: Matmul
    inputs: tuple[Stream, ...]
    output: Stream

    @property
    def dots(self) -> Dots:
        """Its own, or those of its pool."""
        operation = self.operation
        group, lanes = operation.pool or (operation.group, operation.lanes)
        return Dots(factors_of(self.inputs), group, lanes, operation.stages)

    @property
    def contracted(self) -> int:
        a = self.inputs[0].tile
        return a.rows if self.operation.transpose_a else a.cols

    @property
    def chunks(self) -> int:
        return _ceil(self.contracted, self.operation.group)

    @property
    def adder(self) -> int:
        return elementwise_latency("add", self.output.tile.format) + self.operation.adder_stages

    @property
    def partials_latency(self) -> int:
        """Of the queue of partial sums. Bands of several rows last under three adder loops."""
        return fifo_latency(min(self.output.beats, max(self.output.row_beats, 3 * self.adder + 6)))

    @property
    def adder_loop(self) -> int:
        """Cycles round the adder, the queue of partial sums and the register after it."""
        return self.adder + self.partials_latency + 1 if self.chunks > 1 else 1

    @property
    def skips_columns(self) -> bool:
        """Whether it pays to. A row leaves whole, which takes as long as one chunk of it."""
        return self.output.row_beats > 1 and (self.chunks > 1 or self.operation.pool is not None)

    @property
    def whole(self) -> ProductSize:
        return ProductSize(self.output.tile.rows, self.contracted, self.output.tile.cols)

    @property
    def last_split(self) -> int:
        """The last row that can end a band early, so that a whole tile never waits at its end."""
        return self.output.tile.rows - 1 - _ceil(self.adder_loop, self.output.row_beats)

    def bands(self, size: ProductSize) -> list[int]:
        """The beats in each band."""
        lanes = self.output.lanes
        beats = _ceil(size.cols, lanes) if self.skips_columns else self.output.row_beats
        rows = _ceil(self.adder_loop, beats) if self.chunks > 1 else size.rows
        early = max(min(size.rows - 1, self.last_split + 1), 0) // rows
        return [rows * beats] * early + [(size.rows - early * rows) * beats]

    @cached_property
    def partials(self) -> int:
        """The most beats of partial sums that wait: those of the longest band of any tile."""
        if self.chunks == 1:
            return 0
        cols = self.output.tile.cols
        narrow = range(1, min(cols, self.adder_loop * self.output.lanes), self.output.lanes)
        return max(max(self.bands(self.whole._replace(cols=n))) for n in (*narrow, cols))

    def cycles_for(self, size: ProductSize) -> int:
        """The cycles for which a tile holds the multipliers."""
        return sum(self._before_last_pass(size, band) + band for band in self.bands(size))

    def lead_for(self, size: ProductSize) -> int:
        """The cycles until the first beat of a tile's result enters the pipeline."""
        return self._before_last_pass(size, self.bands(size)[0])

    def _before_last_pass(self, size: ProductSize, band: int) -> int:
        return (_ceil(size.terms, self.operation.group) - 1) * max(band, self.adder_loop)

    @cached_property
    def cycles(self) -> int:
        return self.cycles_for(self.whole)

    @property
    def unsigns_zeros(self) -> bool:
        """Whether skipped chunks could matter: their +0 would take the sign off an underflow."""
        factors = factors_of(self.inputs)
        if self.chunks == 1 or factors.is_integer:
            return False
        return factors.is_scaled or factors.common.exponent_bits >= FP32.exponent_bits

    @property
    def fetch_latency(self) -> int:
        """Scalar operands need neither selecting nor masking, which saves the register."""
        scalars = is_scalar(self.inputs[0]) and is_scalar(self.output)
        return 1 if scalars and not self.operation.pool else FETCH_LATENCY

    @property
    def skew(self) -> int:
        """Among how many terms the banks of `b` exchange places, which the unit leaves so.

        A dot product takes its terms in any order, and one row of `a` is cheaper to exchange than
        several columns of `b`. An MX group needs its first term first, for the scale.
        """
        operation = self.operation
        if operation.lanes == 1 or operation.transpose_b or factors_of(self.inputs).is_scaled:
            return 1
        return bank_spread(self.inputs[1].lanes, operation.group, operation.lanes)

    @property
    def products(self) -> int:
        """Cycles from issue to a chunk's sums."""
        return self.fetch_latency + self.dots.latency

    @property
    def pipeline(self) -> int:
        return self.products + (self.adder if self.chunks > 1 else 0)

    @property
    def result_depth(self) -> int:
        """In a pool, a turn starts only with room for its whole tile, beside the last one's end."""
        flowing = result_depth(self.pipeline, self.chunks, max(self.bands(self.whole)))
        if not self.operation.pool:
            return flowing
        return self.output.beats + max(self.output.beats // 2, flowing + _ROOM_LATENCY)

    @property
    def latency(self) -> int:
        """Cycles from the last beat of both operands to the first beat of the result."""
        return self.lead_for(self.whole) + self.pipeline + fifo_latency(self.result_depth)


def partials_queue(plans: Sequence[MatmulPlan]) -> tuple[int, int]:
    """The depth and the latency of the queue that holds these products' partial sums."""
    return max(plan.partials for plan in plans), min(plan.partials_latency for plan in plans)


@dataclass(frozen=True)
class EliminationPlan:
    """The phases of a triangular solve or a factorization, which issue one element a cycle.

    Each pivot has a root phase (in a factorization), a divide phase and an update phase. A phase
    lasts at least until its first result can be read, which is then true of the others in time.
    """

    operation: Solve
    output: Stream

    def lane(self, name: str) -> int:
        return elementwise_latency(name) + self.operation.stages

    @property
    def root_loop(self) -> int:
        return FETCH_LATENCY + self.lane("sqrt") + 1

    @property
    def divide_loop(self) -> int:
        return FETCH_LATENCY + self.lane("div") + 1

    @property
    def update_loop(self) -> int:
        return FETCH_LATENCY + self.lane("mul") + self.lane("sub") + 1

    @property
    def cycles(self) -> int:
        rows, cols = self.output.tile.rows, self.output.tile.cols
        if isinstance(self.operation, Trsm):
            return cols + sum(
                max(cols, self.divide_loop) + max(below * cols, self.update_loop)
                for below in range(1, rows)
            )
        return 1 + sum(
            self.root_loop
            + max(below, self.divide_loop)
            + max(below * (below + 1) // 2, self.update_loop)
            for below in range(1, rows)
        )

    @property
    def result_depth(self) -> int:
        if isinstance(self.operation, Trsm):
            return result_depth(self.divide_loop - 1)
        if is_scalar(self.output):
            return result_depth(self.root_loop - 1)
        # One column waits while the zeros above the next one's diagonal are sent.
        return 2 * self.output.tile.rows

    @property
    def latency(self) -> int:
        """Cycles from the last beat of the operands to the first beat of the result."""
        result_fifo = fifo_latency(self.result_depth)
        if isinstance(self.operation, Trsm):
            gather = min(self.output.lanes, self.output.tile.cols) - 1
            return self.divide_loop - 1 + result_fifo + gather
        turn = 0 if is_scalar(self.output) else 2
        return self.cycles - 1 + self.root_loop - 1 + result_fifo + turn


def cycles(operation: Operation, inputs: tuple[Stream, ...], output: Stream | None) -> int:
    """Cycles a tile in the steady state."""
    beats = max(tiles.beats for tiles in (*inputs, output) if tiles)
    if output and isinstance(operation, Matmul):
        return max(beats, MatmulPlan(operation, inputs, output).cycles)
    if output and isinstance(operation, Solve):
        return max(beats, EliminationPlan(operation, output).cycles)
    return beats


def latency(operation: Operation, inputs: tuple[Stream, ...], output: Stream | None) -> int:
    """Cycles from the first beat in to the first beat out, with operands at full rate.

    Operations that only move or make tiles count as 0.
    """
    if output is None or not inputs:
        return 0
    loading = max(0 if is_scalar(tiles) else tiles.beats for tiles in inputs)
    match operation:
        case Elementwise():
            pipeline = elementwise_pipeline(operation, inputs, output)
            return pipeline + fifo_latency(result_depth(pipeline))
        case Reduce():
            row_beats = inputs[0].row_beats
            pipeline = reduce_pipeline(operation, inputs[0])
            return row_beats - 1 + pipeline + fifo_latency(result_depth(pipeline, row_beats))
        case Transpose():
            return loading + 1
        case Matmul():
            return loading + MatmulPlan(operation, inputs, output).latency
        case Trsm() | Potrf():
            return loading + EliminationPlan(operation, output).latency
    return 0


def multipliers(operation: Operation, output: Stream | None) -> int:
    """The unit's multipliers that count for utilization. A solve of one row has none."""
    if isinstance(operation, Matmul):
        return operation.group * operation.lanes
    return int(isinstance(operation, Solve) and output is not None and output.tile.rows > 1)


def _ceil(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)
