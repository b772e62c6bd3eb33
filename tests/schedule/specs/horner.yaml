# A loop that runs downward.
name: horner
sizes: {N: 7, D: 5}
inputs: {X: [N], C: [D]}
outputs: {Y: [N]}
indices: {i: N, k: D}
recurrences: |
  p(i,last) = C[last] + 0 * X[i]
  p(i,k) = p(i,k+1) * X[i] + C[k]
  Y[i] = p(i,0)
mapping: {format: fp32, space: [i], array: [2], tile: {N: 2}}
