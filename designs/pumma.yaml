# C = A @ B by PUMMA: A is broadcast along the rows, and B shifts around the columns.
# A rotation takes P tiles along K. Those left after the last whole rotation are not skewed.
name: pumma
sizes: {M: 256, N: 256, K: 256}
inputs: {A: [M, K], B: [K, N]}
outputs: {C: [M, N]}
indices: {i: M, j: N, k: K}
recurrences: |
  let P = array(i)
  let step = k % P
  let skewed = k - step + (i + k) % P
  let left_over = k - step + P - 1 > last(k)
  a(i,j,k) = A[i,k]  if left_over
  b(i,j,k) = B[k,j]  if left_over
  a(i,0,k) = A[i,skewed]
  a(i,j,k) = a(i,0,k)
  b(i,j,k) = B[skewed,j]  if step == 0
  b(i,j,k) = b(i+1-P,j,k-1)  if (i + 1) % P == 0
  b(i,j,k) = b(i+1,j,k-1)  if i < last(i)
  b(i,j,k) = B[skewed,j]  # at a ragged edge, which has no neighbour
  c(i,j,0) = a(i,j,0) @ b(i,j,0)
  c(i,j,k) = c(i,j,k-1) + a(i,j,k) @ b(i,j,k)
  C[i,j] = c(i,j,last)
mapping:
  format: fp16
  space: [i, j]
  array: [4, 4]
