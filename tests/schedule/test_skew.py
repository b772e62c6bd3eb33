"""Equations that no order of their own loops can run."""

import itertools
import random
from dataclasses import replace

import numpy as np
import pytest

from cosmotron import CosmotronError
from cosmotron.evaluate.demand import check_demand
from cosmotron.ir.network_text import overview
from cosmotron.lang.load import resized, system_from_document
from cosmotron.ops.operation import Elementwise
from cosmotron.schedule import build_network
from tests.fuzz.seeds import seeds
from tests.schedule.agreement import assert_interprets, assert_runs_as_the_model, other_sizes

ZIGZAG = """
    a(i,j) = a(i+1,j-2) - a(i-2,j+1) + X[i,j]  if 2 <= i < last(i) and 2 <= j < last(j)
    a(i,j) = X[i,j]
"""
RECURRENCES = {
    "wavefront": ZIGZAG + "Y[i,j] = a(i,j)",
    "a difference of indices": """
        a(i,j) = a(i+1,j+2) - a(i-2,j-1)  if 2 <= i < last(i) and 1 <= j < last(j) - 1
        a(i,j) = X[i,j] + i
        Y[i,j] = a(i,j)
    """,
    "no factor of 1": """
        a(i,j) = a(i+4,j-3) + a(i-5,j+3)  if 5 <= i <= last(i) - 4 and 3 <= j <= last(j) - 3
        a(i,j) = X[i,j]
        Y[i,j] = a(i,j)
    """,
    "a shift between variables": """
        a(i,j) = b(i+1,j) + X[i,j]  if i < last(i)
        a(i,j) = X[i,j]
        b(i,j) = a(i-2,j) * 2  if i >= 2
        b(i,j) = X[i,j]
        Y[i,j] = a(i,j) + b(i,j)
    """,
    "passes in different orders": """
        a(i,j) = X[i,j]  if i == 0 or j == 0 or last(j)
        a(i,j) = a(i-1,j-1) + a(i-1,j+1)
        b(i,j) = a(i,j)  if i == 0 or last(j) or last(i)
        b(i,j) = b(i-1,j+1) + b(i+1,j+1) + a(last,j)
        Y[i,j] = b(i,j)
    """,
    "a sum over a wavefront": ZIGZAG + "Y[i,j] = a(i,j) - sum(j, a(i,j))",
    "outward from the diagonal": """
        a(i,j) = a(i,(i+j)//2) + X[i,j]  if j > i or j < i - 1
        a(i,j) = X[i,j]
        Y[i,j] = a(i,j)
    """,
    "an offset of unknown sign": """
        a(i,j) = a(i-D,j) + X[i,j]  if D != 0 and 0 <= i - D <= last(i)
        a(i,j) = X[i,j]
        Y[i,j] = a(i,j)
    """,
}
ARRAYS = [(["i"], [2]), (["j"], [3]), (["i", "j"], [2, 2])]


def spec(recurrences, space=("i",), array=(2,), **mapping):
    return system_from_document(
        {
            "name": "skewed",
            "sizes": {"M": 11, "N": 13},
            "params": {"D": 2},
            "inputs": {"X": ["M", "N"]},
            "outputs": {"Y": ["M", "N"]},
            "indices": {"i": "M", "j": "N"},
            "recurrences": recurrences,
            "mapping": {"format": "fp32", "space": [*space], "array": [*array], **mapping},
        }
    )


def assert_matches_the_reference(system, seed=0):
    network = build_network(system)
    assert_interprets(network)
    for other in other_sizes(network, random.Random(seed), 1):
        assert_interprets(network, other)
    return network


@pytest.mark.parametrize(("kind", "array"), [*zip(RECURRENCES, itertools.cycle(ARRAYS))])
def test_the_schedule_matches_the_reference(kind, array):
    assert_matches_the_reference(spec(RECURRENCES[kind], *array))


def test_the_wavefront_takes_the_place_of_the_index_in_time():
    network = build_network(spec(RECURRENCES["wavefront"]))
    assert list(network.order) == ["j", "i.outer", "i.pe"]
    assert "Skewed: j counts i + j for a, Y" in overview(network)


