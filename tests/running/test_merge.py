"""`mapping.merge`: products that sum over several indices at once."""

import numpy as np
import pytest

import cosmotron
from cosmotron.evaluate.inputs import random_inputs
from cosmotron.lang.load import system_from_document
from cosmotron.project.design import build_design
from cosmotron.tuning.forms import other_forms
from cosmotron.tuning.workload import Layer
from tests.lang.specs import refusal

long = pytest.mark.long

WINDOW = "X[element(2*p + r - 1), element(2*q + s - 1), c]"
SUMS = "sum(r, sum(s, sum(c, {})))"
PLAIN = "Y[p,q,k] = " + SUMS.format(f"{WINDOW} @ F[r,s,c,k]")


def layer(equations=PLAIN, merge="rsc", sizes=(), mapping=(), **keys):
    own = {"space": ["p"], "array": [2], "tile": {"Q": 3, "K": 2}, "multipliers": 4, "bus": 64}
    return system_from_document(
        {
            "name": "merged",
            "sizes": {"H": 6, "W": 9, "P": 3, "Q": 4, "R": 2, "S": 3, "C": 3, "K": 3} | dict(sizes),
            "inputs": {"X": ["H", "W", "C"], "F": ["R", "S", "C", "K"]},
            "outputs": {"Y": ["P", "Q", "K"]},
            "pad": {"X": 1},
            "indices": {"p": "P", "q": "Q", "k": "K", "r": "R", "s": "S", "c": "C"},
            "recurrences": equations,
            "mapping": own | {"merge": list(merge)} | dict(mapping),
            **keys,
        }
    )


FORMS = {
    "plain": {},
    "two of three": {"merge": "sc"},
    "one channel": {"sizes": {"C": 1}},
    "dilated, with pieces of two beats": {
        "equations": PLAIN.replace("+ r", "+ 2*r").replace("2*q + s", "q + 3*s"),
        "sizes": {"C": 5},
    },
    "no pad, and a sum over the ragged rows": {
        "equations": "Y[p,0,k] = sum(q, colsum({}))".format(
            SUMS.format("X[p + r, element(2*q + s), c] @ F[r,s,c,k]")
        ),
        "pad": {},
        "sizes": {"W": 12},
        "outputs": {"Y": ["P", 1, "K"]},
    },
    "column-major weights": {"mapping": {"layout": {"F": "column-major"}}},
    "every other filter": {
        "equations": PLAIN.replace("c,k]", "c,element(2*k)]"),
        "inputs": {"X": ["H", "W", "C"], "F": ["R", "S", "C", 5]},
    },
    "zero points": {
        "equations": "Y[p,q,k] = " + SUMS.format(f"({WINDOW} - 3) @ F[r,s,c,k]"),
        "mapping": {"format": "int8", "formats": {"F": "int4"}},
    },
    "a view": {
        "equations": "Y[p,q,k] = " + SUMS.format("win[p,r,s,q,c] @ F[r,s,c,k]"),
        "views": "win[p < P, r < R, s < S, q < Q, c < C] = X[2*p + r - 1, 2*q + s - 1, c]",
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_merging_changes_neither_the_result_nor_the_work(form):
    merged, apart = layer(**FORMS[form]), layer(**FORMS[form] | {"merge": ""})
    inputs = random_inputs(apart, np.random.default_rng(0))
    found, expected = (cosmotron.run(s, inputs, on="reference") for s in (merged, apart))
    np.testing.assert_allclose(found.outputs["Y"], expected.outputs["Y"], atol=1e-12)
    assert (found.macs, found.warnings) == (expected.macs, ())


@pytest.mark.parametrize(
    ("form", "on"),
    [
        (form, on) if form == "plain" and on != "rtl" else pytest.param(form, on, marks=long)
        for form in FORMS
        for on in ("chiplets", "hls", "rtl")
    ],
)
def test_each_target_gives_the_bits_of_the_model(form, on):
    system = layer(**FORMS[form])
    inputs = random_inputs(system, np.random.default_rng(0))
    found, expected = (cosmotron.run(system, inputs, on=t).outputs["Y"] for t in (on, "model"))
    np.testing.assert_array_equal(found, expected)


@long
def test_it_survives_stalls_odd_addresses_and_other_images():
    sizes = {"P": "(H + 1) // 2", "Q": "(W + 1) // 2"}
    assert [
        case.failure for case in cosmotron.verify(layer(sizes=sizes)).cases if case.failure
    ] == []


@long
def test_another_merge_gives_other_verilog():
    first, second = (build_design(layer(merge=merge), ["rtl"]).files for merge in ("rsc", "sc"))
    assert first != second


@long
def test_mpi_runs_it_apart():
    inputs = random_inputs(layer(), np.random.default_rng(0))
    found, expected = (cosmotron.run(layer(), inputs, on=on) for on in ("mpi", "reference"))
    np.testing.assert_allclose(found.outputs["Y"], expected.outputs["Y"], atol=1e-5)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"merge": "rx"}, "unknown index 'x'"),
        ({"merge": "c"}, "`merge` lists c"),
        ({"merge": "pc"}, "p is merged, so it has no loop"),
        ({"merge": "rs"}, "can stand only in the subscripts"),
        ({"merge": "src"}, "X cannot be read with s, r, c merged"),
        ({"mapping": {"tile": {"C": 2}}}, "c is merged, so it has no tiles"),
        ({"mapping": {"format": "mxfp8"}}, "MX blocks of X"),
        ({"domain": "s <= r"}, "the domain bounds it"),
        ({"sizes": {"C": 200}}, "spans 1200 elements, past the limit of 1024"),
        ({"equations": PLAIN.replace("sum(r", "max(r")}, "can stand only in the subscripts"),
        ({"equations": PLAIN.replace("F[r,s", "F[r,0")}, "F cannot be read"),
        ({"equations": PLAIN.replace("F[r,s", "F[r,2 - s")}, "F cannot be read"),
        ({"equations": PLAIN.replace(WINDOW, f"rowmax({WINDOW})")}, "can stand only in"),
        ({"equations": PLAIN.replace("] @ F[r,s,c,k]", "].T @ F[r,s,c,k].T")}, "does not sum"),
    ],
)
def test_refusals(keys, cause):
    assert cause in refusal(layer, **keys).cause


def test_the_search_tries_it_only_on_short_products_whose_sizes_stay():
    def forms(*channels, **kept):
        system = layer(merge="", sizes={"C": channels[0]}, mapping={"tile": {"C": 2}})
        sizes = {name: size.value for name, size in system.sizes.items()}
        layers = [Layer("", sizes | {"C": count}) for count in channels]
        return [form["merge"] for form in other_forms(system, layers, kept)]

    assert forms(3) == forms(20) == [["r", "s", "c"]]
    assert forms(24) == forms(3, 4) == forms(3, merge=[]) == forms(3, tile={"C": 2}) == []


@long
def test_a_chosen_mapping_fills_the_multipliers_with_three_channels():
    sizes = "sizes={H: 32, W: 32, C: 3, K: 32, R: 5, S: 5, Pad: 2}"
    run = cosmotron.run(
        "conv_layer", None, on="chiplets", overrides=["mapping=null", sizes], multipliers=64
    )
    assert run.macs / run.cycles / 64 > 0.9
