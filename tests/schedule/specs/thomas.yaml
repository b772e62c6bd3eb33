# A tridiagonal solve: forward, then backward.
name: thomas
sizes: {N: 7}
inputs: {A: [N], B: [N], C: [N], D: [N]}
outputs: {X: [N]}
indices: {i: N}
test: {A: uniform, B: positive, C: uniform}
recurrences: |
  w(0) = B[0] + 4
  w(i) = B[i] + 4 - A[i] * c(i-1)
  c(i) = C[i] / w(i)
  d(0) = D[0] / w(0)
  d(i) = (D[i] - A[i] * d(i-1)) / w(i)
  x(last) = d(last)
  x(i) = d(i) - c(i) * x(i+1)
  X[i] = x(i)
mapping: {format: fp32, space: [i], array: [2]}
