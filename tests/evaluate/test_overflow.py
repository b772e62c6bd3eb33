import numpy as np
import pytest

import cosmotron
from cosmotron.lang.load import system_from_document


def product(equations, format, **keys):
    mapping = {"space": ["i"], "array": [1], "tile": {"M": 2, "N": 2, "K": 4}, "format": format}
    return system_from_document(
        {
            "name": "layer",
            "sizes": {"M": 2, "N": 2, "K": 4},
            "inputs": {"A": ["M", "K"], "B": ["K", "N"]},
            "outputs": {"C": ["M", "N"]},
            "indices": {"i": "M", "j": "N", "k": "K"},
            "recurrences": equations,
            "mapping": mapping | keys.pop("mapping", {}),
            **keys,
        }
    )


def warnings(system, a, b, on="model"):
    result = cosmotron.run(system, {"A": np.array(a), "B": np.array(b)}, on=on)
    return [text for text in result.warnings if " reaches " in text]


NARROWED = product(
    "C[i,j] = sum(k, narrow(A[i,k] - za) @ narrow(B[k,j] - zb))",
    "int8",
    params={"za": -14, "zb": -13},
)
PLAIN = "sum(k, A[i,k] @ B[k,j])"


@pytest.mark.parametrize("on", ["model", "chiplets"])
def test_a_run_names_the_operands_that_saturate(on):
    first, second = warnings(NARROWED, [[120, -3]], [[2], [125]], on)
    assert "`A - za` reaches 134 and saturates in int8" in first
    assert "`B - zb` reaches 138 and saturates in int8" in second


def test_values_that_fit_and_the_reference_give_no_warning():
    assert not warnings(NARROWED, [[113, -3]], [[2], [114]])
    assert not warnings(NARROWED, [[120, -3]], [[2], [125]], "reference")


@pytest.mark.parametrize(
    ("equation", "format", "mapping", "value", "expected"),
    [
        (PLAIN, "int8", {"output_format": "int8"}, 100, "reaches 10000 and saturates in int8"),
        (
            f"{PLAIN} * -0.001",
            "int8",
            {"output_format": "uint4"},
            100,
            "-10 and saturates in uint4",
        ),
        (PLAIN, "fp16", {"output_format": "fp8"}, 30, "reaches 900 and saturates in fp8"),
        (f"{PLAIN} * 1000000", "int8", {}, 100, "reaches 1e+10 and wraps round in int32"),
        (PLAIN, "fp16", {"output_format": "fp16"}, 300, "reaches 90000 and overflows fp16"),
        ("1 / sum(k, (A[i,k] * 1000) @ B[k,j])", "fp16", {}, 100, "`A * 1000` reaches 100000"),
        (f"{PLAIN} / 1e39 * 1e38", "fp32", {}, 100, "`1e+39` reaches 1e+39 and overflows fp32"),
        (f"1e30 / ({PLAIN} * 1e36)", "fp32", {}, 100, "reaches 1e+40 and overflows fp32"),
    ],
)
def test_every_kind_of_overflow_is_named(equation, format, mapping, value, expected):
    system = product(f"C[i,j] = {equation}", format, mapping=mapping)
    (warning,) = warnings(system, [[value]], [[value]])
    assert expected in warning


@pytest.mark.parametrize("equation", [f"sigmoid({PLAIN})", f"gelu({PLAIN})"])
def test_an_overflow_that_changes_no_output_is_not_reported(equation):
    assert not warnings(product(f"C[i,j] = {equation}", "fp16"), [[-20]], [[10]])


def test_padding_does_not_count():
    system = product("C[i,j] = sum(k, narrow(A[i,k] + 200) @ B[k,j])", "int8")
    assert not warnings(system, [[-100]], [[1]])


@pytest.mark.parametrize("value", [f"uint8({PLAIN} * 0.5)", f"clamp({PLAIN} * 0.5, 0, 255)"])
def test_saturation_that_the_spec_states_is_not_reported(value):
    system = product(f"C[i,j] = {value}", "int8", mapping={"output_format": "uint8"})
    assert not warnings(system, [[100], [-100]], [[100]])


def test_values_that_integers_round_away_are_reported():
    system = product(f"C[i,j] = {PLAIN} / 100", "int8", mapping={"output_format": "int8"})
    small, large = (cosmotron.run(system, {"A": [[a]], "B": [[10]]}).warnings for a in (4, 104))
    assert "loses 100% of its size in rounding to int8" in small[0] and not large
