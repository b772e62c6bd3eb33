"""Planning, which needs no MPI, on grids larger than this machine could run."""

from collections import Counter

import numpy as np
import pytest

from cosmotron.mpi.emit import RUNTIME, emit_mpi, program_file
from cosmotron.mpi.runtime.description import Problem, ProgramError
from cosmotron.mpi.runtime.graph import Graph
from cosmotron.mpi.runtime.layout import layouts_of
from cosmotron.mpi.runtime.plan import NOWHERE, Plan
from cosmotron.mpi.runtime.routes import hops_of
from tests.schedule.agreement import load


def planned(system, **sizes):
    text = emit_mpi(system)[program_file(system)]
    module = {"__name__": "program"}
    exec(text.replace(f"from {RUNTIME}", "from cosmotron.mpi.runtime"), module)
    problem = Problem(module["PROGRAM"], sizes, {})
    grid = system.mapping.array
    return Plan(Graph(problem, layouts_of(problem, grid), grid))


def product(name, side, **mapping):
    system = load(name, array=[side, side], tile="{M: 1024, N: 1024, K: 1024}", **mapping)
    return planned(system, **dict.fromkeys("MNK", 1024 * side))


def test_tiles_have_block_cyclic_owners():
    plan = planned(load("gemm", array=[2, 3]), M=70, N=100, K=130)
    for name, layout in plan.graph.layouts.items():
        owners = {index: rank for rank in range(6) for index in layout.owned(rank)}
        assert owners == {(r, c): r % 2 * 3 + c % 3 for r, c in np.ndindex(layout.counts)}, name


def test_a_vector_is_shared_by_a_whole_grid():
    plan = planned(load("fir", space=["i", "k"], array=[2, 3]), L=96, T=12)
    assert [len(plan.graph.layouts["X"].owned(rank)) for rank in range(6)] == [4] * 6


@pytest.mark.parametrize("name", ["cannon", "pumma"])
def test_after_the_skew_every_message_comes_from_a_neighbour(name):
    plan, side = product(name, 8), 8
    for rank in range(side * side):
        hops = [(tile, hop) for tile, hop in hops_of(plan, rank) if hop.sender != rank]
        assert set(Counter(tile for tile, _ in hops).values()) == {1}
        assert len(hops) == 2 * (side - 1)
        for _, hop in hops:
            if hop.axis is None and hop.step > 0:
                apart = np.subtract(divmod(hop.sender, side), divmod(rank, side)) % side
                assert sorted(apart) in ([0, 1], [0, side - 1])


def test_on_1024_ranks_each_receives_its_row_of_a_and_its_column_of_b():
    plan = product("summa", 32)
    for rank in (0, 517, 1023):
        received = Counter(hop.axis for _, hop in hops_of(plan, rank) if hop.sender != rank)
        assert received == {0: 31, 1: 31}


def test_a_factorization_works_in_its_output_and_starts_the_next_panel_first():
    plan = planned(load("cholesky", array=[2, 2]), N=32)
    graph = plan.graph
    tasks = plan.order[graph.kind[plan.order] >= 0]
    assert (plan.home[tasks] != NOWHERE).all()
    i, j, k = graph.point(graph.cell[tasks])
    assert np.flatnonzero((k == 1) & (i == 1)).max() < np.flatnonzero((k == 1) & (j > 1)).min()
    assert (i == j)[~plan.whole[tasks]].all()
    assert not plan.whole[tasks][(i == j) & (j > k)].any()


def test_sizes_that_the_program_cannot_take_are_refused():
    with pytest.raises(ProgramError, match="fixes it at 64"):
        planned(load("flashattn"), D=32)
    with pytest.raises(ProgramError, match="Size N comes to -3"):
        planned(load("fir"), L=12)
    with pytest.raises(ProgramError, match="larger tiles"):
        planned(load("summa"), M=4096, N=4096, K=4096)


@pytest.mark.parametrize(
    ("recurrences", "cause"),
    [
        ("Y[i] = X[i + 2] if i < 3", "at i=2 needs a tile that is undefined or outside"),
        ("Y[i + 2] = X[i] if i < 3", "at i=2 writes outside Y"),
        ("a(i) = a(i) + 1 if N < 5\n  a(i) = X[i]\n  Y[i] = a(i)", "circle of reads"),
        ("a(i) = a(i) if N < 5\n  a(i) = X[i]\n  Y[i] = a(i)", "undefined"),
    ],
)
def test_a_spec_that_fails_only_at_other_sizes_is_refused_there(tmp_path, recurrences, cause):
    spec = tmp_path / "spec.yaml"
    spec.write_text(
        "name: edge\nsizes: {N: 8}\ninputs: {X: [N]}\noutputs: {Y: [N]}\nindices: {i: N}\n"
        f"recurrences: |\n  {recurrences}\nmapping: {{space: [i], array: [2]}}\n"
    )
    planned(load(spec))
    with pytest.raises(ProgramError, match=cause):
        planned(load(spec), N=4)
