# y = alpha A x + beta B x
name: gesummv
sizes: {N: 250}
params: {alpha: 1.5, beta: 1.2}
inputs: {A: [N, N], B: [N, N], x: [N]}
outputs: {y: [N]}
indices: {i: N, j: N}
recurrences: |
  y[i] = alpha * sum(j, x[j] @ A[i,j].T) + beta * sum(j, x[j] @ B[i,j].T)
