# No value flows.
name: outer
sizes: {M: 7, N: 8}
inputs: {U: [M], V: [N]}
outputs: {C: [M, N]}
indices: {i: M, j: N}
recurrences: |
  C[i,j] = U[i].T * V[j]
mapping: {format: fp32, space: [i], array: [2], tile: {M: 2, N: 3}}
