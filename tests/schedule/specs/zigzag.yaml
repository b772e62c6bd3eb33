# Reads that only a wavefront puts in order, and a variable that runs behind another.
name: zigzag
sizes: {M: 7, N: 8}
inputs: {X: [M, N]}
outputs: {Y: [M, N]}
indices: {i: M, j: N}
recurrences: |
  a(i,j) = b(i+2,j-2) - a(i-2,j+1)  if 2 <= i < last(i) - 1 and 2 <= j < last(j)
  a(i,j) = X[i,j]
  b(i,j) = 0.5 * a(i-1,j) + X[i,j]  if i > 0
  b(i,j) = X[i,j]
  Y[i,j] = a(i,j) + b(i,j)
mapping: {format: fp32, space: [i], array: [2]}
