# Reads outside the tensor.
name: padded_filter
sizes: {N: 8, T: 3}
inputs: {X: [N], W: [T]}
outputs: {Y: [N]}
indices: {i: N, k: T}
pad: {X: 0.5}
recurrences: |
  y(i,0) = W[0] * X[i-1]
  y(i,k) = y(i,k-1) + W[k] * X[i+k-1]
  Y[i] = y(i,last)
mapping: {format: fp32, space: [i], array: [2]}
