# A tensor times a matrix along its middle axis, as in a Tucker decomposition.
name: mode_product
sizes: {I: 30, J: 70, K: 90, R: 24}
inputs: {X: [I, J, K], U: [J, R]}
outputs: {Y: [I, R, K]}
indices: {i: I, r: R, k: K, j: J}
recurrences: |
  Y[i,r,k] = sum(j, U[j,r].T @ X[i,j,k])
