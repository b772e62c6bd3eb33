# Reads with a stride.
name: pooling
sizes: {N: 5, L: 2 * N, T: 2}
inputs: {X: [L]}
outputs: {Y: [N]}
indices: {i: N, k: T}
pad: {X: 0}
recurrences: |
  Y[i] = max(k, X[2*i + k])
mapping: {format: fp32, space: [i], array: [2]}
