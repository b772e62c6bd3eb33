"""What a network tells the models about its loops, dependences and tiles."""

import pytest

import cosmotron
from cosmotron.ir.tile_axes import tile_axes
from cosmotron.ops.operation import Matmul, Potrf, Trsm
from cosmotron.schedule import build_network
from cosmotron.tuning.regions import regions


def test_a_loop_knows_its_index_and_role():
    overrides = ["mapping.block={i: 2, j: 1}"]
    network = build_network(cosmotron.load("gemm", overrides=overrides))
    product = next(p for p in network.processes if isinstance(p.operation, Matmul))
    loops = [(loop.index, loop.role) for loop in product.nest.loops]
    assert loops == [("i", "outer"), ("j", "outer"), ("k", "outer"), ("i", "inner")]
    assert network.carried == ("k",)


def test_a_read_of_the_pivot_is_carried_and_solves_lie_on_diagonals():
    network = build_network(cosmotron.load("cholesky"))
    assert network.carried == ("i", "j", "k")
    found = regions(network)
    of = {type(p.operation): found[p.name] for p in network.processes}
    assert (of[Potrf].spans, of[Trsm].spans) == ((("i", "j", "k"),), (("i",), ("j", "k")))
    assert of[Matmul].slanted == {"i", "j", "k"}
    assert of[Matmul].density == pytest.approx(1 / 6, abs=0.02)


def test_axes_are_told_apart_though_all_are_equally_long():
    overrides = ["mapping.tile={Sq: 8, Skv: 8}", "sizes.D=8"]
    network = build_network(cosmotron.load("flashattn", overrides=overrides))
    axes = tile_axes(network)
    assert axes["s_matmul"] == ({"Sq"}, {"Skv"})
    assert axes["O_store"][0] == {"Sq"} and axes["O_store"][1].isdisjoint({"Sq", "Skv"})
    assert axes["m"] == ({"Sq"}, set())
