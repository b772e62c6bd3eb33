"""Drawn products, with views, `let`, `element` and `pad`, against formulas that know no tiles."""

import numpy as np
import pytest

import cosmotron
from cosmotron.lang.load import system_from_document
from tests.fuzz.products import Problem
from tests.fuzz.seeds import seeds


def assert_right(seed, target):
    problem = Problem(seed)
    run = cosmotron.run(system_from_document(problem.spec), problem.inputs, on=target)
    for name, expected in problem.outputs().items():
        np.testing.assert_array_equal(run.outputs[name], expected, err_msg=name)
    assert run.macs == problem.macs()


@pytest.mark.parametrize("seed", seeds(50, 500))
def test_values_and_macs_of_the_reference(seed):
    assert_right(seed, "reference")


@pytest.mark.parametrize("seed", seeds(10, 100))
@pytest.mark.parametrize("target", ["model", "chiplets"])
def test_values_and_macs_of_the_models(seed, target):
    assert_right(seed, target)


# The usual seed cuts a tile to its index, and reads a column-major tensor through a view.
@pytest.mark.parametrize("seed", seeds([23], 25))
@pytest.mark.parametrize("target", ["hls", "mpi", "rtl"])
def test_values_and_macs_of_what_is_generated(seed, target):
    assert_right(seed, target)


def utilization(seed, target):
    problem = Problem(seed, busy=True)
    inputs = problem.inputs if target == "rtl" else None
    return cosmotron.run(system_from_document(problem.spec), inputs, on=target).utilization or 0


@pytest.mark.parametrize("seed", seeds(15, 200))
def test_simulated_utilization_never_passes_one(seed):
    assert utilization(seed, "chiplets") <= 1


@pytest.mark.parametrize("seed", seeds([3], 12))
def test_utilization_in_rtl_never_passes_one(seed):
    assert utilization(seed, "rtl") <= 1
