# A prefix sum and a suffix maximum, combined.
name: scans
sizes: {M: 5, N: 7}
inputs: {X: [M, N]}
outputs: {P: [M, N], Y: [M, N]}
indices: {i: M, j: N}
recurrences: |
  p(i,0) = X[i,0]
  p(i,j) = p(i,j-1) + X[i,j]
  s(i,last) = X[i,last]
  s(i,j) = max(s(i,j+1), X[i,j])
  P[i,j] = p(i,j)
  Y[i,j] = s(i,j) - p(i,j)
mapping: {format: fp32, space: [i], array: [2], tile: {M: 2}}
