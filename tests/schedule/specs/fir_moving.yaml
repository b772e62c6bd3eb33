# Samples move diagonally and enter at two edges.
name: fir_moving
sizes: {N: 8, T: 4}
inputs: {X: [N], W: [T]}
outputs: {Y: [N]}
indices: {i: N, k: T}
recurrences: |
  x(i,0) = X[i]
  x(0,k) = 0
  x(i,k) = x(i-1,k-1)
  w(0,k) = W[k]
  w(i,k) = w(i-1,k)
  y(i,0) = w(i,0) * x(i,0)
  y(i,k) = y(i,k-1) + w(i,k) * x(i,k)
  Y[i] = y(i,last)
mapping: {format: fp32, space: [i], array: [2]}
