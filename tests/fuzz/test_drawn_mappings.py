"""Bundled designs in Verilog under stalls, with drawn arrays, tiles, widths and buses.

Drawn specs have small tiles and one space index in hardware, so they seldom change a beat's width
or cross a row of PEs. These do. A test's number is its seed.
"""

import random

import pytest

import cosmotron
from tests.fuzz.seeds import seeds
from tests.schedule.agreement import load, spaces

SIZES = {
    "gemm": {"M": 11, "N": 13, "K": 19},
    "batched_gemm": {"Batch": 2, "M": 9, "N": 7, "K": 13},
    "trsm": {"N": 13, "R": 7},
    "cholesky": {"N": 11},
}
# A loader that picks PEs of a row and a slot, and a storer that gathers from rows, each of which
# also changes the beats' width.
USUAL_SEEDS = (16, 27)


def drawn(seed):
    rng = random.Random(seed)
    name = rng.choice(["gemm", *SIZES])
    space = rng.choice(spaces(load(name)))
    mapping = {
        "style": "null",
        "space": space,
        "array": [rng.randint(1, 2 if len(space) == 2 else 3) for _ in space],
        "tile": {size: rng.choice([1, 2, 3, 4, 6, 8]) for size in SIZES[name] if size != "Batch"},
        "bus": rng.choice([32, 64, 128]),
        "multipliers": rng.choice([1, 2, 4]),
        "lanes": rng.choice([1, 1, 2, 4]),
        "operand_rate": rng.choice([1, 4]),
        "block": "null",
        "share": rng.choice([False, True]),
    }
    return load(name, f"sizes={SIZES[name]}", **mapping), SIZES[name]


@pytest.mark.parametrize("seed", seeds(USUAL_SEEDS, 40))
def test_a_drawn_mapping_passes_verify(seed, tmp_path):
    system, sizes = drawn(seed)
    design = cosmotron.generate(system, tmp_path / "design")
    result = cosmotron.verify(design.directory, runs=1, sizes=[sizes], faults=False, sim="icarus")
    assert [case.failure for case in result.cases] == [None, None]
