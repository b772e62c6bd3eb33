# A linear layer with a low-rank update: a large product, a small one, and one for each row of tiles.
name: low_rank_adapter
sizes: {M: 512, N: 1024, D: 128, R: 16}
inputs: {X: [M, D], W: [D, N], A: [D, R], B: [R, N]}
outputs: {Y: [M, N]}
indices: {i: M, j: N}
recurrences: |
  t(i,0) = X[i,:] @ A[:,:]
  t(i,j) = t(i,j-1)
  Y[i,j] = X[i,:] @ W[:,j] + t(i,j) @ B[:,j]
