# Each row needs the whole row before it, and the result needs the last row.
name: nested_passes
sizes: {M: 5, N: 6}
inputs: {X: [M, N]}
outputs: {Y: [M, N]}
indices: {i: M, j: N}
recurrences: |
  x(0,j) = X[0,j]
  x(i,j) = X[i,j] + y(i-1,j)
  s(i,0) = x(i,0)
  s(i,j) = s(i,j-1) + x(i,j)
  y(i,j) = x(i,j) - s(i,last) / N
  Y[i,j] = y(i,j) - y(last,j)
mapping: {format: fp32, space: [i], array: [2]}
