# A nine-point mean in place: the neighbours above and to the left are already this step's.
name: seidel_2d
sizes: {T: 100, N: 400, Sweeps: T + 1}
inputs: {A: [N, N]}
outputs: {A_out: [N, N]}
indices: {t: Sweeps, i: N, j: N}
recurrences: |
  let new = u(t,i-1,j-1) + u(t,i-1,j) + u(t,i-1,j+1) + u(t,i,j-1)
  let old = u(t-1,i,j) + u(t-1,i,j+1) + u(t-1,i+1,j-1) + u(t-1,i+1,j) + u(t-1,i+1,j+1)
  u(t,i,j) = A[i,j]  if t == 0 or i == 0 or j == 0 or last(i) or last(j)
  u(t,i,j) = (new + old) / 9
  A_out[i,j] = u(last,i,j)
