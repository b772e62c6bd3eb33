# Modified Gram-Schmidt: a norm, dot products, then an update, for each vector.
name: gram_schmidt
sizes: {N: 4, M: 5}
inputs: {A: [N, M]}
outputs: {Q: [N, M]}
indices: {k: N, j: N, i: M}
domain: k <= j
recurrences: |
  a(0,j,i) = A[j,i]
  a(k,j,i) = a(k-1,j,i) - r(k-1,j,last) * q(k-1,k-1,i)
  n(k,j,0) = rowsum(a(k,j,0) * a(k,j,0))
  n(k,j,i) = n(k,j,i-1) + rowsum(a(k,j,i) * a(k,j,i))
  q(k,j,i) = a(k,j,i) / sqrt(n(k,j,last) + 0.01)
  r(k,j,0) = rowsum(q(k,k,0) * a(k,j,0))
  r(k,j,i) = r(k,j,i-1) + rowsum(q(k,k,i) * a(k,j,i))
  Q[k,i] = q(k,k,i)
mapping: {format: fp32, space: [k], array: [2], tile: {M: 2}}
