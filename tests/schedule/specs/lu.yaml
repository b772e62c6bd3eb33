# LU without pivoting; pivots are read where they lie.
name: lu
sizes: {N: 6}
inputs: {A: [N, N]}
outputs: {L: [N, N], U: [N, N]}
indices: {i: N, j: N, k: N}
domain: k <= i and k <= j
test: {A: dominant}
recurrences: |
  a(i,j,0) = A[i,j]
  a(i,j,k) = a(i,j,k-1) - l(i,k-1,k-1) * a(k-1,j,k-1)
  l(i,j,k) = a(i,j,k) / a(k,k,k)  if j == k
  L[i,j] = l(i,j,j)  if j <= i
  U[i,j] = a(i,j,i)  if i <= j
mapping: {format: fp32, space: [i], array: [2]}
