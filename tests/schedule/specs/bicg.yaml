# Two outputs, summed along different indices.
name: bicg
sizes: {M: 7, N: 9}
inputs: {A: [M, N], P: [N], R: [M]}
outputs: {Q: [M], S: [N]}
indices: {i: M, j: N}
recurrences: |
  Q[i] = sum(j, P[j] @ A[i,j].T)
  S[j] = sum(i, R[i] @ A[i,j])
mapping: {format: fp32, space: [i], array: [2], tile: {M: 2, N: 2}}
