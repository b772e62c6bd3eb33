# A product as anyone would write it.
name: product
sizes: {M: 512, N: 512, K: 512}
inputs: {A: [M, K], B: [K, N]}
outputs: {C: [M, N]}
indices: {i: M, j: N, k: K}
recurrences: |
  C[i,j] = sum(k, A[i,k] @ B[k,j])
