# A five-point mean. A step goes from A to B and back, and each keeps its own border.
name: jacobi_2d
sizes: {T: 100, N: 250, Sweeps: 2 * T + 1}
inputs: {A: [N, N], B: [N, N]}
outputs: {A_out: [N, N]}
indices: {t: Sweeps, i: N, j: N}
recurrences: |
  let border = i == 0 or j == 0 or last(i) or last(j)
  u(t,i,j) = B[i,j]  if border and t % 2 == 1
  u(t,i,j) = A[i,j]  if border or t == 0
  u(t,i,j) = 0.2 * (u(t-1,i,j) + u(t-1,i,j-1) + u(t-1,i,j+1) + u(t-1,i+1,j) + u(t-1,i-1,j))
  A_out[i,j] = u(last,i,j)
