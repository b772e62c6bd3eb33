# q = A p and s = A^T r
name: bicg
sizes: {M: 390, N: 410}
inputs: {A: [N, M], p: [M], r: [N]}
outputs: {q: [N], s: [M]}
indices: {i: N, j: M}
recurrences: |
  q[i] = sum(j, p[j] @ A[i,j].T)
  s[j] = sum(i, r[i] @ A[i,j])
