# A = Q R by modified Gram-Schmidt. a(k,j,i) is column j without its parts along the first k of Q.
name: gramschmidt
sizes: {M: 200, N: 240}
inputs: {A: [M, N]}
outputs: {Q: [M, N], R: [N, N]}
indices: {k: N, j: N, i: M}
domain: k <= j
recurrences: |
  a(0,j,i) = A[i,j]
  a(k,j,i) = a(k-1,j,i) - q(k-1,k-1,i) * r(k-1,j,last)
  norm(k,j,i) = sqrt(sum(i, colsum(a(k,j,i) ** 2)))
  q(k,j,i) = a(k,j,i) / norm(k,j,last)
  r(k,j,i) = sum(i, q(k,k,i).T @ a(k,j,i))
  Q[i,k] = q(k,k,i)
  R[k,j] = r(k,j,last)
