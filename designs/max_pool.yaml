# The largest element in each window of an image, channel by channel.
name: max_pool
sizes:
  H: 112
  W: 112
  C: 64
  R: 3
  S: 3
  Stride: 2
  Pad: 1
  P: (H + 2 * Pad - R) // Stride + 1
  Q: (W + 2 * Pad - S) // Stride + 1
inputs: {X: [H, W, C]}
outputs: {Y: [P, Q, C]}
pad: {X: -inf}
indices: {p: P, q: Q, c: C, r: R, s: S}
recurrences: |
  Y[p,q,c] = max(r, max(s, X[element(Stride * p + r - Pad), element(Stride * q + s - Pad), c]))
mapping:
  format: fp16
  output_format: fp16
  space: [p]
  array: [1]
  tile: {Q: 14, C: 32}
  lanes: 16
