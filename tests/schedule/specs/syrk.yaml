# One triangle is computed and both are written.
name: syrk
sizes: {N: 7, K: 5}
inputs: {A: [N, K], D: [N, N]}
outputs: {C: [N, N]}
indices: {i: N, j: N, k: K}
domain: j <= i
params: {beta: 0.5}
recurrences: |
  c(i,j,0) = beta * D[i,j] + A[i,0] @ A[j,0].T
  c(i,j,k) = c(i,j,k-1) + A[i,k] @ A[j,k].T
  C[i,j] = c(i,j,last)
  C[j,i] = c(i,j,last).T
mapping: {format: fp32, space: [i], array: [2], tile: {N: 2, K: 2}}
