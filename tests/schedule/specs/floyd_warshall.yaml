# Broadcasts from a coordinate that moves.
name: floyd_warshall
sizes: {N: 5}
inputs: {W: [N, N]}
outputs: {D: [N, N]}
indices: {i: N, j: N, k: N}
test: {W: positive}
recurrences: |
  d(i,j,0) = min(W[i,j], W[i,0] + W[0,j])
  d(i,j,k) = min(d(i,j,k-1), d(i,k,k-1) + d(k,j,k-1))
  D[i,j] = d(i,j,last)
mapping: {format: fp32, space: [i], array: [2]}
