"""Every drawn spec matches its reference, or is refused with the equation and the dependence.

A test's number is its seed, and `python -m tests.fuzz.draw SEED` prints its spec.
"""

import random

import pytest

from cosmotron import CosmotronError
from cosmotron.evaluate.demand import check_demand
from cosmotron.lang.load import system_from_document
from cosmotron.schedule import build_network
from tests.fuzz.draw import draw_spec
from tests.fuzz.seeds import seeds
from tests.schedule.agreement import assert_interprets, assert_runs_as_the_model, other_sizes


def accepted(seed, **options):
    """The network of the first draw from this seed that has a meaning and a schedule."""
    for attempt in range(4):
        try:
            system = system_from_document(draw_spec(f"{seed}" + "+" * attempt, **options))
            check_demand(system)
        except CosmotronError:
            continue
        try:
            return build_network(system)
        except CosmotronError as error:
            assert_names_its_reason(error, system)
    pytest.fail("four draws in a row were refused")


def assert_names_its_reason(error, system):
    named = any(error.cause.startswith(f"'{e.text}' reads ") for e in system.equations)
    assert named or "no equation writes an output" in error.cause
    assert error.position and error.remedy


@pytest.mark.parametrize("seed", seeds(40, 600))
def test_the_interpreter_matches_the_reference(seed):
    network = accepted(seed)
    assert_interprets(network, seed=seed)
    for system in other_sizes(network, random.Random(seed), 1):
        assert_interprets(network, system, seed)


@pytest.mark.parametrize("seed", seeds(3, 40))
def test_hls_equals_the_model(seed):
    assert_runs_as_the_model(accepted(seed, small=True).system, "hls", seed)


@pytest.mark.parametrize("seed", seeds(1, 20))
def test_rtl_equals_the_model(seed):
    assert_runs_as_the_model(accepted(seed, small=True).system, "rtl", seed)
