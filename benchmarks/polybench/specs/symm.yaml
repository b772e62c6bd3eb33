# C := alpha A B + beta C, where A is symmetric and only its lower triangle is stored.
name: symm
sizes: {M: 200, N: 240}
params: {alpha: 1.5, beta: 1.2}
inputs: {A: [M, M], B: [M, N], C: [M, N]}
outputs: {C_out: [M, N]}
indices: {i: M, j: N, k: M}
recurrences: |
  a(i,j,k) = A[i,k]  if k < i
  a(i,j,k) = A[k,i].T  if k > i
  a(i,j,k) = where(cols(k) <= rows(i), A[i,k], A[k,i].T)
  C_out[i,j] = alpha * sum(k, a(i,j,k) @ B[k,j]) + beta * C[i,j]
