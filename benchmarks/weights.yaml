# A row of activations times narrow weights, each used once, so memory sets the pace.
name: weights
sizes: {M: 1, N: 4096, K: 4096}
inputs: {A: [M, K], W: [K, N]}
outputs: {C: [M, N]}
indices: {i: M, j: N, k: K}
recurrences: |
  C[i,j] = sum(k, A[i,k] @ W[k,j])
mapping: {format: fp16, space: [j], array: [4], tile: {M: 1, N: 128, K: 32}}
