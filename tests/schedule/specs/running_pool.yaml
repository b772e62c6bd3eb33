# Pooling by a running maximum.
name: running_pool
sizes: {N: 5, G: 3, L: N * G}
inputs: {X: [L]}
outputs: {Y: [N]}
indices: {i: L}
recurrences: |
  m(i) = X[i] if i % G == 0
  m(i) = max(m(i-1), X[i])
  Y[i // G] = m(i) if i % G == G - 1
mapping: {format: fp32, space: [i], array: [2]}
