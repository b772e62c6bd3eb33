# One index.
name: cumsum
sizes: {N: 9}
inputs: {X: [N]}
outputs: {Y: [N], Total: [1]}
indices: {i: N}
recurrences: |
  s(0) = X[0]
  s(i) = s(i-1) + X[i]
  Y[i] = s(i)
  Total[0] = s(last)
mapping: {format: fp32, space: [i], array: [2]}
