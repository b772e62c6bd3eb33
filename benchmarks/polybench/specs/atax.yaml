# y = A^T (A x). Both products use the same rows of A, which is so read once.
name: atax
sizes: {M: 390, N: 410}
inputs: {A: [M, N], x: [N]}
outputs: {y: [N]}
indices: {i: M}
recurrences: |
  y[:] = sum(i, (x[:] @ A[i,:].T) @ A[i,:])
