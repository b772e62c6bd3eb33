# A parameter chooses between two products.
name: exclusive_products
sizes: {M: 128, N: 128, K: 128}
params: {mode: 0}
inputs: {A: [M, K], B: [K, N], Bt: [N, K]}
outputs: {C: [M, N]}
indices: {i: M, j: N, k: K}
recurrences: |
  C[i,j] = sum(k, A[i,k] @ B[k,j])  if mode == 0
  C[i,j] = sum(k, A[i,k] @ Bt[j,k].T)
