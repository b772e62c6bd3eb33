# Border cells copy the far side, so with N = 2 each would read itself.
name: periodic_border
sizes: {T: 4, N: 7}
inputs: {X: [N]}
outputs: {Y: [N]}
indices: {t: T, i: N}
recurrences: |
  u(0,i) = X[i]
  u(t,0) = u(t,last-1)
  u(t,last) = u(t,1)
  u(t,i) = u(t-1,i) - 0.5 * (u(t-1,i+1) - u(t-1,i-1))
  Y[i] = u(last,i)
mapping: {format: fp32, space: [t], array: [2]}
