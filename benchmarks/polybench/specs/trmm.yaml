# B := alpha A^T B, where A is lower triangular with ones on its diagonal, which are not stored.
name: trmm
sizes: {M: 200, N: 240}
params: {alpha: 1.5}
inputs: {A: [M, M], B: [M, N]}
outputs: {B_out: [M, N]}
indices: {i: M, j: N, k: M}
domain: k >= i
recurrences: |
  a(i,j,k) = A[k,i]  if k > i
  a(i,j,k) = where(rows(k) > cols(i), A[k,i], rows(k) == cols(i))
  B_out[i,j] = alpha * sum(k, a(i,j,k).T @ B[k,j])
