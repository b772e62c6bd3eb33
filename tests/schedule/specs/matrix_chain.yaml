# Each interval needs all shorter ones.
name: matrix_chain
sizes: {N: 5}
inputs: {W: [N, N]}
outputs: {C: [N, N]}
indices: {i: N, j: N, k: N}
domain: i <= k <= j
recurrences: |
  c(i,j,k) = W[i,j]  if k == i
  c(i,j,k) = min(c(i,j,k-1), c(i,k-1,k-1) + c(k,j,j))
  C[i,j] = c(i,j,j)
mapping: {format: fp32, space: [i], array: [2]}
