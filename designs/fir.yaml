# A FIR filter: Y[n] is the sum of W[k] X[n + k], wherever all the taps lie inside X.
name: fir
sizes: {L: 79, T: 16, N: L - T + 1}
inputs: {X: [L], W: [T]}
outputs: {Y: [N]}
indices: {i: N, k: T}
recurrences: |
  Y[i] = sum(k, W[k] @ X[i + element(k)])
mapping:
  format: fp16
  array: [4]
  tile: {N: 4}
  style: output-stationary
  styles:
    output-stationary: {space: [i]}
    weight-stationary: {space: [k]}
