# The element operators that no other spec here uses.
name: operators
sizes: {M: 3, N: 5}
inputs: {X: [M, N]}
outputs: {Y: [M, N]}
indices: {i: M, j: N}
recurrences: |
  a(i,j) = ldexp(narrow(X[i,j]), ceil(X[i,j])) + exp2(-abs(X[i,j]))
  Y[i,j] = where(rows(i) == cols(j), a(i,j), (a(i,j) < X[i,j]) + (X[i,j] >= 0) * M)
mapping: {format: fp32, space: [i], array: [2], tile: {M: 2, N: 2}}
