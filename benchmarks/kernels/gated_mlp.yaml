# A feed-forward layer with a gate: three products, two of them side by side.
name: gated_mlp
sizes: {M: 512, F: 512, D: 64}
inputs: {X: [M, D], Wg: [F, D], Wu: [F, D], Wd: [F, D]}
outputs: {Y: [M, D]}
indices: {i: M, j: F}
recurrences: |
  h(i,j) = max(X[i,:] @ Wg[j,:].T, 0) * (X[i,:] @ Wu[j,:].T)
  Y[i,:] = sum(j, h(i,j) @ Wd[j,:])
