# A = L L^T. a(i,j,k) is what is left of A after k columns of tiles.
name: cholesky
sizes: {N: 400}
inputs: {A: [N, N]}
outputs: {L: [N, N]}
indices: {i: N, j: N, k: N}
domain: k <= j <= i
test: {A: spd}
recurrences: |
  a(i,j,0) = A[i,j]
  a(i,j,k) = a(i,j,k-1) - l(i,k-1,k-1) @ l(j,k-1,k-1).T
  l(i,j,k) = potrf(a(i,j,k))  if i == k
  l(i,j,k) = trsm(l(k,k,k), a(i,j,k).T).T  if j == k
  L[i,j] = l(i,j,j)
