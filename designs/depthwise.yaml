# A depthwise convolution: each channel has a filter of its own.
name: depthwise
sizes:
  H: 28
  W: 28
  C: 64
  R: 3
  S: 3
  Stride: 1
  Pad: 1
  P: (H + 2 * Pad - R) // Stride + 1
  Q: (W + 2 * Pad - S) // Stride + 1
inputs: {X: [H, W, C], F: [R, S, C]}
outputs: {Y: [P, Q, C]}
pad: {X: 0}
indices: {p: P, q: Q, c: C, r: R, s: S}
recurrences: |
  let x = X[element(Stride * p + r - Pad), element(Stride * q + s - Pad), c]
  Y[p,q,c] = sum(r, sum(s, x * F[r,s,c]))
mapping:
  format: fp16
  space: [p]
  array: [2]
  tile: {Q: 14, C: 32}
  lanes: 8
