# A matrix times a vector.
name: matvec
sizes: {M: 9, N: 7}
inputs: {A: [M, N], X: [N]}
outputs: {Y: [M]}
indices: {i: M, j: N}
recurrences: |
  y(i,0) = X[0] @ A[i,0].T
  y(i,j) = y(i,j-1) + X[j] @ A[i,j].T
  Y[i] = y(i,last)
mapping: {format: fp32, space: [i], array: [2], tile: {M: 2, N: 2}}
