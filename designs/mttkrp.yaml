# MTTKRP, the kernel of CP tensor decomposition: Y[i,r] is the sum of X[i,j,k] B[j,r] C[k,r].
name: mttkrp
sizes: {I: 8, J: 16, K: 16, R: 8}
inputs: {X: [I, J, K], B: [J, R], C: [K, R]}
outputs: {Y: [I, R]}
indices: {i: I, r: R, j: J, k: K}
recurrences: |
  Y[i,r] = sum(j, colsum(B[j,r] * sum(k, X[i,j,k] @ C[k,r])))
mapping:
  format: fp16
  space: [i, r]
  array: [2, 2]
  tile: {J: 4, K: 8, R: 4}
