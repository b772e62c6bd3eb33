# C = A @ B by Cannon's algorithm: a skewed start, then shifts that wrap around the array.
# A rotation takes P tiles along K. Those left after the last whole rotation are not skewed.
name: cannon
sizes: {M: 256, N: 256, K: 256}
inputs: {A: [M, K], B: [K, N]}
outputs: {C: [M, N]}
indices: {i: M, j: N, k: K}
recurrences: |
  let P = max(array(i), array(j))
  let step = k % P
  let skewed = k - step + (i + j + k) % P
  let left_over = k - step + P - 1 > last(k)
  a(i,j,k) = A[i,k]  if left_over
  b(i,j,k) = B[k,j]  if left_over
  a(i,j,k) = A[i,skewed]  if step == 0
  b(i,j,k) = B[skewed,j]  if step == 0
  # From the next PE. Where the array is not square, a tile waits for some steps as it wraps.
  a(i,j,k) = a(i,j+1,k-1)  if (j + 1) % array(j) > 0 and j < last(j)
  b(i,j,k) = b(i+1,j,k-1)  if (i + 1) % array(i) > 0 and i < last(i)
  a(i,j,k) = a(i, j+1-array(j), k-1-P+array(j))  if (j + 1) % array(j) == 0 and step > P - array(j)
  b(i,j,k) = b(i+1-array(i), j, k-1-P+array(i))  if (i + 1) % array(i) == 0 and step > P - array(i)
  # Where no neighbour has had the tile.
  a(i,j,k) = A[i,skewed]
  b(i,j,k) = B[skewed,j]
  c(i,j,0) = a(i,j,0) @ b(i,j,0)
  c(i,j,k) = c(i,j,k-1) + a(i,j,k) @ b(i,j,k)
  C[i,j] = c(i,j,last)
mapping:
  format: fp16
  space: [i, j]
  array: [4, 4]
