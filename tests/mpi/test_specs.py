"""Specs that nobody tuned the back end for, on 1, 2, 4 and 6 ranks, against the reference."""

import random

import pytest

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
