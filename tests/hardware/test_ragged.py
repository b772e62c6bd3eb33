"""A product's tiles end with their last valid row, and every kind of reader follows."""

import numpy as np
import pytest

from cosmotron.evaluate.inputs import random_inputs
from cosmotron.lang.load import resized
from cosmotron.schedule import build_network
from tests.running.test_formats import assert_equals_model, system_of

# They meet whole tiles, a transpose, a reduction, a buffer of slots and a quantizing storer.
READERS = """
name: readers
sizes: {M: 5, N: 40, K: 3}
inputs: {A: [M, K], B: [K, N], R: [M, N]}
outputs: {Y: [M, N], T: [N, M]}
indices: {i: M, j: N}
recurrences: |
  s(i,j) = A[i,:] @ B[:,j] + R[i,j]
  m(i,0) = rowmax(s(i,0))
  m(i,j) = max(m(i,j-1), rowmax(s(i,j)))
  Y[i,j] = s(i,j) - m(i,last) + s(i,last-j)
  T[j,i] = s(i,j).T
mapping:
  {space: [i], array: [1], tile: {M: 4, N: 32}, multipliers: 2, bus: 64, formats: {Y: mxfp8}}
"""


@pytest.mark.parametrize("on", ["rtl", pytest.param("hls", marks=pytest.mark.long)])
def test_readers_of_tiles_that_end_early(on):
    system = system_of(READERS)
    network = build_network(system)
    assert any(c.buffer and c.sender.name in network.ending_early for c in network.channels)
    cycles = {}
    for rows in (5, 8):
        inputs = random_inputs(resized(system, {"M": rows}), np.random.default_rng(0))
        cycles[rows] = assert_equals_model(system, inputs, on).cycles
    assert cycles[5] < 0.9 * cycles[8]
