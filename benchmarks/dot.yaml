# One dot product of 16 terms and one addend a row, as a tensor core's smallest step.
name: dot
sizes: {N: 5000, K: 16}
inputs: {A: [N, K], B: [N, K], C: [N]}
outputs: {D: [N]}
indices: {n: N}
recurrences: |
  D[n] = C[n] + A[n,:] @ B[n,:].T
mapping: {space: [n], array: [1], multipliers: 16, formats: {C: fp32}}
