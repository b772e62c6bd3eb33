# A run-time size and a parameter as values.
name: layer_norm
sizes: {M: 5, N: 11}
inputs: {X: [M, N], G: [N], B: [N]}
outputs: {Y: [M, N]}
indices: {i: M, j: N}
params: {eps: 0.001}
recurrences: |
  mean(i,j) = sum(j, rowsum(X[i,j])) / N
  d(i,j) = X[i,j] - mean(i,j)
  Y[i,j] = d(i,j) / sqrt(sum(j, rowsum(d(i,j) * d(i,j))) / N + eps) * G[j] + B[j]
mapping: {format: fp32, space: [i], array: [2], tile: {M: 2, N: 3}}
