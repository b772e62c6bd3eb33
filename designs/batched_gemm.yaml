# C[b] = A[b] @ B[b] for a batch of matrices, in one launch.
name: batched_gemm
sizes: {Batch: 16, M: 64, N: 64, K: 64}
inputs: {A: [Batch, M, K], B: [Batch, K, N]}
outputs: {C: [Batch, M, N]}
indices: {b: Batch, i: M, j: N, k: K}
recurrences: |
  C[b,i,j] = sum(k, A[b,i,k] @ B[b,k,j])
mapping:
  format: fp16
  space: [i, j]
  array: [4, 4]
  tile: {M: 16, N: 16, K: 16}
