# Solves A x = b: A = L U without pivoting, then L y = b forward, then U x = y backward.
# y works where the elements of L are made, at (i,k,k), and x where those of U are, at (i,j,i).
name: ludcmp
sizes: {N: 400}
inputs: {A: [N, N], b: [N]}
outputs: {x: [N]}
indices: {i: N, j: N, k: N}
domain: k <= i and k <= j
test: {A: dominant}
recurrences: |
  a(i,j,0) = A[i,j]
  a(i,j,k) = a(i,j,k-1) - l(i,k-1,k-1) @ a(k-1,j,k-1)
  l(i,j,k) = a(i,j,k) / a(k,k,k)
  y(i,0,0) = b[i]
  y(i,k,k) = y(i,k-1,k-1) - l(i,k-1,k-1) * y(k-1,k-1,k-1)
  rest(i,last,i) = y(i,i,i)
  rest(i,j,i) = rest(i,j+1,i) - a(i,j+1,i) * x(j+1,j+1,j+1)
  x(i,i,i) = rest(i,i,i) / a(i,i,i)
  x[i] = x(i,i,i)
