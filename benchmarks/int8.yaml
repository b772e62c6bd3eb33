# A product as anyone would write it. The mapping gives its size, and leaves the rest to the compiler.
name: int8_gemm
sizes: {M: 512, N: 512, K: 512}
inputs: {A: [M, K], B: [K, N]}
outputs: {C: [M, N]}
indices: {i: M, j: N, k: K}
recurrences: |
  C[i,j] = sum(k, A[i,k] @ B[k,j])
mapping:
  format: int8
  space: [i, j]
  array: [1, 2]
  tile: {M: 32, N: 32, K: 32}
  multipliers: 512
