"""What only the drain needs is built once, whether or not it has a name."""

import numpy as np

from cosmotron.evaluate import reference
from cosmotron.evaluate.inputs import random_inputs
from cosmotron.lang.load import load_system
from cosmotron.ops.operation import Elementwise
from cosmotron.schedule import build_network
from tests.schedule.interpreter import interpret

NAMED_STEPS = """recurrences=|
  c(i,j,0) = A[i,0] @ B[0,j]
  c(i,j,k) = c(i,j,k-1) + A[i,k] @ B[k,j]
  shifted(i,j,k) = c(i,j,k) - bias[j]
  folded(i,j,k) = where(shifted(i,j,k) < 0, -shifted(i,j,k), shifted(i,j,k) * bias[j])
  C[i,j] = folded(i,j,last)
"""


def test_named_steps_of_an_epilogue_lie_in_the_drain():
    small = ["sizes={M: 5, N: 7, K: 5}", "mapping={array: [2, 2], tile: {M: 2, N: 2, K: 2}}"]
    system = load_system("gemm_gelu", overrides=[NAMED_STEPS, *small])
    network = build_network(system)
    vector = [p for p in network.processes if isinstance(p.operation, Elementwise)]
    assert [p.operation.name for p in vector if p.site] == ["add"]
    inputs = random_inputs(system, np.random.default_rng(0))
    np.testing.assert_allclose(interpret(network, inputs)["C"], reference(system, inputs)["C"])
