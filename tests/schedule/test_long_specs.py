"""Specs with many equations and conditions get a schedule, or a refusal that says where."""

import numpy as np
import pytest

import cosmotron
from cosmotron import CosmotronError
from cosmotron.inputs import limits
from cosmotron.lang.load import system_from_document
from cosmotron.schedule import build_network
from tests.scaling_specs import ROWS, between, chain, intervals, saved, spec, system
from tests.schedule.agreement import assert_interprets, assert_runs_as_the_model

COUNT = 12
SUMS = ["c(i,0) = X[i,0]", "c(i,j) = c(i,j-1) + X[i,j]"]


def cases(left, right, also=""):
    return [f"{left} = {right} + {n} if {between(n)}{also}" for n in range(COUNT)]


def with_intervals(lines, *base):
    return spec(lines, *base, params=intervals(COUNT))


ANY = " or ".join(map(between, range(COUNT)))
CONDITIONS = {
    "variable": with_intervals([*cases("v(i)", "X[i]"), "v(i) = X[i]", "Y[i] = v(i)"]),
    "recurrence": with_intervals(
        ["v(0) = X[0]", *cases("v(i)", "v(i-1) * X[i]"), "v(i) = v(i-1)", "Y[i] = v(i)"]
    ),
    "output": with_intervals([*cases("Y[i]", "X[i]"), "Y[i] = X[i]"]),
    "output with gaps": with_intervals(cases("Y[i]", "X[i]")),
    "reduced output": with_intervals(
        [*SUMS, *cases("Y[i]", "c(i,j)", " and last(j)"), "Y[i] = c(i,last)"], ROWS
    ),
    "alternatives": with_intervals([f"v(i) = -X[i] if {ANY}", "v(i) = X[i]", "Y[i] = v(i)"]),
    "alternatives of an output": with_intervals([f"Y[i] = X[i] if {ANY}"]),
    "alternatives of the domain": spec(
        ["Y[i] = X[i]"], domain=" or ".join(map(between, range(9))), params=intervals(9)
    ),
    "remainders": spec(
        [f"v(i) = X[i] + {n} if i % {n} == {n // 2}" for n in (31, 29, 23, 19, 17, 13, 11, 7, 5, 3)]
        + ["v(i) = X[i]", "Y[i] = v(i)"]
    ),
}


@pytest.mark.parametrize("name", CONDITIONS)
def test_the_first_of_many_conditions_decides(name, monkeypatch):
    monkeypatch.setattr(limits, "SET_OPERATIONS", 5_000_000)
    assert_interprets(build_network(system(CONDITIONS[name])))


@pytest.mark.long
@pytest.mark.parametrize("name", ["recurrence", "output with gaps"])
def test_many_conditions_in_hardware(name):
    assert_runs_as_the_model(system(CONDITIONS[name]), "rtl")


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("step", "added"), [("# + 1", 254), ("#", 0), ("max(#, #)", 0)])
def test_the_longest_chain(step, added, order, tmp_path):
    path = saved(spec(chain(limits.EQUATIONS - 2, step)[::order]), tmp_path)
    cosmotron.check(path)
    x = np.arange(12.0)
    np.testing.assert_array_equal(cosmotron.run(path, {"X": x}, on="model").outputs["Y"], x + added)


def test_a_long_chain_of_sizes(tmp_path):
    formulas = {f"S{n + 1}": f"S{n} + 1" for n in range(2000)}
    sizes = {"S0": 1, **formulas, "N": "S2000"}
    path = saved(spec(["Y[i] = X[i]"], sizes=sizes), tmp_path)
    assert cosmotron.check(path).mapping["tile.N"].value == 1
    assert cosmotron.load(path).sizes["N"].value == 2001


def test_a_read_that_an_earlier_case_hides_does_not_decide_the_order():
    hiding = [f"v(i) = X[i] if i == {3 * n}" for n in range(30)]
    lines = [*hiding, "v(i) = v(i+1) if i == 6", "v(i) = v(i-1) + 1", "Y[i] = v(i)"]
    assert_interprets(build_network(system(spec(lines))))


def test_variables_that_all_read_each_other_where_nothing_needs_them():
    names = [f"v{n}" for n in range(14)]
    lines = [f"{name}(0) = X[0]" for name in names]
    lines += [f"{name}(i) = {' + '.join(f'{v}(i)' for v in names if v != name)}" for name in names]
    assert_interprets(build_network(system(spec([*lines, "Y[i] = v0(0) + X[i]"]))))


def test_too_many_pieces_are_refused_at_their_equation(tmp_path):
    document = with_intervals([*SUMS, *cases("Y[i]", "c(i,j)", " and j == i")], ROWS)
    with pytest.raises(CosmotronError, match=r"spec.yaml:\d+:.*before 'Y.*more than 128 pieces"):
        cosmotron.check(saved(document, tmp_path))


def test_too_much_set_arithmetic_is_refused_and_leaves_isl_usable(monkeypatch):
    lines = ["v(i) = X[i] + 1 if i % 3 == 1", "v(i) = X[i]", "Y[i] = v(i)"]
    for steps in (1, 300, 3000, 10_000):
        monkeypatch.setattr(limits, "SET_OPERATIONS", steps)
        with pytest.raises(CosmotronError, match=r"steps of integer set.*i % 3 == 1"):
            build_network(system(spec(lines)))
    monkeypatch.undo()
    assert_interprets(build_network(system(spec(lines))))


def test_a_domain_of_many_independent_intervals_is_refused():
    document = {
        "name": "intervals",
        "sizes": {"N": 64},
        "params": {f"{end}{n}": 2 * n for n in range(16) for end in "ab"},
        "inputs": {"X": ["N"]},
        "outputs": {"Y": ["N"]},
        "indices": {"i": "N"},
        "domain": " or ".join(f"a{n} <= i <= b{n}" for n in range(16)),
        "recurrences": "Y[i] = X[i] + 1",
        "mapping": {"space": ["i"], "array": [2]},
    }
    with pytest.raises(cosmotron.CosmotronError, match="16 alternatives in 32 parameters"):
        cosmotron.check(system_from_document(document))
