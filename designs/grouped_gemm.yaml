# Y = X @ W[g] for groups of rows, as in a mixture of experts.
# The groups follow one another in X and Y, and rows[g] may be 0.
name: grouped_gemm
sizes:
  G: 8
  T: 704
  N: 256
  K: 256
  M: rows[g]
inputs: {X: [T, K], W: [G, K, N], rows: [G]}
outputs: {Y: [T, N]}
for_each: {g: G}
views: |
  A[m < M, k < K] = X[sum_before(M) + m, k]
  B[k < K, n < N] = W[g, k, n]
  C[m < M, n < N] = Y[sum_before(M) + m, n]
indices: {i: M, j: N, k: K}
recurrences: |
  C[i,j] = sum(k, A[i,k] @ B[k,j])
mapping:
  format: fp16
  array: [4, 4]
  tile: {M: 8, N: 16, K: 16}
  style: weight-stationary
  styles:
    weight-stationary: {space: [k, j]}  # no PE is idle, however few rows a group has
    output-stationary: {space: [i, j]}
