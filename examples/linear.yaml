# A linear layer with its bias and a residual connection.
name: linear
sizes: {M: 64, N: 64, K: 64}
inputs: {A: [M, K], B: [K, N], bias: [N], residual: [M, N]}
outputs: {C: [M, N]}
indices: {i: M, j: N, k: K}
recurrences: |
  C[i,j] = sum(k, A[i,k] @ B[k,j]) + bias[j] + residual[i,j]
mapping:
  format: fp16
  formats: {bias: fp32, residual: fp32}
  space: [i, j]
  array: [2, 2]
  tile: {M: 8, N: 16, K: 16}
