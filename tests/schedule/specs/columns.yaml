# Reductions along columns.
name: columns
sizes: {M: 8, N: 7}
inputs: {X: [M, N]}
outputs: {Mean: [N], Range: [N]}
indices: {i: M, j: N}
recurrences: |
  Mean[j] = sum(i, colsum(X[i,j])) / M
  Range[j] = max(i, colmax(X[i,j])) - min(i, colmin(X[i,j]))
mapping: {format: fp32, space: [i], array: [2], tile: {M: 3, N: 2}}
