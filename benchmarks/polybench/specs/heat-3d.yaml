# Heat diffusion in a cube. A step goes from A to B and back, and each keeps its own border.
name: heat_3d
sizes: {T: 100, N: 40, Sweeps: 2 * T + 1}
inputs: {A: [N, N, N], B: [N, N, N]}
outputs: {A_out: [N, N, N]}
indices: {t: Sweeps, i: N, j: N, k: N}
recurrences: |
  let border = i == 0 or j == 0 or k == 0 or last(i) or last(j) or last(k)
  let neighbours = u(t-1,i-1,j,k) + u(t-1,i+1,j,k) + u(t-1,i,j-1,k) + u(t-1,i,j+1,k) + u(t-1,i,j,k-1) + u(t-1,i,j,k+1)
  u(t,i,j,k) = B[i,j,k]  if border and t % 2 == 1
  u(t,i,j,k) = A[i,j,k]  if border or t == 0
  u(t,i,j,k) = 0.25 * u(t-1,i,j,k) + 0.125 * neighbours
  A_out[i,j,k] = u(last,i,j,k)
