# No arithmetic.
name: transpose
sizes: {M: 7, N: 8}
inputs: {A: [M, N]}
outputs: {B: [N, M]}
indices: {i: M, j: N}
recurrences: |
  B[j,i] = A[i,j].T
mapping: {format: fp32, space: [i], array: [2], tile: {M: 2, N: 3}}
