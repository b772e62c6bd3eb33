# FP16 activations by 4-bit weights, with a row of scales for each G weights of a column.
name: gemm_int4
sizes: {M: 256, N: 256, K: 256, G: 128, Groups: (K + G - 1) // G}
inputs: {A: [M, K], W: [K, N], scale: [Groups, N]}
outputs: {C: [M, N]}
indices: {i: M, j: N, k: K}
recurrences: |
  C[i,j] = sum(k, (A[i,k] @ W[k,j]) * scale[element(k // G), j])
mapping:
  format: fp16
  formats: {W: int4}
  space: [i, j]
  array: [4, 4]
  tile: {M: 16, N: 16, K: 32}
  multipliers: 16
