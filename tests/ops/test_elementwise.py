"""Every row of the table reaches the language and each back end.

The back ends' own tests check the results, row by row.
"""

import re

import numpy as np
import pytest

from cosmotron.evaluate.generators import GENERATORS
from cosmotron.evaluate.inputs import random_inputs
from cosmotron.evaluate.values import reference
from cosmotron.lang.load import system_from_document
from cosmotron.mpi.runtime import operators as mpi_operators
from cosmotron.mpi.spelling import runtime_name
from cosmotron.ops.elementwise import ELEMENTWISE
from cosmotron.ops.operation import Constant, Elementwise
from cosmotron.plan.machine import Machine
from cosmotron.resources import TEMPLATES
from cosmotron.rtl.arith.integer import INT32_LOGIC
from cosmotron.rtl.arith.lane import FP32_STAGES
from tests.number_samples import FLOAT_OPERATORS, INTEGER_OPERATORS

each_row = pytest.mark.parametrize("row", ELEMENTWISE.values(), ids=list(ELEMENTWISE))


def cpp_functions(prefix):
    headers = "".join(path.read_text() for path in (TEMPLATES / "hls" / "include").iterdir())
    return set(re.findall(rf"inline uint32_t {prefix}_(\w+)\(", headers))


def applied(row, arguments):
    """A system whose output is the operator on these arguments."""
    if not row.symbol:
        value = f"{row.name}({', '.join(arguments)})"
    else:
        value = row.symbol.join(arguments if arguments[1:] else ["", *arguments])
    format = "fp32" if row.fp32 else "int8"
    spec = {
        "name": "one",
        "sizes": {"N": 40},
        "indices": {"i": "N"},
        "inputs": {name: ["N"] for name in row.arguments},
        "outputs": {"Y": ["N"]},
        "recurrences": f"Y[i] = {value}",
        "mapping": {"space": ["i"], "array": [1], "format": format, "stages": {row.name: 2}},
    }
    return system_from_document(spec)


def test_every_back_end_implements_each_row():
    assert set(FP32_STAGES) == cpp_functions("f") == set(FLOAT_OPERATORS)
    assert set(INT32_LOGIC) == cpp_functions("i") == set(INTEGER_OPERATORS)
    assert [name for name in ELEMENTWISE if not hasattr(mpi_operators, runtime_name(name))] == []


@each_row
def test_a_row_names_only_its_own_arguments_and_known_generators(row):
    assert {*row.test_inputs, *row.unrestricted} <= set(row.arguments)
    assert set(row.test_inputs.values()) <= set(GENERATORS)


@each_row
def test_specs_and_machines_know_it_and_test_inputs_suit_it(row):
    system = applied(row, [f"{name}[i]" for name in row.arguments])
    operation = system.equations[0].value.operation
    assert operation == Elementwise(row.name, (None,) * len(row.arguments), stages=2)
    inputs = random_inputs(system, np.random.default_rng(0))
    result = reference(system, inputs)["Y"]
    assert np.isfinite(result).all()
    operands = (inputs[name].astype(np.float64) for name in row.arguments)
    np.testing.assert_array_equal(result, row.exact(*operands))
    assert Machine(operator_cycles={row.name: 3}).operator_cycles == {row.name: 3}


@each_row
def test_constants_fold(row):
    values = [9.75, 2.0, 5.5][: len(row.arguments)]
    system = applied(row, list(map(str, values)))
    assert system.equations[0].value.operation == Constant(float(row.exact(*values)))
