name: layer
sizes: {M: 6, N: 5, K: 7}
params: {gain: 0.5}
inputs: {A: [M, K], B: [K, N], bias: [N]}
outputs: {C: [M, N]}
indices: {i: M, j: N, k: K}
recurrences: |
  let y = sum(k, A[i,k] @ B[k,j])
  C[i,j] = relu(y * gain + bias[j])
mapping:
  tile: {M: 2, N: 2, K: 2}
  array: [1, 2]
  bus: 32
  formats: {bias: fp32}
  style: outputs
  styles:
    outputs: {space: [i, j]}
    weights: {space: [i, k]}
