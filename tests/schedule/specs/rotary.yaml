# Rotary position embedding: each column is mixed with its partner.
name: rotary
sizes: {S: 5, Half: 3, D: 2 * Half}
inputs: {X: [S, D], Cos: [S, Half], Sin: [S, Half]}
outputs: {Y: [S, D]}
indices: {i: S, j: D}
recurrences: |
  Y[i,j] = X[i,j] * Cos[i, j // 2] + X[i, j + 1 - 2 * (j % 2)] * Sin[i, j // 2] * (2 * (j % 2) - 1)
mapping: {format: fp32, space: [j], array: [2], tile: {S: 2}}
