# Solves L x = b for lower-triangular L.
name: trisolv
sizes: {N: 400}
inputs: {L: [N, N], b: [N]}
outputs: {x: [N]}
indices: {i: N, k: N}
domain: k <= i
test: {L: lower}
recurrences: |
  rest(i,0) = b[i]
  rest(i,k) = rest(i,k-1) - x(k-1,k-1) @ L[i,k-1].T
  x(i,i) = trsm(L[i,i], rest(i,i).T).T
  x[i] = x(i,i)
