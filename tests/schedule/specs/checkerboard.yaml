# Conditions with // and or.
name: checkerboard
sizes: {M: 7, N: 8}
inputs: {X: [M, N]}
outputs: {Y: [M, N]}
indices: {i: M, j: N}
recurrences: |
  s(i,j) = X[i,j]  if j == 0 or j // 3 * 3 == j
  s(i,j) = s(i,j-1) - X[i,j]  if (i + j) // 2 * 2 == i + j
  s(i,j) = s(i,j-1) + X[i,j]
  Y[i,j] = s(i,j)  if not i == 2
mapping: {format: fp32, space: [i], array: [2]}
