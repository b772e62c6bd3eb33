# The second product needs the end of the first.
name: atax
sizes: {M: 7, N: 9}
inputs: {A: [M, N], X: [N]}
outputs: {Y: [N]}
indices: {i: M, j: N}
recurrences: |
  t(i,0) = X[0] @ A[i,0].T
  t(i,j) = t(i,j-1) + X[j] @ A[i,j].T
  y(0,j) = t(0,last) @ A[0,j]
  y(i,j) = y(i-1,j) + t(i,last) @ A[i,j]
  Y[j] = y(last,j)
mapping: {format: fp32, space: [i], array: [2], tile: {M: 2, N: 2}}
