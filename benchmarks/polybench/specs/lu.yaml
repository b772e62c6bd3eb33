# A = L U without pivoting. L's diagonal of ones is not stored, so both factors fit in one matrix.
name: lu
sizes: {N: 400}
inputs: {A: [N, N]}
outputs: {LU: [N, N]}
indices: {i: N, j: N, k: N}
domain: k <= i and k <= j
test: {A: dominant}
recurrences: |
  a(i,j,0) = A[i,j]
  a(i,j,k) = a(i,j,k-1) - l(i,k-1,k-1) @ a(k-1,j,k-1)
  l(i,j,k) = a(i,j,k) / a(k,k,k)
  LU[i,j] = l(i,j,j)  if j < i
  LU[i,j] = a(i,j,i)
