# Rows and columns are scaled in turn, several times.
name: sinkhorn
sizes: {T: 2, M: 4, N: 5}
inputs: {X: [M, N]}
outputs: {Y: [M, N]}
indices: {t: T, i: M, j: N}
test: {X: positive}
recurrences: |
  x(0,i,j) = X[i,j]
  x(t,i,j) = c(t-1,i,j)
  r(t,i,j) = x(t,i,j) / sum(j, rowsum(x(t,i,j)))
  c(t,i,j) = r(t,i,j) / sum(i, colsum(r(t,i,j)))
  Y[i,j] = c(last,i,j)
mapping: {format: fp32, space: [t], array: [2], tile: {M: 2, N: 2}}
