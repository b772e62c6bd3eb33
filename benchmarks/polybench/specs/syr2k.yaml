# C := alpha (A B^T + B A^T) + beta C in the lower triangle. The upper one keeps its values.
name: syr2k
sizes: {M: 200, N: 240}
params: {alpha: 1.5, beta: 1.2}
inputs: {A: [N, M], B: [N, M], C: [N, N]}
outputs: {C_out: [N, N]}
indices: {i: N, j: N, k: M}
recurrences: |
  let updated = alpha * sum(k, A[i,k] @ B[j,k].T + B[i,k] @ A[j,k].T) + beta * C[i,j]
  C_out[i,j] = where(cols(j) <= rows(i), updated, C[i,j])  if j <= i
  C_out[i,j] = C[i,j]
