# A three-point mean. A step goes from A to B and back, and each keeps its own border.
name: jacobi_1d
sizes: {T: 100, N: 400, Sweeps: 2 * T + 1}
inputs: {A: [N], B: [N]}
outputs: {A_out: [N]}
indices: {t: Sweeps, i: N}
recurrences: |
  let border = i == 0 or last(i)
  u(t,i) = B[i]  if border and t % 2 == 1
  u(t,i) = A[i]  if border or t == 0
  u(t,i) = 0.33333 * (u(t-1,i-1) + u(t-1,i) + u(t-1,i+1))
  A_out[i] = u(last,i)
