import numpy as np
import pytest

from cosmotron.formats.format import BF16, FP16, FP32, INT8, INT32, MXFP8
from cosmotron.ops import cost
from cosmotron.ops.meaning import Tiles
from cosmotron.ops.operation import Matmul
from cosmotron.ops.pairing import DSP48E2
from tests.rtl.streams import at_random
from tests.rtl.units.check import check_unit, random_operands, run_unit, stream, whole


def product(shape, operation, lanes, format=FP16):
    rows, contracted, cols = shape
    a = (contracted, rows) if operation.transpose_a else (rows, contracted)
    b = (cols, contracted) if operation.transpose_b else (contracted, cols)
    inputs = stream(*a, lanes[0], format), stream(*b, lanes[1], format)
    return operation, inputs, stream(rows, cols, operation.lanes)


CASES = {
    "one chunk": product((3, 3, 5), Matmul(4, 2), (1, 8)),
    "bands of unequal size": product((7, 3, 3), Matmul(2, 1), (4, 1)),
    "both transposed": product((3, 5, 5), Matmul(2, 2, True, True), (2, 8), BF16),
    "a transposed": product((2, 4, 2), Matmul(4, 1, True, False), (2, 1)),
    "too few beats for the adder": product((1, 3, 2), Matmul(1, 2, False, True), (2, 1), FP32),
    "an outer product": product((2, 1, 3), Matmul(1, 2), (1, 4)),
    "more stages": product((5, 5, 2), Matmul(2, 1, stages=3, adder_stages=2), (2, 2)),
    "a deep result FIFO": product((2, 2, 2), Matmul(2, 1, stages=30), (2, 2)),
    "beats of eight windows": product((2, 8, 7), Matmul(8, 1), (2, 8)),
    "skewed terms": product((2, 11, 9), Matmul(8, 2), (2, 16)),
    "skewed terms past the tile": product((2, 3, 9), Matmul(4, 2, True), (2, 16), FP32),
    "a scalar times a row": product((1, 1, 3), Matmul(1, 1), (1, 2)),
}


@pytest.mark.parametrize("case", CASES)
def test_matmul(case):
    check_unit(*CASES[case])


@pytest.mark.parametrize("dsp", [DSP48E2, None])
def test_integer_columns_take_the_same_cycles_with_and_without_shared_dsps(dsp):
    operation, inputs, _ = product((2, 7, 5), Matmul(4, 2), (2, 8), INT8)
    check_unit(operation, inputs, stream(2, 5, 2, INT32), dsp=dsp)


def test_results_leave_a_slow_ram_a_cycle_later_and_as_fast():
    case = product((2, 4, 48), Matmul(2, 1), (4, 4))
    ragged = random_operands(case[1], 3)
    run_unit(*case, ragged, slow_ram=True, accept=at_random(1))
    usual, slow = (run_unit(*case, [*map(whole, ragged)], slow_ram=s) for s in (False, True))
    assert slow.cycles == [cycle + 1 for cycle in usual.cycles]


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 2, 1)])
def test_one_tile_a_cycle(shape):
    operation, inputs, output = product(shape, Matmul(shape[1], 1, False, True), (shape[1],) * 2)
    assert cost.cycles(operation, inputs, output) == 1
    check_unit(operation, inputs, output, count=40)


@pytest.mark.parametrize(
    ("operation", "lanes"),
    [
        (Matmul(4, 2), (2, 8)),
        (Matmul(2, 4, True, True), (2, 8)),
        (Matmul(4, 1, False, True), (1, 4)),
    ],
)
def test_each_mx_group_finds_its_own_scales(operation, lanes):
    operation, inputs, output = product((2, 7, 5), operation, lanes, MXFP8)
    rng, operands = np.random.default_rng(0), []
    for tiles, by_rows in zip(
        inputs, (not operation.transpose_a, operation.transpose_b), strict=True
    ):
        lines, terms = (tiles.tile.rows, 7) if by_rows else (tiles.tile.cols, 7)
        scales = rng.integers(120, 135, (3, lines, terms))[..., np.arange(terms) // 4]
        words = (scales << 8 | rng.integers(127, size=scales.shape)).astype(np.float32)
        given = Tiles(words, np.full(3, lines), np.array([terms, 3, 5]), MXFP8)
        operands.append(given if by_rows else given.transposed())
    run_unit(operation, inputs, output, operands)


def test_products_that_underflow_keep_their_sign_unless_a_chunk_of_padding_follows():
    operation, inputs, output = product((1, 2, 1), Matmul(1, 1), (1, 1), FP32)
    a, b = map(whole, random_operands(inputs, 2))
    a.data[:], b.data[:], a.cols[1] = -1e-30, 1e-30, 1
    items = run_unit(operation, inputs, output, [a, b]).items
    assert [item & 0xFFFFFFFF for item in items] == [1 << 31, 0]


@pytest.mark.parametrize(
    ("size", "cycles"),
    [((1, 4, 5), 29), ((7, 2, 5), 70), ((7, 4, 2), 62), ((5, 3, 3), 49), ((6, 1, 5), 30)],
    ids=str,
)
def test_a_ragged_tile_costs_only_its_valid_part(size, cycles):
    operation, inputs, output = product((7, 4, 5), Matmul(1, 1), (4, 8))
    (a, b), (rows, terms, cols) = map(whole, random_operands(inputs, 3)), size
    a.rows[:], b.rows[:], b.cols[:] = size
    received = run_unit(operation, inputs, output, [a, b])
    assert set(np.diff(received.cycles[:: rows * output.row_beats])) == {cycles}
    plan = cost.MatmulPlan(operation, inputs, output)
    assert plan.cycles_for(cost.ProductSize(rows, terms, cols)) == cycles < plan.cycles


@pytest.mark.parametrize("shape", [(7, 3, 3), (1, 2, 40)])
def test_a_consumer_at_the_average_rate_never_stalls_it(shape):
    operation, inputs, output = product(shape, Matmul(1, 1), (2, 4))
    chunks, operands = shape[1], list(map(whole, random_operands(inputs, 4)))
    cycles = run_unit(
        operation, inputs, output, operands, accept=lambda cycle: cycle % chunks == 0
    ).cycles
    # After the first tile, the consumer finds a beat whenever it looks.
    assert set(np.diff(cycles[output.beats :])) == {chunks}
    assert cost.cycles(operation, inputs, output) == chunks * output.beats
