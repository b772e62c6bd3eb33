# A convolution layer of a CNN, with any stride, dilation and padding. Channels come last.
name: conv_layer
sizes:
  H: 56
  W: 56
  C: 64
  K: 64
  R: 3
  S: 3
  Stride: 1
  Dilation: 1
  Pad: 1
  P: (H + 2 * Pad - Dilation * (R - 1) - 1) // Stride + 1
  Q: (W + 2 * Pad - Dilation * (S - 1) - 1) // Stride + 1
inputs: {X: [H, W, C], F: [R, S, C, K], bias: [K]}
outputs: {Y: [P, Q, K]}
pad: {X: 0}
indices: {p: P, q: Q, k: K, r: R, s: S, c: C}
recurrences: |
  let x = X[element(Stride * p + Dilation * r - Pad), element(Stride * q + Dilation * s - Pad), c]
  Y[p,q,k] = sum(r, sum(s, sum(c, x @ F[r,s,c,k]))) + bias[k]
mapping:
  format: fp16
  space: [p, k]
  array: [4, 2]
  tile: {Q: 7, K: 32, C: 32}
