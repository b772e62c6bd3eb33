# The new pivot row is read by the rows above it and below it.
name: gauss_jordan
sizes: {N: 5, R: 3}
inputs: {A: [N, N], B: [N, R]}
outputs: {X: [N, R]}
indices: {k: N, i: N, j: N, r: R}
test: {A: dominant}
recurrences: |
  a(0,i,j,r) = A[i,j]
  a(k,i,j,r) = a(k-1,i,j,r) / a(k-1,i,i,r)  if i == k - 1
  a(k,i,j,r) = a(k-1,i,j,r) - a(k-1,i,k-1,r) * a(k,k-1,j,r)
  old(0,i,j,r) = B[i,r]
  old(k,i,j,r) = b(k-1,i,j,r)
  b(k,i,j,r) = old(k,i,j,r) / a(k,k,k,0)  if i == k
  b(k,i,j,r) = old(k,i,j,r) - a(k,i,k,0) * b(k,k,j,r)
  X[i,r] = b(last,i,0,r)
mapping: {format: fp32, space: [k], array: [2]}
