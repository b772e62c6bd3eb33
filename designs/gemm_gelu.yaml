# C = gelu(A @ B + bias), with no trip through memory between the product and its epilogue.
name: gemm_gelu
sizes: {M: 256, N: 256, K: 256}
inputs: {A: [M, K], B: [K, N], bias: [N]}
outputs: {C: [M, N]}
indices: {i: M, j: N, k: K}
recurrences: |
  C[i,j] = gelu(sum(k, A[i,k] @ B[k,j]) + bias[j])
mapping:
  format: fp16
  space: [i, j]
  array: [4, 4]
  tile: {M: 16, N: 16, K: 16}
  block: {i: 1, j: 1}  # few tiles are then left for the epilogue when the products end
