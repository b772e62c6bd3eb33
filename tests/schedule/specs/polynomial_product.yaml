# An output that is longer than either input.
name: polynomial_product
sizes: {M: 5, K: 4, N: M + K - 1}
inputs: {A: [M], B: [K]}
outputs: {C: [N]}
indices: {i: N, k: K}
domain: 0 <= i - k < M
recurrences: |
  c(i,k) = A[i-k] * B[k]  if k == 0 or i - k == M - 1
  c(i,k) = c(i,k-1) + A[i-k] * B[k]
  C[i] = c(i,i)  if i < K
  C[i] = c(i,last)
mapping: {format: fp32, space: [i], array: [2]}
