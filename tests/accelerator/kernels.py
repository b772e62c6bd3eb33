"""Small kernels with fixed mappings, so that tests need no search."""

import yaml

from cosmotron.lang.load import system_from_document
from cosmotron.plan.kernel_set import KernelSet

LINEAR = """
name: linear
sizes: {M: 5, N: 7, K: 9}
inputs: {A: [M, K], B: [K, N], bias: [N]}
outputs: {C: [M, N]}
indices: {i: M, j: N, k: K}
recurrences: |
  C[i,j] = sum(k, A[i,k] @ B[k,j]) * 0.5 + bias[j]
mapping: {space: [i, j], array: [2, 1], tile: {M: 2, N: 4, K: 4}, multipliers: 4, group: 4}
"""
SCORES = """
name: scores
sizes: {H: 2, M: 5, N: 6, D: 4}
inputs: {Q: [H, M, D], K: [H, N, D]}
outputs: {S: [H, M, N]}
indices: {h: H, i: M, j: N}
params: {scale: 0.5}
recurrences: |
  s(h,i,j) = Q[h,i,:] @ K[h,j,:].T * scale
  S[h,i,j] = s(h,i,j) - max(j, rowmax(s(h,i,j)))
mapping: {space: [i], array: [1], tile: {M: 3, N: 5}, multipliers: 4, group: 4, limits: {N: 300}}
"""
CENTRE = """
name: centre
sizes: {M: 5, N: 7}
inputs: {X: [M, N]}
outputs: {Y: [M, N]}
indices: {i: M, j: N}
pad: {X: 3}
recurrences: |
  x(i,j) = X[i, j + element(-1)] * 2
  Y[i,j] = x(i,j) - sum(j, rowsum(x(i,j))) * 0.125 * 0.5
mapping: {space: [i], array: [1], tile: {M: 2, N: 8}, limits: {N: 400}}
"""
GATHER = """
name: gather
sizes: {T: 6, M: 4, N: 7}
inputs: {X: [T, N], order: [M]}
outputs: {Y: [M, N]}
views: |
  rows[m < M, n < N] = X[order[m], n]
indices: {i: M, j: N}
recurrences: |
  Y[i,j] = rows[i,j]
mapping: {space: [i], array: [1], tile: {M: 1, N: 4}}
"""
TWICE = """
name: twice
sizes: {M: 4, N: 16}
inputs: {X: [M, N]}
outputs: {Y: [M, N]}
indices: {i: M, j: N}
recurrences: |
  Y[i,j] = X[i,j] * 2
mapping: {space: [i], array: [1], tile: {M: 1, N: 8}}
"""
COMMON = {"share": "kernels", "bus": 64, "output_format": "fp16"}


def kernel(text, **mapping):
    document = yaml.safe_load(text)
    document["mapping"] |= COMMON | mapping
    return system_from_document(document)


def kernel_set(*texts, **mapping):
    systems = [kernel(text, **mapping) for text in texts]
    return KernelSet("several", {system.name: system for system in systems})
