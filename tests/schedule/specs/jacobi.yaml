# Offsets in both directions.
name: jacobi
sizes: {T: 4, N: 7}
inputs: {X: [N]}
outputs: {Y: [N]}
indices: {t: T, i: N}
recurrences: |
  u(0,i) = X[i]
  u(t,i) = u(t-1,i)  if i == 0 or i == last(i)
  u(t,i) = (u(t-1,i-1) + u(t-1,i) + u(t-1,i+1)) / 3
  Y[i] = u(last,i)
mapping: {format: fp32, space: [t], array: [2]}
