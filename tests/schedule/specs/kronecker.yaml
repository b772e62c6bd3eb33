# The Kronecker product.
name: kronecker
sizes: {M: 3, N: 2, P: 2, Q: 3, R: M * P, S: N * Q}
inputs: {A: [M, N], B: [P, Q]}
outputs: {C: [R, S]}
indices: {i: R, j: S}
recurrences: |
  C[i,j] = A[i // P, j // Q] * B[i % P, j % Q]
mapping: {format: fp32, space: [i, j], array: [2, 2]}