def test_a_process_shows_its_point_as_the_spec_counts_it():
    network = build_network(spec(RECURRENCES["wavefront"]))
    adder = next(p for p in network.processes if isinstance(p.operation, Elementwise))
    assert [at.evaluate({"j": 7, "i.outer": 1, "i.pe": 1}) for at in adder.point] == [3, 4]


def test_a_shift_bounds_no_size():
    assert not build_network(spec(RECURRENCES["a shift between variables"])).limits


def test_one_build_takes_an_offset_of_either_sign():
    network = build_network(spec(RECURRENCES["an offset of unknown sign"]))
    for offset in (-3, 0):
        assert_interprets(replace(network, system=resized(network.system, {}, {"D": offset})))


@pytest.mark.parametrize("mapping", [{"order": ["i", "j"]}, {"block": {"j": 4}}])
def test_a_mapping_that_breaks_the_skew_is_refused_in_the_terms_of_the_spec(mapping):
    with pytest.raises(CosmotronError, match=r"reads a\(i (\+ 1, j - 2|- 2, j \+ 1)\)") as caught:
        build_network(spec(RECURRENCES["wavefront"], **mapping))
    assert f"mapping.{next(iter(mapping))}" in caught.value.remedy


def test_an_order_that_no_affine_loop_follows_is_refused():
    collatz = """
        a(i,j) = a(i // 2,j) + 1  if i > 0 and i % 2 == 0
        a(i,j) = a(3 * i + 1,j) + 1  if i > 1 and 3 * i + 1 <= last(i)
        a(i,j) = X[i,j]
        Y[i,j] = a(i,j)
    """
    with pytest.raises(CosmotronError, match=r"reads a\(3\*i \+ 1, j\)(.|\n)*No skew"):
        build_network(spec(collatz))


def drawn(seed):
    """Variables that read each other at offsets which some hidden wavefront puts in order."""
    rng = random.Random(seed)
    indices = "ijk"[: rng.choice([2, 2, 3])]
    normal = [rng.choice([-2, -1, 1, 2, 3]) for _ in indices]
    delay = {name: rng.randint(0, 3) for name in "abc"[: rng.randint(1, 3)]}
    tile, lines = f"X[{','.join(indices)}]", []
    for name in delay:
        reads, inside = [], []
        while len(reads) < 3:
            other, offsets = rng.choice([*delay]), [rng.randint(-2, 2) for _ in indices]
            if -3 <= np.dot(normal, offsets) + delay[other] - delay[name] < 0:
                point = [f"{index}{n:+}" for index, n in zip(indices, offsets, strict=True)]
                reads.append(f"{other}({','.join(point)})")
                inside += [f"0 <= {at} <= last({at[0]})" for at in point]
        left = f"{name}({','.join(indices)})"
        lines += [f"{left} = {tile} + {' - '.join(reads)}  if {' and '.join(inside)}"]
        lines += [f"{left} = {tile}"]
    lines += [f"Y{tile[1:]} = " + " + ".join(f"{name}({','.join(indices)})" for name in delay)]
    space, sizes = rng.sample(indices, rng.randint(1, 2)), list(indices.upper())
    return system_from_document(
        {
            "name": "drawn",
            "sizes": {size: rng.randint(6, 8) for size in sizes},
            "inputs": {"X": sizes},
            "outputs": {"Y": sizes},
            "indices": dict(zip(indices, sizes, strict=True)),
            "recurrences": "\n".join(lines),
            "mapping": {"format": "fp32", "space": space, "array": [2, 3][-len(space) :]},
        }
    )


@pytest.mark.parametrize("seed", seeds(3, 60))
def test_drawn_wavefronts_are_all_scheduled(seed):
    system = drawn(seed)
    check_demand(system)
    assert_matches_the_reference(system, seed)


@pytest.mark.parametrize(
    ("kind", "target"),
    [
        ("wavefront", "chiplets"),
        *(
            pytest.param(kind, target, marks=pytest.mark.long)
            for kind in RECURRENCES
            for target in ("rtl", "hls")
        ),
    ],
)
def test_hardware_equals_the_model(kind, target):
    assert_runs_as_the_model(spec(RECURRENCES[kind], bus=64), target)
