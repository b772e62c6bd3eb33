# Smith-Waterman local alignment with a linear gap cost: every score, and the best one.
# A and B hold one number for each symbol. Neighbours are single cells, so the tile stays 1.
name: smith_waterman
sizes: {M: 24, N: 32}
params: {match: 2, mismatch: -1, gap: 1}
inputs: {A: [M], B: [N]}
outputs: {H: [M, N], Best: [1]}
indices: {i: M, j: N}
recurrences: |
  s(i,j) = where(A[i] == B[j], match, mismatch)
  diagonal(i,j) = 0  if i == 0 or j == 0
  diagonal(i,j) = h(i-1,j-1)
  above(0,j) = 0
  above(i,j) = h(i-1,j)
  left(i,0) = 0
  left(i,j) = h(i,j-1)
  h(i,j) = max(0, diagonal(i,j) + s(i,j), max(above(i,j), left(i,j)) - gap)
  H[i,j] = h(i,j)
  Best[0] = max(i, max(j, h(i,j)))
mapping:
  format: fp16
  space: [i]
  array: [4]
