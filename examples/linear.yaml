# A linear layer with its bias and a residual connection.
name: linear
sizes: {M: 64, N: 64, K: 64}
inputs: {A: [M, K], B: [K, N], bias: [N], residual: [M, N]}
outputs: {C: [M, N]}
indices: {i: M, j: N, k: K}
recurrences: |
  C[i,j] = sum(k, A[i,k] @ B[k,j]) + bias[j] + residual[i,j]
