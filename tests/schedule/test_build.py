import random

import networkx as nx
import pytest

import cosmotron
from cosmotron import CosmotronError
from cosmotron.lang.load import resized, system_from_document
from cosmotron.ops.operation import Elementwise, Forward, Load, Matmul, Potrf, Trsm
from cosmotron.schedule import build_network
from tests.schedule.agreement import assert_interprets, load, other_sizes

PRODUCT = "{M: 7, N: 9, K: 5}", "{M: 2, N: 2, K: 2}", [2, 3]
RAGGED = {
    "gemm": PRODUCT,
    "summa": PRODUCT,
    "flashattn": ("{H: 2, Sq: 7, Skv: 11, D: 4}", "{Sq: 2, Skv: 3}", [3]),
    "flashattn_causal": ("{H: 2, S: 13, D: 4}", "{S: 4}", [3]),
    "trsm": ("{N: 13, R: 5}", "{N: 2, R: 2}", [3]),
    "cholesky": ("{N: 13}", "{N: 2}", [2, 3]),
}
STYLES = [
    (name, style)
    for name in RAGGED
    for style in load(name).document["mapping"].get("styles", [None])
]


def ragged(name, style=None, **mapping):
    """A bundled design with none of its tuning."""
    sizes, tile, array = RAGGED[name]
    untuned = dict.fromkeys(["block", "buffers", "limits", "multipliers"], "null")
    chosen = {"tile": tile, "array": array} | ({"style": style} if style else {})
    return load(name, f"sizes={sizes}", **(untuned | chosen | mapping))


def square(recurrences, **mapping):
    return system_from_document(
        {
            "name": "square",
            "sizes": {"N": 5},
            "inputs": {"X": ["N", "N"]},
            "outputs": {"Y": ["N", "N"]},
            "indices": {"i": "N", "j": "N"},
            "recurrences": recurrences,
            "mapping": {"format": "fp32", "space": ["i"], "array": [2], **mapping},
        }
    )


def units(network, kind):
    return [p.operation for p in network.processes if isinstance(p.operation, kind)]


@pytest.mark.parametrize(("name", "style"), STYLES)
def test_bundled_designs_take_ragged_sizes(name, style):
    network = build_network(ragged(name, style))
    assert_interprets(network)
    for system in other_sizes(network, random.Random(name), 1):
        assert_interprets(network, system)


@pytest.mark.parametrize(
    ("name", "style", "bounded"),
    [
        ("gemm", "output-stationary", {}),
        ("gemm", "weight-stationary", {}),
        ("flashattn", "weight-stationary", {}),
        ("trsm", None, {"N": 13}),
        ("cholesky", None, {"N": 13}),
    ],
)
def test_only_sizes_that_storage_needs_are_bounded(name, style, bounded):
    assert build_network(ragged(name, style)).limits == bounded


def test_a_free_size_may_be_far_past_the_default():
    network = build_network(ragged("gemm"))
    assert_interprets(network, resized(network.system, {"M": 1, "N": 3, "K": 200}))


def test_a_limit_makes_room_for_larger_problems():
    network = build_network(ragged("trsm", limits="{N: 24}"))
    assert_interprets(network, resized(network.system, {"N": 24, "R": 1}))


def test_passes_over_a_row_do_not_bound_the_number_of_rows():
    assert list(build_network(load("softmax")).limits) == ["N"]


def test_equal_expressions_share_a_unit():
    network = build_network(square("Y[i,j] = sqrt(abs(X[i,j])) * sqrt(abs(X[i,j]))"))
    assert sorted(unit.name for unit in units(network, Elementwise)) == ["abs", "mul", "sqrt"]
    assert len(units(network, Load)) == 1
    assert_interprets(network)


def test_exclusive_equations_share_a_matrix_unit():
    recurrences = "y(i,j) = X[i,j] @ X[j,j]  if i < j\ny(i,j) = X[i,i] @ X[i,j]\nY[i,j] = y(i,j)"
    network = build_network(square(recurrences, tile={"N": 2}))
    assert len(units(network, Matmul)) == 1
    assert_interprets(network)


