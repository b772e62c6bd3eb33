# A computed value is read from the other end.
name: reverse
sizes: {N: 7}
inputs: {X: [N]}
outputs: {Y: [N]}
indices: {i: N}
recurrences: |
  s(0) = X[0]
  s(i) = s(i-1) + X[i]
  Y[i] = s(last - i)
mapping: {format: fp32, space: [i], array: [2]}
