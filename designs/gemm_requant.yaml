# A quantized layer from int8 to int8, with an INT32 bias and a scale for each channel.
# A zero point of A is cheapest in the bias: subtract it times the sum of each column of B.
name: gemm_requant
sizes: {M: 256, N: 256, K: 256}
params: {zero_point: 0}
inputs: {A: [M, K], B: [K, N], bias: [N], scale: [N]}
outputs: {C: [M, N]}
indices: {i: M, j: N, k: K}
test: {scale: scales}
recurrences: |
  C[i,j] = int8((sum(k, A[i,k] @ B[k,j]) + bias[j]) * scale[j] + zero_point)
mapping:
  format: int8
  formats: {bias: int32, scale: fp32, C: int8}
  space: [i, j]
  array: [2, 2]
  tile: {M: 32, N: 32, K: 32}
  multipliers: 256
