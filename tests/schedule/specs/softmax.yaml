# Three passes over each row.
name: softmax
sizes: {M: 7, N: 9}
inputs: {X: [M, N]}
outputs: {Y: [M, N]}
indices: {i: M, j: N}
recurrences: |
  m(i,0) = rowmax(X[i,0])
  m(i,j) = max(m(i,j-1), rowmax(X[i,j]))
  e(i,j) = exp(X[i,j] - m(i,last))
  s(i,0) = rowsum(e(i,0))
  s(i,j) = s(i,j-1) + rowsum(e(i,j))
  Y[i,j] = e(i,j) / s(i,last)
mapping: {format: fp32, space: [i], array: [2], tile: {M: 2, N: 2}}