def test_points_outside_the_domain_get_no_unit():
    network = build_network(ragged("cholesky", space=["j", "k"], array=[2, 2]))
    places = {type(p.operation): network.places(p) for p in network.processes}
    assert places[Trsm] == [(0, 0), (1, 1)]
    assert places[Potrf] == [()]  # One serves the whole main diagonal.


def test_a_pivot_shares_no_link_with_the_operands_of_products():
    network = build_network(ragged("cholesky", array=[2, 2]))
    graph = nx.DiGraph((c.sender.name, c.receiver.name) for c in network.channels)
    copies = [p.name for p in network.processes if isinstance(p.operation, Forward)]
    reached = nx.descendants(graph.subgraph([*copies, "across_potrf", "a_matmul"]), "across_potrf")
    assert "down_pivot" in reached and "a_matmul" not in reached


def test_a_value_with_two_readers_reaches_both_and_leaves_nothing_behind():
    recurrences = """
        a(i,j) = X[i,j] * 3
        b(0,j) = a(0,j)
        b(i,j) = a(i-1,j) - a(i,j)
        Y[i,j] = a(i,j) * b(i,j)
    """
    network = build_network(square(recurrences, array=[3]))
    assert max(len(network.outgoing(process)) for process in network.processes) > 2
    for seed in range(3):
        assert_interprets(network, seed=seed)


WAVE = """\
a(i,j) = X[i,j]  if i == 0 or j == 0 or j == last(j)
a(i,j) = a(i-1,j-1) + a(i-1,j+1)
Y[i,j] = a(i,j)
"""


@pytest.mark.parametrize(
    ("recurrences", "mapping", "read", "remedy"),
    [
        (WAVE, {"order": ["j", "i"]}, "a(i - 1, j + 1), which looks forward", "mapping.order"),
        (WAVE, {"block": {"i": 2}}, "a(i - 1, j - 1), which mapping.block", "mapping.block"),
    ],
)
def test_a_refusal_names_the_equation_and_the_dependence(recurrences, mapping, read, remedy):
    with pytest.raises(CosmotronError) as caught:
        build_network(square(recurrences, **mapping))
    equation, _, reason = caught.value.cause.partition(" reads ")
    assert equation.startswith("'a(i,j) = a(")
    assert reason.startswith(read)
    assert remedy in caught.value.remedy


def test_opposite_directions_and_odd_strides_compile():
    """Its buffers' addresses are floors of floors."""
    recurrences = """
        a(i,j) = a(i+3,j) + X[i,j]  if i + 3 <= last(i)
        a(i,j) = X[i,j]
        b(i,j) = b(i-1,j) + a(i,j)  if i > 0
        b(i,j) = a(i,j)
        Y[i,j] = b(i,j)
    """
    assert_interprets(build_network(square(recurrences, array=[5], block={"i": 4})))


def test_a_cycle_refuses_only_the_sizes_that_have_it():
    assert cosmotron.check(load("mirrored_border", "sizes.N=3")).pes == 2
    with pytest.raises(CosmotronError, match="depend on itself"):
        cosmotron.check(load("mirrored_border", "sizes.N=2"))


def test_guards_with_a_stride_on_a_split_domain_compile():
    recurrences = """
        a(i,j,k) = a(i,j-1,k-1) - X[k,j]  if j > 0 and k > 0
        a(i,j,k) = X[i,j]
        Y[k,j] = a(0,j,k)  if k != j and k % 2 == 0
    """
    document = square("Y[i,j] = X[i,j]", space=["j", "i"], array=[7, 6]).document
    changes = {"indices": dict.fromkeys("ijk", "N"), "domain": "k != j", "recurrences": recurrences}
    changes["mapping"] = document["mapping"] | {"space": ["k", "i"]}
    assert_interprets(build_network(system_from_document(document | changes)))


def test_check_does_not_search_a_huge_problem():
    assert cosmotron.check(load("cholesky_direct", "sizes.N=2000", tile="{N: 1}")).macs is None
