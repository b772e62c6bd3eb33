# Solved tiles are read on the diagonal.
name: trsm_direct
sizes: {N: 9, R: 5}
inputs: {L: [N, N], B: [N, R]}
outputs: {X: [N, R]}
indices: {r: R, i: N, k: N}
domain: k <= i
recurrences: |
  b(r,i,0) = B[i,r]
  b(r,i,k) = b(r,i,k-1) - L[i,k-1] @ x(r,k-1,k-1)
  x(r,i,k) = trsm(L[i,i], b(r,i,k))  if k == i
  X[i,r] = x(r,i,i)
mapping: {format: fp32, space: [r], array: [2], tile: {N: 2, R: 2}}
