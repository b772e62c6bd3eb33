# Solve U X = B for upper-triangular U. Each solved tile of X travels up the rows.
# trsm takes a lower triangle, so a diagonal tile is inverted through its transpose.
name: back_substitution
sizes: {N: 32, R: 16}
inputs: {U: [N, N], B: [N, R]}
outputs: {X: [N, R]}
indices: {r: R, i: N, k: N}
domain: k >= i
recurrences: |
  b(r,i,last) = B[i,r]
  b(r,i,k) = b(r,i,k+1) - U[i,k+1] @ x(r,i,k+1)
  x(r,i,k) = trsm(U[i,i].T, rows(i) == cols(i)).T @ b(r,i,k)  if k == i
  x(r,i,k) = x(r,i+1,k)
  X[i,r] = x(r,i,i)
mapping:
  format: fp32
  space: [i]
  array: [4]
  tile: {N: 4, R: 4}
