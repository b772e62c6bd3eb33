# Even cells are updated first, and odd cells read them on both sides.
name: red_black
sizes: {T: 3, N: 8}
inputs: {X: [N]}
outputs: {Y: [N]}
indices: {t: T, i: N}
recurrences: |
  u(0,i) = X[i]
  u(t,i) = u(t-1,i)  if i == 0 or i == last(i)
  u(t,i) = (u(t-1,i-1) + u(t-1,i+1)) / 2  if i // 2 * 2 == i
  u(t,i) = (u(t,i-1) + u(t,i+1)) / 2
  Y[i] = u(last,i)
mapping: {format: fp32, space: [t], array: [2]}
