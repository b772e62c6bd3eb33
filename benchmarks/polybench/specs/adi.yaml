# Heat diffusion by alternating directions. Each step solves a tridiagonal system along every column
# and then along every row: p and q eliminate forward, and v and u substitute back. The borders are 1.
name: adi
sizes: {T: 100, N: 200}
inputs: {U: [N, N]}
outputs: {U_out: [N, N]}
indices: {t: T, i: N, j: N}
recurrences: |
  let across = N / T * N
  let along = across / 2

  old(0,i,j) = U[i,j]
  old(t,i,j) = u(t-1,i,j)

  column_pivot(t,i,j) = 1 + 2 * across - across * column_p(t,i-1,j)
  column_p(t,0,j) = 0
  column_p(t,i,j) = across / column_pivot(t,i,j)
  column_q(t,0,j) = 1
  column_q(t,i,j) = (along * (old(t,i,j-1) + old(t,i,j+1)) + (1 - 2 * along) * old(t,i,j) + across * column_q(t,i-1,j)) / column_pivot(t,i,j)
  v(t,i,j) = 1  if i == 0 or last(i)
  v(t,i,j) = column_p(t,i,j) * v(t,i+1,j) + column_q(t,i,j)

  row_pivot(t,i,j) = 1 + 2 * along - along * row_p(t,i,j-1)
  row_p(t,i,0) = 0
  row_p(t,i,j) = along / row_pivot(t,i,j)
  row_q(t,i,0) = 1
  row_q(t,i,j) = (across * (v(t,i-1,j) + v(t,i+1,j)) + (1 - 2 * across) * v(t,i,j) + along * row_q(t,i,j-1)) / row_pivot(t,i,j)
  u(t,i,j) = old(t,i,j)  if i == 0 or last(i)
  u(t,i,j) = 1  if j == 0 or last(j)
  u(t,i,j) = row_p(t,i,j) * u(t,i,j+1) + row_q(t,i,j)

  U_out[i,j] = u(last,i,j)
