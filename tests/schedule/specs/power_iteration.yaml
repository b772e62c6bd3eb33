# Each step needs the whole vector of the step before.
name: power_iteration
sizes: {T: 3, N: 5}
inputs: {A: [N, N], X: [N]}
outputs: {Y: [N]}
indices: {t: T, i: N, j: N}
recurrences: |
  x(0,i,j) = X[j]
  x(t,i,j) = y(t-1,j,last)
  y(t,i,0) = x(t,i,0) @ A[i,0].T
  y(t,i,j) = y(t,i,j-1) + x(t,i,j) @ A[i,j].T
  Y[i] = y(last,i,last)
mapping: {format: fp32, space: [t], array: [2], tile: {N: 2}}
