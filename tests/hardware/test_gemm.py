"""GEMM in simulated Verilog, on the cases that have broken other generators."""

from dataclasses import replace

import numpy as np
import pytest

from cosmotron.project.directory import read_design
from cosmotron.verification.bench import run_jobs
from cosmotron.verification.cases import VerifyOptions, make_cases

ONE_ROW = {"M": 1, "N": 10, "K": 64}


@pytest.fixture(scope="module")
def square(build):
    return build("gemm", "output-stationary", array=[2, 2], tile="{M: 2, N: 2, K: 4}")


@pytest.fixture(scope="module")
def scalar(build):
    return build("gemm", "weight-stationary", array=[4, 4], tile="{M: 1, N: 1, K: 1}")


def test_one_build_runs_a_small_problem_and_then_a_large_one(square):
    square.verify(sizes=[{"M": 4, "N": 4, "K": 4}, {"M": 8, "N": 8, "K": 64}, ONE_ROW])


def test_a_long_problem_keeps_the_multipliers_busy(square, halves):
    run = square.agrees_with_numpy(halves(A=(32, 256), B=(256, 32)), 5e-7, ("hls", "rtl"))
    assert run.macs == 32 * 32 * 256
    assert 0.9 < run.utilization <= 1


@pytest.mark.parametrize(
    ("style", "array", "bus", "tile"),
    [
        ("weight-stationary", [2, 3], 64, "{M: 3, N: 5, K: 6}"),
        pytest.param("input-stationary", [1, 1], 32, "{M: 4, N: 4, K: 32}", marks=pytest.mark.long),
        pytest.param("input-stationary", [3, 2], 128, "{M: 2, N: 2, K: 2}", marks=pytest.mark.long),
    ],
)
def test_odd_arrays_and_narrow_buses_under_stalls(build, halves, style, array, bus, tile):
    design = build("gemm", style, array=array, bus=bus, tile=tile)
    design.verify(runs=3, sizes=[ONE_ROW])
    design.agrees_with_numpy(halves(A=(19, 77), B=(77, 23)), 5e-7)


def test_each_axis_is_padded_by_its_own_count(scalar):
    scalar.verify(sizes=[{"M": 5, "N": 9, "K": 3}, {"M": 9, "N": 5, "K": 3}, ONE_ROW])


def test_bursts_stop_at_page_ends(square):
    design = read_design(square.directory)
    case = make_cases(design.system, design, VerifyOptions(0, 3, [], [], faults=False))[2]
    assert any(place.address % 4096 == 0xFC0 for place in case.job.image.placements.values())
    # The memory model refuses a burst that crosses 4 KB, which would fail the run.
    assert [run.name for run in square.verify(runs=3).cases][2] == case.job.name


def test_a_slow_consumer_delays_the_array_and_changes_nothing(scalar):
    design = read_design(scalar.directory)
    plan = VerifyOptions(0, 0, [{"M": 8, "N": 8, "K": 64}], [], faults=False)
    job = make_cases(design.system, design, plan)[0].job
    free, slow = run_jobs(design, [replace(job, stalls={}), replace(job, stalls={"w": 0.99})])
    assert (free.failure, slow.failure) == (None, None)
    assert slow.cycles > 2 * free.cycles
    assert np.array_equal(slow.memory, free.memory)
    assert not np.array_equal(slow.memory, job.image.memory)


@pytest.mark.long
def test_summa_broadcasts_on_a_scalar_array(build, halves):
    design = build("summa", array=[2, 3])
    design.verify(runs=2, sizes=[ONE_ROW])
    design.agrees_with_numpy(halves(A=(13, 40), B=(40, 29)), 5e-7, ("rtl", "hls"))
