# The whole matrix is reduced before any of it is written.
name: normalize
sizes: {M: 5, N: 7}
inputs: {X: [M, N]}
outputs: {Y: [M, N]}
indices: {i: M, j: N}
recurrences: |
  Y[i,j] = X[i,j] / sqrt(sum(i, sum(j, colsum(rowsum(X[i,j] * X[i,j])))))
mapping: {format: fp32, space: [i], array: [2], tile: {M: 2, N: 2}}
