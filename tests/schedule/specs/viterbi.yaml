# Each state needs every state of the step before.
name: viterbi
sizes: {T: 4, S: 5}
inputs: {A: [S, S], E: [T, S]}
outputs: {V: [T, S]}
indices: {t: T, j: S, k: S}
recurrences: |
  v(0,j,k) = E[0,j]
  v(t,j,k) = m(t,j,last) + E[t,j]
  m(t,j,0) = v(t-1,0,0) + A[0,j]
  m(t,j,k) = max(m(t,j,k-1), v(t-1,k,0) + A[k,j])
  V[t,j] = v(t,j,0)
mapping: {format: fp32, space: [t], array: [2]}
