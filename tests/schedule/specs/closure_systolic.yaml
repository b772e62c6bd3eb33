# The pivot row moves outward, both up and down.
name: closure_systolic
sizes: {N: 5}
inputs: {W: [N, N]}
outputs: {D: [N, N]}
indices: {i: N, j: N, k: N}
recurrences: |
  old(i,j,0) = W[i,j]
  old(i,j,k) = d(i,j,k-1)
  row(i,j,k) = old(i,j,k)  if i == k
  row(i,j,k) = row(i-1,j,k)  if i > k
  row(i,j,k) = row(i+1,j,k)
  d(i,j,k) = max(old(i,j,k), min(old(i,k,k), row(i,j,k)))
  D[i,j] = d(i,j,last)
mapping: {format: fp32, space: [i], array: [2]}
