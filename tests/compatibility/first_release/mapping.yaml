mapping:
  space: [i]
  array: [2]
  tile: {M: 1, N: 1, K: 1}
  block: {i: 3, j: 6, k: 1}
  multipliers: 1
  lanes: 1
  buffers: 2
