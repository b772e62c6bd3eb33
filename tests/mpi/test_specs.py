"""Specs that nobody tuned the back end for, on 1, 2, 4 and 6 ranks, against the reference."""

import math
import random
from contextlib import suppress

import pytest

from cosmotron import CosmotronError
from cosmotron.evaluate.demand import check_demand
from cosmotron.lang.load import system_from_document
from tests.fuzz.draw import draw_spec
from tests.mpi.batch import run_all
from tests.schedule.agreement import SPECS, load, spaces

ARRAYS = {1: [[1], [2], [4], [6]], 2: [[1, 2], [2, 2], [2, 3], [3, 2]]}


def mapped(name, space, array):
    return load(name, space=space, array=array, format="fp64")


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    systems = {}
    for name in SPECS:
        rng = random.Random(name)
        space = rng.choice(spaces(load(name)))
        systems[name] = mapped(name, space, rng.choice(ARRAYS[len(space)]))
    return run_all(tmp_path_factory.mktemp("specs"), systems)


def test_one_mapping_of_each_matches_the_reference(outcome, subtests):
    for name in SPECS:
        with subtests.test(name):
            outcome(name).assert_right()


@pytest.mark.long
def test_every_space_matches_the_reference(tmp_path, subtests):
    systems = {
        f"{name}-{'-'.join(space)}": mapped(name, space, ARRAYS[len(space)][2])
        for name in SPECS
        for space in spaces(load(name))
    }
    outcome = run_all(tmp_path, systems, timeout=900)
    for name in systems:
        with subtests.test(name):
            outcome(name).assert_right()


@pytest.mark.parametrize("seeds", [range(20), pytest.param(range(20, 170), marks=pytest.mark.long)])
def test_drawn_specs_match_the_reference(tmp_path, subtests, seeds):
    systems = {}
    for seed in map(str, seeds):
        document = draw_spec(seed)
        arrays = ARRAYS[len(document["mapping"]["space"])]
        array = random.Random(seed).choice([a for a in arrays if math.prod(a) <= 4])
        document["mapping"] |= {"array": array, "format": "fp64"}
        with suppress(CosmotronError):
            check_demand(system := system_from_document(document))
            systems[seed] = system
    assert len(systems) > len(seeds) / 2
    outcome = run_all(tmp_path, systems, timeout=600)
    for seed in systems:
        with subtests.test(seed):
            outcome(seed).assert_right()
