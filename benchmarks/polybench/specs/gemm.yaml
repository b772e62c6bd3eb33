# C := alpha A B + beta C
name: gemm
sizes: {NI: 200, NJ: 220, NK: 240}
params: {alpha: 1.5, beta: 1.2}
inputs: {A: [NI, NK], B: [NK, NJ], C: [NI, NJ]}
outputs: {C_out: [NI, NJ]}
indices: {i: NI, j: NJ, k: NK}
recurrences: |
  C_out[i,j] = alpha * sum(k, A[i,k] @ B[k,j]) + beta * C[i,j]
