# Values at the far edge read outside X, and no output needs them.
name: unneeded_edge
sizes: {M: 3, N: 6}
inputs: {X: [M, N]}
outputs: {Y: [M, N]}
indices: {i: M, j: N}
recurrences: |
  a(i,0) = X[i,0]
  a(i,j) = b(i,j-1) * 0.5
  b(i,j) = a(i,j) + X[i,j+1]
  Y[i,j] = a(i,j)
mapping: {format: fp32, space: [i], array: [2], tile: {M: 2}}
