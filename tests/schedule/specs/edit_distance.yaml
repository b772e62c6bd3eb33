# A wavefront, with indices as values.
name: edit_distance
sizes: {M: 6, N: 7}
inputs: {A: [M], B: [N]}
outputs: {D: [1]}
indices: {i: M, j: N}
test: {A: integers, B: integers}
recurrences: |
  up(0,j) = j + 1
  up(i,j) = d(i-1,j)
  left(i,0) = i + 1
  left(i,j) = d(i,j-1)
  diagonal(0,j) = j
  diagonal(i,0) = i
  diagonal(i,j) = d(i-1,j-1)
  d(i,j) = min(min(up(i,j), left(i,j)) + 1, diagonal(i,j) + (A[i] != B[j]))
  D[0] = d(last,last)
mapping: {format: fp32, space: [i], array: [2]}
