# Dynamic time warping in a band of run-time width.
name: banded_dtw
sizes: {N: 7}
inputs: {A: [N], B: [N]}
outputs: {D: [N, N]}
indices: {i: N, j: N}
params: {W: 2}
recurrences: |
  c(i,j) = abs(A[i] - B[j])
  d(0,0) = c(0,0)
  d(i,j) = inf  if i - j > W or j - i > W
  d(0,j) = c(0,j) + d(0,j-1)
  d(i,0) = c(i,0) + d(i-1,0)
  d(i,j) = c(i,j) + min(d(i-1,j-1), min(d(i-1,j), d(i,j-1)))
  D[i,j] = d(i,j)  if i - j <= W and j - i <= W
mapping: {format: fp32, space: [i], array: [2]}
