# A circular convolution.
name: circular
sizes: {N: 7, T: 3}
inputs: {X: [N], W: [T]}
outputs: {Y: [N]}
indices: {i: N, k: T}
recurrences: |
  Y[i] = sum(k, W[k] * X[(i - k) % N])
mapping: {format: fp32, space: [k], array: [2]}
