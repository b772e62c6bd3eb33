# Layer normalization of rows that one tile holds, which takes one pass and less logic.
name: layer_norm
sizes: {M: 128, N: 384}
inputs: {X: [M, N], gain: [N], shift: [N]}
outputs: {Y: [M, N]}
indices: {i: M}
params: {eps: 1.0e-5}
recurrences: |
  let mean = rowsum(X[i,:]) / N
  let variance = rowsum(X[i,:] * X[i,:]) / N - mean * mean
  Y[i,:] = (X[i,:] - mean) * (1 / sqrt(variance + eps)) * gain[:] + shift[:]
