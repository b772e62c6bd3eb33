# The covariance of N variables over M samples: the means first, then a product of what is left.
name: covariance
sizes: {M: 24, N: 12}
inputs: {X: [M, N]}
outputs: {C: [N, N]}
indices: {i: N, j: N, k: M}
recurrences: |
  left(i,j,k) = X[k,i] - sum(k, colsum(X[k,i])) / M
  right(i,j,k) = X[k,j] - sum(k, colsum(X[k,j])) / M
  C[i,j] = sum(k, left(i,j,k).T @ right(i,j,k)) / M
mapping: {format: fp32, space: [i], array: [2], tile: {M: 4, N: 4}}
