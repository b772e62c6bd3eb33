# Maxwell's equations on a Yee grid: the electric field, then the magnetic one. A source drives the first row.
name: fdtd_2d
sizes: {T: 100, NX: 200, NY: 240}
inputs: {Ex: [NX, NY], Ey: [NX, NY], Hz: [NX, NY], source: [T]}
outputs: {Ex_out: [NX, NY], Ey_out: [NX, NY], Hz_out: [NX, NY]}
indices: {t: T, i: NX, j: NY}
recurrences: |
  old_ex(0,i,j) = Ex[i,j]
  old_ex(t,i,j) = ex(t-1,i,j)
  old_ey(0,i,j) = Ey[i,j]
  old_ey(t,i,j) = ey(t-1,i,j)
  old_hz(0,i,j) = Hz[i,j]
  old_hz(t,i,j) = hz(t-1,i,j)

  ey(t,0,j) = source[t]
  ey(t,i,j) = old_ey(t,i,j) - 0.5 * (old_hz(t,i,j) - old_hz(t,i-1,j))
  ex(t,i,0) = old_ex(t,i,j)
  ex(t,i,j) = old_ex(t,i,j) - 0.5 * (old_hz(t,i,j) - old_hz(t,i,j-1))
  hz(t,i,j) = old_hz(t,i,j)  if last(i) or last(j)
  hz(t,i,j) = old_hz(t,i,j) - 0.7 * (ex(t,i,j+1) - ex(t,i,j) + ey(t,i+1,j) - ey(t,i,j))

  Ex_out[i,j] = ex(last,i,j)
  Ey_out[i,j] = ey(last,i,j)
  Hz_out[i,j] = hz(last,i,j)
