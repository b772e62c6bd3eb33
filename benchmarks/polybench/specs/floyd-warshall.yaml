# All shortest paths. d(i,j,k) is the shortest from i to j by way of the nodes up to k.
name: floyd_warshall
sizes: {N: 500}
inputs: {length: [N, N]}
outputs: {shortest: [N, N]}
indices: {i: N, j: N, k: N}
test: {length: positive}
recurrences: |
  d(i,j,0) = min(length[i,j], length[i,0] + length[0,j])
  d(i,j,k) = min(d(i,j,k-1), d(i,k,k-1) + d(k,j,k-1))
  shortest[i,j] = d(i,j,last)
