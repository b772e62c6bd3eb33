import numpy as np
import pytest

from cosmotron.evaluate import order, reference
from cosmotron.evaluate.inputs import random_inputs
from cosmotron.ir.copies import resolve_copies

OUTPUT = "Y[i,j] = a(i,j) + 1"
CHAINS = {
    "shift": (["a(i,0) = A[i,0]", "a(i,j) = a(i,j-1)"], {}, True),
    "downward": (["a(i,last) = A[i,0]", "a(i,j) = a(i,j+1)"], {}, True),
    "from the diagonal": (
        ["a(i,j) = A[i,i]  if i == j", "a(i,j) = a(i-1,j)"],
        {"domain": "j <= i"},
        True,
    ),
    "diagonal": (
        ["a(i,0) = A[0,i]", "a(last,j) = A[0,i+j]", "a(i,j) = a(i+1,j-1)"],
        {"pad": {"A": 0}},
        True,
    ),
    "two variables": (["a(i,0) = A[i,0]", "a(i,j) = b(i,j-1)", "b(i,j) = a(i,j)"], {}, True),
    "transposed": (["a(i,0) = A[0,i].T", "a(i,j) = a(i,j-1)"], {"tile": {"N": 2}}, True),
    "transposed at one base only": (
        ["a(i,0) = A[i,i].T", "a(i,2) = A[i,i]", "a(i,j) = a(i,j-1)"],
        {"tile": {"N": 2}},
        False,
    ),
    "bases disagree": (["a(i,0) = A[i,0]", "a(i,2) = A[0,i]", "a(i,j) = a(i,j-1)"], {}, False),
    "computes": (["a(i,0) = A[i,0] * 2", "a(i,j) = a(i,j-1)"], {}, False),
}


@pytest.mark.parametrize(("name", "move"), [("gemm", "shift"), ("summa", "broadcast")])
def test_operands_become_reads(design, name, move):
    resolved, moves = resolve_copies(design(name))
    assert list(resolved.variables) == ["c"]
    assert moves == {"A": move, "B": move}


@pytest.mark.parametrize(("equations", "keys", "resolves"), CHAINS.values(), ids=CHAINS)
def test_resolving_keeps_the_meaning(spec, monkeypatch, equations, keys, resolves):
    system = spec(*equations, OUTPUT, **keys)
    assert ("a" not in resolve_copies(system)[0].variables) == resolves
    inputs = random_inputs(system, np.random.default_rng(0))
    outputs = reference(system, inputs)
    monkeypatch.setattr(order, "resolve_copies", lambda system, rings: (system, {}))
    np.testing.assert_equal(outputs, reference(system, inputs))


@pytest.mark.parametrize(
    "copies",
    [["a(i,j) = a(i,j)"], ["a(i,j) = a(i,j-2)"], ["a(i,last) = a(i,j-1)", "a(i,j) = a(i,j+1)"]],
    ids=["itself", "undefined source", "cycle"],
)
def test_a_chain_that_never_reaches_memory_is_left_alone(spec, copies):
    system = spec("a(i,0) = A[i,0]", *copies, OUTPUT)
    assert resolve_copies(system) == (system, {})


@pytest.mark.parametrize(
    ("format", "stored"), [("fp16", "fp16"), ("fp16", "fp32"), ("int8", "int8"), ("mxfp8", "mxfp8")]
)
def test_a_transposed_chain_is_the_transposed_operand(spec, format, stored):
    mapping = {"space": ["i"], "array": [2], "tile": {"N": 2}, "format": format}
    mapping["formats"] = {"A": stored}
    chain = ["b(i,j) = A[j,0].T  if i == 0", "b(i,j) = b(i-1,j)", "Y[i,j] = A[i,0] @ b(i,j)"]
    (resolved,) = resolve_copies(spec(*chain, mapping=mapping))[0].equations
    (direct,) = spec("Y[i,j] = A[i,0] @ A[j,0].T", mapping=mapping).equations
    assert resolved.value == direct.value


def test_a_read_that_may_miss_keeps_the_variable(spec):
    system = spec("a(i,0) = A[i,0]", "a(i,j) = a(i,j-1)", "Y[i,j] = a(i,j+1) + 1")
    resolved, _ = resolve_copies(system)
    assert [equation.name for equation in resolved.equations] == ["a", "Y"]
