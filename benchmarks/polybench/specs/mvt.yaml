# x1 := x1 + A y1 and x2 := x2 + A^T y2
name: mvt
sizes: {N: 400}
inputs: {A: [N, N], x1: [N], x2: [N], y1: [N], y2: [N]}
outputs: {x1_out: [N], x2_out: [N]}
indices: {i: N, j: N}
recurrences: |
  x1_out[i] = x1[i] + sum(j, y1[j] @ A[i,j].T)
  x2_out[j] = x2[j] + sum(i, y2[i] @ A[i,j])
