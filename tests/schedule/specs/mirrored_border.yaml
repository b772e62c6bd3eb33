# Border cells copy their neighbours, so with N = 2 they would read each other.
name: mirrored_border
sizes: {T: 4, N: 7}
inputs: {X: [N]}
outputs: {Y: [N]}
indices: {t: T, i: N}
recurrences: |
  u(0,i) = X[i]
  u(t,0) = u(t,1)
  u(t,last) = u(t,last-1)
  u(t,i) = (u(t-1,i-1) + u(t-1,i+1)) / 2
  Y[i] = u(last,i)
mapping: {format: fp32, space: [t], array: [2]}
