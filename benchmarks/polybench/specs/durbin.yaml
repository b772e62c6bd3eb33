# The Yule-Walker equations T y = -r, where T is symmetric Toeplitz with the first row 1, r[0], r[1], ...
# y(k,i) solves the first k + 1 of them, and y(k,k) is that step's reflection coefficient.
name: durbin
sizes: {N: 400}
inputs: {r: [N]}
outputs: {y: [N]}
indices: {k: N, i: N}
domain: i <= k
recurrences: |
  residual(k,0) = r[k]
  residual(k,i) = residual(k,i-1) + r[k-i] * y(k-1,i-1)
  error(0,i) = 1
  error(k,i) = (1 - y(k-1,k-1) ** 2) * error(k-1,k-1)
  reflection(k,i) = -residual(k,i) / error(k,i)
  y(k,k) = reflection(k,k)
  y(k,i) = y(k-1,i) + reflection(k,k) * y(k-1,k-1-i)
  y[i] = y(last,i)
