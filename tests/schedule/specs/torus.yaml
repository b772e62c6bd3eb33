# Cannon's algorithm as in a textbook: the shifts wrap around the whole matrix.
name: torus
sizes: {N: 7}
inputs: {A: [N, N], B: [N, N]}
outputs: {C: [N, N]}
indices: {i: N, j: N, k: N}
recurrences: |
  let T = last(k) + 1
  a(i,j,0) = A[i, (i + j) % T]
  b(i,j,0) = B[(i + j) % T, j]
  a(i,j,k) = a(i, (j + 1) % T, k-1)
  b(i,j,k) = b((i + 1) % T, j, k-1)
  C[i,j] = sum(k, a(i,j,k) @ b(i,j,k))
mapping: {format: fp32, space: [i, j], array: [2, 2], tile: {N: 2}}
