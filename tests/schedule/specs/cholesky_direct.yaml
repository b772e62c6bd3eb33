# Finished tiles are read where they were made.
name: cholesky_direct
sizes: {N: 9}
inputs: {A: [N, N]}
outputs: {L: [N, N]}
indices: {i: N, j: N, k: N}
domain: k <= j <= i
recurrences: |
  a(i,j,0) = A[i,j]
  a(i,j,k) = a(i,j,k-1) - l(i,k-1,k-1) @ l(j,k-1,k-1).T
  l(i,j,k) = potrf(a(i,j,k))  if i == k
  l(i,j,k) = trsm(l(k,k,k), a(i,j,k).T).T  if j == k
  L[i,j] = l(i,j,j)
mapping: {format: fp32, space: [i], array: [2], tile: {N: 2}}
