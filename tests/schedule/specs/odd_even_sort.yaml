# Neighbours are compared in pairs that alternate.
name: odd_even_sort
sizes: {N: 6}
inputs: {X: [N]}
outputs: {Y: [N]}
indices: {t: N, i: N}
recurrences: |
  old(0,i) = X[i]
  old(t,i) = v(t-1,i)
  v(t,i) = min(old(t,i), old(t,i+1))  if (i + t) // 2 * 2 == i + t and i < last(i)
  v(t,i) = max(old(t,i), old(t,i-1))  if (i + t) // 2 * 2 != i + t and i > 0
  v(t,i) = old(t,i)
  Y[i] = v(last,i)
mapping: {format: fp32, space: [t], array: [2]}
