# The most nested pairs in each stretch i to j of an RNA sequence. Bases are 0 to 3, and pair if they
# add up to 3 and are not neighbours. best(i,j,k) pairs i with j, or splits the stretch before k or earlier.
name: nussinov
sizes: {N: 500}
inputs: {seq: [N]}
outputs: {table: [N, N]}
indices: {i: N, j: N, k: N}
domain: i <= k <= j
test: {seq: integers}
recurrences: |
  best(i,j,i) = 0  if j <= i + 1
  best(i,j,i) = best(i+1,j-1,j-1) + (seq[i] + seq[j] == 3)
  best(i,j,k) = max(best(i,j,k-1), best(i,k-1,k-1) + best(k,j,j))
  table[i,j] = best(i,j,j)
