# A size is both taken whole and indexed, so it may be smaller than the array.
name: whole_and_tiled
sizes: {M: 7, N: 2}
inputs: {X: [M, N]}
outputs: {Y: [M, N]}
indices: {i: M, j: N}
recurrences: |
  Y[i,j] = X[i,j] - rowmax(X[i,:])
mapping: {format: fp32, space: [i], array: [2], tile: {M: 2}}
