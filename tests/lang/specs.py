"""Small specs for the tests of the language."""

import pytest

from cosmotron.errors import CosmotronError
from cosmotron.lang.load import system_from_document

GEMM = """\
name: product
sizes: {M: 5, N: 6, K: 7}
inputs: {A: [M, K], B: [K, N]}
outputs: {C: [M, N]}
indices: {i: M, j: N, k: K}
recurrences: |
  # the first term
  c(i,j,0) = A[i,0] @ B[0,j]

  c(i,j,k) = c(i,j,k-1) + A[i,k] @ B[k,j]
  C[i,j] = c(i,j,last)
mapping:
  space: [i, j]
  array: [2, 2]
  tile: {M: 4, N: 4, K: 4}
"""


def build(*equations, mapping=(), **keys):
    """A system over a 5x6 matrix X and a result Y of that shape, unless the keys say otherwise."""
    document = {
        "name": "example",
        "sizes": {"M": 5, "N": 6},
        "inputs": {"X": ["M", "N"]},
        "outputs": {"Y": ["M", "N"]},
        "indices": {"i": "M", "j": "N"},
        "recurrences": "\n".join(equations),
        **keys,
    }
    document["mapping"] = {"space": list(document["indices"])[:1], "array": 2, **dict(mapping)}
    return system_from_document(document)


def refusal(action, *arguments, **options):
    with pytest.raises(CosmotronError) as caught:
        action(*arguments, **options)
    assert caught.value.position and caught.value.remedy
    return caught.value
