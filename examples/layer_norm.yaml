# Layer normalization of each row, from its sum and its sum of squares.
name: layer_norm
sizes: {M: 128, N: 384}
inputs: {X: [M, N], gain: [N], shift: [N]}
outputs: {Y: [M, N]}
indices: {i: M, j: N}
params: {eps: 1.0e-5}
recurrences: |
  let mean = sum(j, rowsum(X[i,j])) / N
  let variance = sum(j, rowsum(X[i,j] * X[i,j])) / N - mean * mean
  Y[i,j] = (X[i,j] - mean) * (1 / sqrt(variance + eps)) * gain[j] + shift[j]
