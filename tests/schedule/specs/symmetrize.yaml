# A computed tile is read across the diagonal.
name: symmetrize
sizes: {N: 7}
inputs: {A: [N, N]}
outputs: {S: [N, N]}
indices: {i: N, j: N}
recurrences: |
  a(i,j) = abs(A[i,j])
  S[i,j] = a(i,j) + a(j,i).T
mapping: {format: fp32, space: [i], array: [2], tile: {N: 2}}
