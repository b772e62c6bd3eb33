# One tensor read at two places.
name: gram
sizes: {M: 7, K: 5}
inputs: {A: [M, K]}
outputs: {C: [M, M]}
indices: {i: M, j: M, k: K}
recurrences: |
  C[i,j] = sum(k, A[i,k] @ A[j,k].T)
mapping: {format: fp32, space: [i], array: [2], tile: {M: 2, K: 2}}
