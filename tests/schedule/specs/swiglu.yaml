# A gated feed-forward layer with a residual.
name: swiglu
sizes: {M: 5, D: 4, F: 7}
params: {scale: 0.5}
inputs: {X: [M, D], Wg: [D, F], Wu: [D, F], Wd: [F, D]}
outputs: {Y: [M, D]}
indices: {i: M, j: F}
recurrences: |
  Y[i,:] = X[i,:] + scale * sum(j, (silu(X[i,:] @ Wg[:,j]) * (X[i,:] @ Wu[:,j])) @ Wd[j,:])
mapping: {format: fp32, space: [i], array: [2], tile: {M: 2, F: 2}}
