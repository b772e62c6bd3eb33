# Passes over rows, inside passes over the matrix.
name: row_then_column
sizes: {M: 5, N: 7}
inputs: {X: [M, N]}
outputs: {Y: [M, N]}
indices: {i: M, j: N}
test: {X: positive}
recurrences: |
  r(i,j) = X[i,j] / sum(j, rowsum(X[i,j]))
  Y[i,j] = r(i,j) / sum(i, colsum(r(i,j)))
mapping: {format: fp32, space: [i], array: [2], tile: {M: 2, N: 2}}
