# A Walsh-Hadamard transform of constant geometry.
name: butterfly
sizes: {N: 8, L: 3, Half: N // 2}
inputs: {X: [N]}
outputs: {Y: [N]}
indices: {t: L, i: N}
recurrences: |
  x(0,i) = X[i // 2] + X[i // 2 + Half] * (1 - 2 * (i % 2))
  x(t,i) = x(t-1, i // 2) + x(t-1, i // 2 + Half) * (1 - 2 * (i % 2))
  Y[i] = x(last,i)
mapping: {format: fp32, space: [i], array: [4]}
