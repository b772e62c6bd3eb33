# Convolution with one flat index over the filter.
name: im2col
sizes: {H: 6, W: 7, R: 2, S: 3, T: R * S, P: H - R + 1, Q: W - S + 1}
inputs: {X: [H, W], F: [T]}
outputs: {Y: [P, Q]}
indices: {i: P, j: Q, k: T}
recurrences: |
  Y[i,j] = sum(k, F[k] * X[i + element(k // S), j + element(k % S)])
mapping: {format: fp32, space: [i, j], array: [2, 2], tile: {P: 2, Q: 2}}
