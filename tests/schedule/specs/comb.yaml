# An offset that is set at run time, and sizes in subscripts.
name: comb
sizes: {N: 9}
inputs: {X: [N]}
outputs: {Y: [N]}
indices: {i: N}
params: {D: 2}
recurrences: |
  y(i) = X[i] + 0.5 * y(i-D)  if 1 <= D <= i
  y(i) = X[N-1-i]
  Y[i] = y(i) - y(N-1)  if i < N // 2 or i == N - 1
mapping: {format: fp32, space: [i], array: [2]}
