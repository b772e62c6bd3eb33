# A product with a block-diagonal matrix.
name: block_diagonal
sizes: {N: 11, R: 3, G: 3}
domain: i // G == k // G
inputs: {A: [N, N], X: [N, R]}
outputs: {Y: [N, R]}
indices: {i: N, k: N}
recurrences: |
  Y[i,:] = sum(k, A[i,k] @ X[k,:])
mapping: {format: fp32, space: [i], array: [2]}
