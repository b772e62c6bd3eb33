# A triangular matrix times a full one.
name: trmm
sizes: {N: 7, R: 5}
inputs: {L: [N, N], B: [N, R]}
outputs: {C: [N, R]}
indices: {i: N, j: R, k: N}
domain: k <= i
recurrences: |
  l(i,j,k) = where(cols(k) <= rows(i), L[i,k], 0)
  c(i,j,0) = l(i,j,0) @ B[0,j]
  c(i,j,k) = c(i,j,k-1) + l(i,j,k) @ B[k,j]
  C[i,j] = c(i,j,i)
mapping: {format: fp32, space: [i], array: [2], tile: {N: 2, R: 2}}
