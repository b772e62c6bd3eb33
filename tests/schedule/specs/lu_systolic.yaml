# LU without pivoting; pivots move from neighbour to neighbour.
name: lu_systolic
sizes: {N: 6}
inputs: {A: [N, N]}
outputs: {L: [N, N], U: [N, N]}
indices: {i: N, j: N, k: N}
domain: k <= i and k <= j
test: {A: dominant}
recurrences: |
  a(i,j,0) = A[i,j]
  a(i,j,k) = a(i,j,k-1) - l(i,j,k-1) * u(i,j,k-1)
  u(i,j,k) = a(i,j,k)  if i == k
  u(i,j,k) = u(i-1,j,k)
  l(i,j,k) = a(i,j,k) / u(i,j,k)  if j == k
  l(i,j,k) = l(i,j-1,k)
  L[i,j] = l(i,j,j)  if j <= i
  U[i,j] = u(i,j,i)  if i <= j
mapping: {format: fp32, space: [i], array: [2]}
