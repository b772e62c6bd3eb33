# A 2-D convolution: Y[y,x] is the sum of F[r,s] X[y + r, x + s], wherever F lies inside X.
name: conv2d
sizes: {H: 18, W: 18, R: 3, S: 3, P: H - R + 1, Q: W - S + 1}
inputs: {X: [H, W], F: [R, S]}
outputs: {Y: [P, Q]}
indices: {i: P, j: Q, r: R, s: S}
recurrences: |
  Y[i,j] = sum(r, sum(s, F[r,s] * X[i + element(r), j + element(s)]))
mapping:
  format: fp16
  space: [i, j]
  array: [2, 2]
  tile: {P: 4, Q: 4}
