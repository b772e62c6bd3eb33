from collections import Counter
from dataclasses import asdict

import pytest

import cosmotron
from cosmotron.chiplets import simulate
from cosmotron.schedule import build_network
from cosmotron.view.playback import Playback
from cosmotron.view.schematic import Schematic


def playback_of(name, *overrides, style=None):
    network = build_network(cosmotron.load(name, style=style, overrides=overrides))
    return Playback(Schematic(network), network, simulate(network))


@pytest.fixture(scope="module")
def solver():
    return playback_of(
        "trsm", "sizes={N: 28, R: 8}", "mapping.array=[3]", "mapping.tile={N: 4, R: 4}"
    )


def test_the_timeline_adds_up_to_the_simulators_totals(solver):
    for place, intervals in solver.states.items():
        totals = Counter()
        for start, end, state in intervals:
            totals[state.kind] += end - start
        assert totals == Counter(asdict(solver.simulation.pes[place]))


def test_a_solver_waits_for_its_solved_tiles(solver):
    assert dict(solver.shares())["starved", "waits for", "x"] > 0.05


def test_each_pe_shows_the_points_that_fold_onto_it(solver):
    for number, pe in enumerate(solver.data()["pes"]):
        rows = range(number, 7, 3)
        # Below the first row, the point k = 0 only reads B.
        expected = [(r, i, k) for r in range(2) for i in rows for k in range(min(i, 1), i + 1)]
        assert sorted(point[1:] for point in pe["points"]) == expected


def test_the_wires_carry_the_tiles_that_the_simulator_moved(solver):
    shown = sum(len(wire["tiles"]) // 2 for wire in solver.data()["wires"])
    assert shown == sum(link.tiles for link in solver.simulation.links) > 0
