# A := A + u1 v1^T + u2 v2^T, then x := x + beta A^T y + z, then w := w + alpha A x
name: gemver
sizes: {N: 400}
params: {alpha: 1.5, beta: 1.2}
inputs: {A: [N, N], u1: [N], v1: [N], u2: [N], v2: [N], w: [N], x: [N], y: [N], z: [N]}
outputs: {A_out: [N, N], x_out: [N], w_out: [N]}
indices: {i: N, j: N}
recurrences: |
  a(i,j) = A[i,j] + u1[i].T @ v1[j] + u2[i].T @ v2[j]
  updated(i,j) = x[j] + beta * sum(i, y[i] @ a(i,j)) + z[j]
  A_out[i,j] = a(i,j)
  x_out[j] = updated(last,j)
  w_out[i] = w[i] + alpha * sum(j, updated(last,j) @ a(i,j).T)
