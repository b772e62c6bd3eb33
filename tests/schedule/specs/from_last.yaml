# Computed values are broadcast from the last row and the first column.
name: from_last
sizes: {M: 6, N: 7}
inputs: {X: [M, N]}
outputs: {Y: [M, N]}
indices: {i: M, j: N}
recurrences: |
  a(i,j) = X[i,j] * 2
  b(i,j) = a(last,j) - a(i,0)
  Y[i,j] = a(i,j) + b(i,j)
mapping: {format: fp32, space: [i], array: [2]}
