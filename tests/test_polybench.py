"""The PolyBench specs compute what plain numpy does."""

import pytest
import yaml

import cosmotron
from benchmarks.polybench import MOST_ERROR, kernels
from cosmotron.schedule import build_network
from tests.schedule.agreement import assert_interprets


def test_all_thirty_are_there_and_none_has_a_mapping():
    specs = [yaml.safe_load(path.read_text()) for path in kernels.SPECS.values()]
    assert len(specs) == 30
    assert not any("mapping" in spec for spec in specs)


@pytest.mark.parametrize("kernel", kernels.SPECS)
def test_the_reference_agrees_with_numpy(kernel):
    assert kernels.largest_error(kernels.small(kernel), "reference") < 1e-13


@pytest.mark.long
@pytest.mark.parametrize("kernel", kernels.SPECS)
def test_the_schedule_agrees_with_the_reference(kernel):
    assert_interprets(build_network(kernels.small(kernel)))


@pytest.mark.long
@pytest.mark.parametrize("kernel", kernels.SPECS)
def test_the_medium_sizes_have_a_design(kernel):
    space = kernels.small(kernel).mapping.space[0]
    mapping = f"mapping={{space: [{space}], array: [2]}}"
    assert cosmotron.check(kernels.SPECS[kernel], format="fp32", overrides=[mapping]).pes == 2


@pytest.mark.long
@pytest.mark.parametrize("kernel", kernels.SPECS)
def test_the_rtl_agrees_with_numpy(kernel):
    assert kernels.largest_error(kernels.small(kernel), "rtl") <= MOST_ERROR
