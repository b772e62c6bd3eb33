# A five-point stencil.
name: heat
sizes: {T: 3, M: 5, N: 4}
inputs: {X: [M, N]}
outputs: {Y: [M, N]}
indices: {t: T, i: M, j: N}
recurrences: |
  u(0,i,j) = X[i,j]
  u(t,i,j) = (u(t-1,i-1,j) + u(t-1,i+1,j) + u(t-1,i,j-1) + u(t-1,i,j+1)) / 4  if 0 < i < last(i) and 0 < j < last(j)
  u(t,i,j) = u(t-1,i,j)
  Y[i,j] = u(last,i,j)
mapping: {format: fp32, space: [t], array: [2]}
