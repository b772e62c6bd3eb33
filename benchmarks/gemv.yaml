# A matrix times a vector. Each element of A is used once, so memory sets the pace.
name: gemv
sizes: {M: 4096, N: 4096}
inputs: {A: [M, N], X: [N]}
outputs: {Y: [M]}
indices: {i: M, j: N}
recurrences: |
  Y[i] = sum(j, X[j] @ A[i,j].T)
mapping: {format: fp16, space: [i], array: [4], tile: {M: 16, N: 128}}
